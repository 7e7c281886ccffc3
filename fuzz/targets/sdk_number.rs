//! The SDK's `Number` takes exactly JSON's numbers, and keeps their digits.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde::de::IgnoredAny;
use skillhost_fuzz::{printed_back, stored_back};
use skillhost_sdk::Number;

fuzz_target!(|text: &str| {
    let is_json = serde_json::from_str::<IgnoredAny>(text).is_ok();
    let is_number = is_json && text.trim().parse::<f64>().is_ok();
    let written = printed_back::<Number>(text).map(|number| stored_back(&number));
    assert_eq!(written.as_deref(), is_number.then(|| text.trim()));
});
