//! What GitHub and GitLab send to a webhook.

use http::HeaderMap;
use ring::hmac;
use serde::Deserialize;
use skillhost_contract::{Code, Result};

#[derive(Deserialize)]
struct Push {
    #[serde(rename = "ref")]
    reference: Option<String>,
}

pub(super) fn is_push_to(branch: &str, body: &[u8]) -> Result<bool> {
    let push: Push = serde_json::from_slice(body).map_err(|error| {
        Code::BadRequest.because(format!(
            "set the webhook's content type to application/json: {error}"
        ))
    })?;
    Ok(push.reference == Some(format!("refs/heads/{branch}")))
}

pub(super) fn is_genuine(headers: &HeaderMap, body: &[u8], secret: &str) -> bool {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let header = |name| headers.get(name).map(|value| value.as_bytes());
    let signature = header("x-hub-signature-256")
        .and_then(|value| hex::decode(value.strip_prefix(b"sha256=")?).ok());
    // GitLab sends the secret itself. Comparing its MAC takes the same time whatever was sent.
    let is_the_secret =
        |token| hmac::verify(&key, token, hmac::sign(&key, secret.as_bytes()).as_ref()).is_ok();
    signature.is_some_and(|signature| hmac::verify(&key, body, &signature).is_ok())
        || header("x-gitlab-token").is_some_and(is_the_secret)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_holds_for_its_own_body_and_secret_only() {
        // RFC 4231, test case 2.
        let signature = "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
        let headers = HeaderMap::from_iter([(
            "x-hub-signature-256".parse().unwrap(),
            signature.parse().unwrap(),
        )]);
        assert!(is_genuine(
            &headers,
            b"what do ya want for nothing?",
            "Jefe"
        ));
        assert!(!is_genuine(
            &headers,
            b"what do ya want for nothing!",
            "Jefe"
        ));
        assert!(!is_genuine(
            &headers,
            b"what do ya want for nothing?",
            "jefe"
        ));
        assert!(!is_genuine(&HeaderMap::new(), b"", "Jefe"));
    }
}
