//! A webhook's signature, a line break, and its body.
#![no_main]

#[path = "../../host/server/src/api/git_event.rs"]
mod git_event;

use git_event::{is_genuine, is_push_to};
use http::HeaderMap;
use libfuzzer_sys::fuzz_target;
use ring::hmac;
use serde_json::Value;

const SECRET: &str = "secret";

fuzz_target!(|text: &str| {
    let (claim, body) = text.split_once('\n').unwrap_or((text, ""));
    let key = hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes());
    let signature = format!("sha256={}", hex::encode(hmac::sign(&key, body.as_bytes())));
    let is_taken = |name: &str, value: &str| {
        let header = value
            .parse()
            .ok()
            .map(|value| (name.parse().unwrap(), value));
        is_genuine(&HeaderMap::from_iter(header), body.as_bytes(), SECRET)
    };
    assert!(is_taken("x-hub-signature-256", &signature));
    assert!(!is_taken("x-hub-signature-256", claim) || claim.eq_ignore_ascii_case(&signature));
    assert_eq!(is_taken("x-gitlab-token", claim), claim == SECRET);
    if let (Ok(pushed), Ok(tree @ Value::Object(_))) =
        (is_push_to("main", body.as_bytes()), body.parse())
    {
        assert_eq!(pushed, tree["ref"] == "refs/heads/main");
    }
});
