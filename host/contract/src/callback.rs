//! Signs and verifies callbacks with the symmetric (`v1`) scheme of Standard Webhooks.

use std::fmt;
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::{HeaderMap, HeaderName, HeaderValue};
use ring::hmac;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{Code, KeyId, Result, TaskId};

const ID_HEADER: &str = "webhook-id";
const TIMESTAMP_HEADER: &str = "webhook-timestamp";
const SIGNATURE_HEADER: &str = "webhook-signature";

const SECRET_PREFIX: &str = "whsec_";
const MIN_SECRET_BYTES: usize = 24;
const MAX_SECRET_BYTES: usize = 64;

/// Limits how long a captured request can be replayed.
const TIMESTAMP_TOLERANCE_SECONDS: u64 = 300;

/// An HMAC-SHA256 key, written as `whsec_` and its base64. `Debug` does not show it.
#[derive(Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr)]
pub struct CallbackSecret(Box<[u8]>);

/// The secret that signs the callbacks of one key's tasks.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CallbackSecretView {
    pub secret: CallbackSecret,
}

impl CallbackSecret {
    /// Derives the secret of the key `key_id` from the host's private `seed`.
    pub fn derive(seed: &[u8], key_id: &KeyId) -> Self {
        let label = format!("callback-secret:{}", &**key_id);
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, seed), label.as_bytes());
        Self(tag.as_ref().into())
    }

    /// Returns the three `webhook-*` headers for an attempt at `now` to deliver `body`.
    pub fn sign_callback(&self, task_id: TaskId, body: &[u8], now: SystemTime) -> HeaderMap {
        let (id, timestamp) = (task_id.to_string(), to_unix_seconds(now).to_string());
        let tag = hmac::sign(&self.to_key(), &join_signed_content(&id, &timestamp, body));
        let headers = [
            (ID_HEADER, id),
            (TIMESTAMP_HEADER, timestamp),
            (SIGNATURE_HEADER, format!("v1,{}", BASE64.encode(tag))),
        ];
        headers
            .into_iter()
            .filter_map(|(name, value)| {
                Some((
                    HeaderName::from_static(name),
                    HeaderValue::try_from(value).ok()?,
                ))
            })
            .collect()
    }

    /// Fails with `unauthorized` unless `headers` sign `body` with this secret, close to `now`.
    pub fn verify_callback(&self, headers: &HeaderMap, body: &[u8], now: SystemTime) -> Result<()> {
        let get_header = |name: &str| {
            let value = headers.get(name).and_then(|value| value.to_str().ok());
            value.ok_or_else(|| {
                Code::Unauthorized.because(format!("the callback has no {name} header"))
            })
        };
        let (id, timestamp) = (get_header(ID_HEADER)?, get_header(TIMESTAMP_HEADER)?);
        let (key, content) = (self.to_key(), join_signed_content(id, timestamp, body));
        let is_signed = get_header(SIGNATURE_HEADER)?
            .split(' ')
            .filter_map(|signature| BASE64.decode(signature.strip_prefix("v1,")?).ok())
            .any(|tag| hmac::verify(&key, &content, &tag).is_ok());
        if !is_signed {
            return Err(Code::Unauthorized.because(format!(
                "{SIGNATURE_HEADER} does not match the callback secret and the body"
            )));
        }
        let is_recent = timestamp.parse().is_ok_and(|sent_at| {
            to_unix_seconds(now).abs_diff(sent_at) <= TIMESTAMP_TOLERANCE_SECONDS
        });
        if !is_recent {
            return Err(Code::Unauthorized.because(format!(
                "{TIMESTAMP_HEADER} is more than {TIMESTAMP_TOLERANCE_SECONDS} s from the current time"
            )));
        }
        Ok(())
    }

    fn to_key(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.0)
    }
}

fn join_signed_content(id: &str, timestamp: &str, body: &[u8]) -> Vec<u8> {
    [id.as_bytes(), timestamp.as_bytes(), body].join(&b'.')
}

fn to_unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
}

impl FromStr for CallbackSecret {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self> {
        text.strip_prefix(SECRET_PREFIX)
            .and_then(|encoded| BASE64.decode(encoded).ok())
            .filter(|key| (MIN_SECRET_BYTES..=MAX_SECRET_BYTES).contains(&key.len()))
            .map(|key| Self(key.into()))
            .ok_or_else(|| {
                Code::BadRequest.because(format!(
                    "a callback secret is {SECRET_PREFIX} followed by {MIN_SECRET_BYTES} to {MAX_SECRET_BYTES} bytes in base64"
                ))
            })
    }
}

impl fmt::Display for CallbackSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SECRET_PREFIX}{}", BASE64.encode(&self.0))
    }
}

impl fmt::Debug for CallbackSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CallbackSecret(..)")
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn callback_verifies_only_with_its_secret_and_body_and_within_the_tolerance() {
        let to_time = |seconds| UNIX_EPOCH + Duration::from_secs(seconds);
        let [secret, other] = [(); 2].map(|()| CallbackSecret::derive(b"seed", &KeyId::generate()));
        let headers = secret.sign_callback(TaskId::FIXED, b"{}", to_time(1000));
        for (verifier, body, now, expected) in [
            (&secret, "{}", 1300, true),
            (&secret, "{}", 700, true),
            (&secret, "{}", 1301, false),
            (&secret, "{}", 699, false),
            (&secret, "{} ", 1000, false),
            (&other, "{}", 1000, false),
        ] {
            let verdict = verifier.verify_callback(&headers, body.as_bytes(), to_time(now));
            assert_eq!(verdict.is_ok(), expected, "{body:?} at {now}");
        }
        let unsigned = secret.verify_callback(&HeaderMap::new(), b"{}", to_time(1000));
        assert!(unsigned.unwrap_err().detail.contains("no webhook-id"));
    }

    #[test]
    fn secret_parses_only_with_its_prefix_and_24_to_64_bytes() {
        for (length, expected) in [(23, false), (24, true), (64, true), (65, false)] {
            let encoded = BASE64.encode(vec![7; length]);
            let secret = format!("whsec_{encoded}").parse::<CallbackSecret>();
            assert_eq!(secret.is_ok(), expected, "{length}");
            assert!(encoded.parse::<CallbackSecret>().is_err());
        }
    }
}
