//! The short-lived JWT (RFC 8037, Ed25519) by which an agent knows that a call is the host's.

use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use http::HeaderValue;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use skillhost_contract::callback::CallbackSecret;
use skillhost_contract::{Code, Digest, KeyId, Result};
use skillhost_store::Store;

use super::Agent;

const LIFE_SECONDS: i64 = 60;

/// Signing costs more than the rest of a call, so a credential is reused for half of its life.
const RENEW_AFTER: Duration = Duration::from_secs(30);

pub(crate) struct Signer {
    pair: Ed25519KeyPair,
    key_id: String,
    /// The private seed of `pair`, from which callback secrets are also derived.
    seed: Vec<u8>,
}

impl Signer {
    pub async fn open(store: &Store) -> Result<Self> {
        let fresh = Digest::of(skillhost_registry::new_token()?).0.to_vec();
        let seed = store.setting("credential_seed", fresh).await?;
        let pair = Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|error| {
            Code::StorageUnavailable.because(format!("the stored signing key is damaged: {error}"))
        })?;
        Ok(Self {
            key_id: BASE64.encode(&Digest::of(pair.public_key()).0[..9]),
            pair,
            seed,
        })
    }

    pub fn derive_callback_secret(&self, key_id: &KeyId) -> CallbackSecret {
        CallbackSecret::derive(&self.seed, key_id)
    }

    pub fn jwks(&self) -> Value {
        let x = BASE64.encode(self.pair.public_key());
        json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "use": "sig", "kid": self.key_id, "x": x}]})
    }

    /// The `Authorization` header for a call to one agent.
    pub fn authorization(&self, agent: &Agent, now: Instant) -> Option<HeaderValue> {
        let mut cached = agent.credential.lock();
        if cached.as_ref().is_none_or(|(_, renew_at)| now >= *renew_at) {
            let issued = jiff::Timestamp::now().as_second();
            let header = json!({"alg": "EdDSA", "typ": "JWT", "kid": self.key_id});
            let claims = json!({"iss": "skillhost", "aud": agent.node_id(), "group": agent.group, "iat": issued, "exp": issued + LIFE_SECONDS});
            let signed = [header, claims]
                .map(|part| BASE64.encode(part.to_string()))
                .join(".");
            let mut value = HeaderValue::try_from(format!(
                "Bearer {signed}.{}",
                BASE64.encode(self.pair.sign(signed.as_bytes()))
            ))
            .ok()?;
            value.set_sensitive(true);
            *cached = Some((value, now + RENEW_AFTER));
        }
        cached.as_ref().map(|(value, _)| value.clone())
    }
}
