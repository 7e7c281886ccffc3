//! A node takes only a credential that its host signed for it.
#![no_main]

// The file names only the header types, which reqwest takes from `http`.
extern crate http as reqwest;

#[path = "../../host/client/src/provide/credential.rs"]
mod credential;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use credential::{Trust, Verifier};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use libfuzzer_sys::fuzz_target;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use skillhost_contract::Name;

fuzz_target!(|text: &str| {
    let host = Ed25519KeyPair::from_seed_unchecked(&[1; 32]).unwrap();
    let keys = json!({"keys": [{"x": BASE64.encode(host.public_key())}]});
    let verifier = Verifier::new(Name::fixed("me"));
    *verifier.trust.blocking_write() = Some(Trust {
        keys: serde_json::from_value(keys).unwrap(),
        group: Name::fixed("ours"),
    });
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let is_taken = |token: &str| {
        let header = format!("Bearer {token}").parse().ok();
        let headers = HeaderMap::from_iter(header.map(|value| (AUTHORIZATION, value)));
        runtime.block_on(verifier.verify(&headers)).is_ok()
    };
    let signed = format!("e30.{}", BASE64.encode(text));
    let signature = BASE64.encode(host.sign(signed.as_bytes()));
    assert!(!is_taken(text) && !is_taken(&format!("{signed}.{text}")));
    assert!(!is_taken(&format!("x{signed}.{signature}")));
    if let (true, Ok(Value::Object(claims))) =
        (is_taken(&format!("{signed}.{signature}")), text.parse())
    {
        assert_eq!(
            [&claims["iss"], &claims["aud"], &claims["group"]],
            ["skillhost", "me", "ours"]
        );
    }
});
