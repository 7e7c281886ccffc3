//! Checks the short-lived JWT (RFC 8037, Ed25519) by which a node knows that a call is its host's.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use ring::signature::{ED25519, UnparsedPublicKey};
use serde::Deserialize;
use skillhost_contract::{Code, Name};
use tokio::sync::RwLock;

/// By how much the host's clock may differ from this one.
const CLOCK_SKEW: Duration = Duration::from_secs(60);

/// Tells the host's calls to one node from anybody else's.
#[derive(Debug, Clone)]
pub struct Verifier {
    node_id: Name,
    /// Locked while the node registers, as the first call may overtake the host's answer.
    pub(super) trust: Arc<RwLock<Option<Trust>>>,
}

#[derive(Debug)]
pub(super) struct Trust {
    pub keys: KeySet,
    pub group: Name,
}

#[derive(Debug, Deserialize)]
pub(super) struct KeySet {
    keys: Vec<PublicKey>,
}

#[derive(Debug, Deserialize)]
struct PublicKey {
    x: String,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    aud: Name,
    group: Name,
    exp: u64,
}

impl Verifier {
    pub(super) fn new(node_id: Name) -> Self {
        Self {
            node_id,
            trust: Arc::default(),
        }
    }

    /// `unauthorized`, unless these are the headers of the host's call to this node.
    pub async fn verify(&self, headers: &HeaderMap) -> skillhost_contract::Result<()> {
        let token = headers
            .get(AUTHORIZATION)
            .and_then(|header| header.to_str().ok()?.strip_prefix("Bearer "));
        let verdict = match (token, &*self.trust.read().await) {
            (Some(token), Some(trust)) => trust.check(token, &self.node_id, SystemTime::now()),
            _ => Err("this agent takes calls only from its host: call the task there"),
        };
        verdict.map_err(|reason| Code::Unauthorized.because(reason))
    }
}

impl Trust {
    fn check(&self, token: &str, node_id: &Name, now: SystemTime) -> Result<(), &'static str> {
        let claims = self
            .signed_claims(token)
            .ok_or("the credential is not signed by this agent's host")?;
        // A node id is unique only within its group.
        if claims.iss != "skillhost" || claims.aud != *node_id || claims.group != self.group {
            return Err("the credential is for another node");
        }
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        if now.saturating_sub(CLOCK_SKEW).as_secs() > claims.exp {
            return Err("the credential has expired: check both machines' clocks");
        }
        Ok(())
    }

    /// The token's own header is never read, so it cannot choose the algorithm.
    fn signed_claims(&self, token: &str) -> Option<Claims> {
        let (signed, signature) = token.rsplit_once('.')?;
        let signature = BASE64.decode(signature).ok()?;
        let mut keys = self
            .keys
            .keys
            .iter()
            .filter_map(|key| BASE64.decode(&key.x).ok());
        keys.find(|key| {
            UnparsedPublicKey::new(&ED25519, key)
                .verify(signed.as_bytes(), &signature)
                .is_ok()
        })?;
        serde_json::from_slice(&BASE64.decode(signed.split_once('.')?.1).ok()?).ok()
    }
}

#[cfg(test)]
mod tests {
    use ring::signature::{Ed25519KeyPair, KeyPair};
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_live_credential_of_the_host_for_this_node_and_group_is_taken() {
        let pair = |seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap();
        let trust = Trust {
            keys: KeySet {
                keys: vec![PublicKey {
                    x: BASE64.encode(pair(1).public_key()),
                }],
            },
            group: Name::fixed("ours"),
        };
        let check = |seed, node: &str, group: &str, now| {
            let claims = json!({"iss": "skillhost", "aud": node, "group": group, "exp": 1000});
            let signed = format!("e30.{}", BASE64.encode(claims.to_string()));
            let signature = BASE64.encode(pair(seed).sign(signed.as_bytes()));
            let now = UNIX_EPOCH + Duration::from_secs(now);
            trust.check(&format!("{signed}.{signature}"), &Name::fixed("me"), now)
        };
        assert_eq!(check(1, "me", "ours", 1060), Ok(()));
        for (verdict, saying) in [
            (check(1, "me", "ours", 1061), "expired"),
            (check(2, "me", "ours", 990), "not signed"),
            (check(1, "you", "ours", 990), "another node"),
            (check(1, "me", "theirs", 990), "another node"),
        ] {
            assert!(verdict.unwrap_err().contains(saying));
        }
    }
}
