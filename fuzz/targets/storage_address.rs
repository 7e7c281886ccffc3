//! No error quotes the password of a PostgreSQL URL. Nothing is connected to.
#![no_main]

#[allow(dead_code, reason = "it also connects")]
#[path = "../../host/store/src/address/mod.rs"]
mod address;
#[allow(unused, reason = "only `Access` and `unavailable` are used")]
#[path = "../../host/store/src/sql.rs"]
mod sql;

use libfuzzer_sys::fuzz_target;

const MARK: &str = "hunter2";

fuzz_target!(|text: &str| {
    // These parameters would read a file that the fuzzer chose.
    let file_parameters = ["sslrootcert", "sslcrl", "sslcert", "sslkey"];
    if file_parameters.iter().any(|name| text.contains(name)) || text.contains(MARK) {
        return;
    }
    // People paste a password in as it is, whatever it holds.
    let (password, rest) = text.split_once('\n').unwrap_or((text, ""));
    for url in [
        format!("postgres://{text}"),
        format!("postgres://me:{MARK}{password}{MARK}@localhost/{rest}"),
    ] {
        if let Err(error) = address::Address::parse(&url, sql::Access::Write) {
            assert!(!error.to_string().contains(MARK), "{error}");
        }
    }
});
