//! `Skillhost-Chain` and `traceparent`.
#![no_main]

#[allow(dead_code, reason = "only `from_traceparent` is used")]
#[path = "../../host/router/src/traces/context.rs"]
mod context;
#[path = "../../host/router/src/headers.rs"]
mod headers;

use libfuzzer_sys::fuzz_target;

/// Returns the `traceparent` that W3C Trace Context forwards for `header`, if it is valid.
fn get_expected_traceparent(header: &[u8]) -> Option<String> {
    let (known, extension) = header.split_at_checked(55)?;
    let known = str::from_utf8(known).ok()?;
    let parse_field = |range| u128::from_str_radix(known.get(range)?, 16).ok();
    let [version, trace, parent, flags] = [0..2, 3..35, 36..52, 53..55].map(parse_field);
    let (version, trace, parent, flags) = (version?, trace?, parent?, flags?);
    let is_valid = known == format!("{version:02x}-{trace:032x}-{parent:016x}-{flags:02x}")
        && version != 0xff
        && trace != 0
        && parent != 0
        && (extension.first()).is_none_or(|&byte| version != 0 && byte == b'-');
    is_valid.then(|| format!("00-{trace:032x}-{parent:016x}-{:02x}", flags & 3))
}

fuzz_target!(|header: &[u8]| {
    if let Ok(depth) = headers::depth(header) {
        assert!(header.ends_with(depth.to_string().as_bytes()));
    }
    assert_eq!(
        context::TraceContext::from_traceparent(Some(header)).traceparent,
        get_expected_traceparent(header)
    );
});
