//! `skillhost.toml` means the same when it is saved on Windows. No secret is fetched.
#![no_main]

use libfuzzer_sys::fuzz_target;
use skillhost_contract::Config;

fuzz_target!(|text: &str| {
    let read = |text: &str| Config::parse(text).map(|config| format!("{config:?}")).ok();
    let config = read(text);
    // A multi-line string keeps its line ends.
    if !["\r", "\u{feff}", "'''", "\"\"\""]
        .iter()
        .any(|it| text.contains(it))
    {
        assert_eq!(
            read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))),
            config
        );
    }
});
