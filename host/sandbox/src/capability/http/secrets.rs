//! Header secrets: added to requests, and masked in responses.

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_RANGE, IF_RANGE, RANGE, TE};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use memchr::memmem;
use skillhost_contract::{Grant, Origin};
use wasmtime_wasi_http::Error;

use crate::mask::spellings;

/// Adds the secrets that `grant` has for `origin`, and returns whether there were any. If so, the
/// request also asks for a complete, unencoded response, in which an echoed secret can be found.
pub(super) fn add_secrets(
    grant: &Grant,
    origin: &Origin,
    headers: &mut HeaderMap,
) -> Result<bool, Error> {
    let mut has_secret = false;
    for secret in grant.secrets.values() {
        let Some(header) = secret
            .header
            .as_ref()
            .filter(|header| header.origin == *origin)
        else {
            continue;
        };
        let value = format!("{}{}", header.prefix, secret.value.expose());
        let mut value = HeaderValue::try_from(value).map_err(|_| Error::ConfigurationError)?;
        value.set_sensitive(true);
        headers.insert(&header.name, value);
        has_secret = true;
    }
    if has_secret {
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.remove(TE);
        // A server may ignore `Range`, so clients must accept a complete response. Ranges in other
        // units select whole records, and some APIs paginate with them.
        if headers.get_all(RANGE).iter().any(has_byte_unit) {
            headers.remove(RANGE);
            headers.remove(IF_RANGE);
        }
    }
    Ok(has_secret)
}

/// Whether a response holds byte ranges, which could each hold an unrecognisable part of a secret.
pub(super) fn is_byte_range(status: StatusCode, headers: &HeaderMap) -> bool {
    // `multipart/byteranges` has no `Content-Range` header.
    status == StatusCode::PARTIAL_CONTENT && headers.get(CONTENT_RANGE).is_none_or(has_byte_unit)
}

fn has_byte_unit(value: &HeaderValue) -> bool {
    memmem::find(&value.as_bytes().to_ascii_lowercase(), b"bytes").is_some()
}

/// Overwrites each of the header secrets of `grant` with asterisks, and removes any header that has
/// one in its name.
pub(super) fn mask_secrets(grant: &Grant, response: &mut Response<Bytes>) {
    let patterns = list_patterns(grant);
    if patterns.is_empty() {
        return;
    }
    if let Some(masked) = mask_patterns(response.body(), &patterns) {
        *response.body_mut() = masked.into();
    }
    let headers = response.headers_mut();
    for value in headers.values_mut() {
        if let Some(masked) = mask_patterns(value.as_bytes(), &patterns) {
            *value = HeaderValue::try_from(masked).unwrap_or(HeaderValue::from_static(""));
        }
    }
    let leaking_names: Vec<HeaderName> = headers
        .keys()
        .filter(|name| mask_patterns(name.as_str().as_bytes(), &patterns).is_some())
        .cloned()
        .collect();
    for name in leaking_names {
        headers.remove(name);
    }
}

fn list_patterns(grant: &Grant) -> Vec<Vec<u8>> {
    let mut patterns = Vec::new();
    for secret in grant
        .secrets
        .values()
        .filter(|secret| secret.header.is_some())
    {
        let secret = secret.value.expose();
        patterns.extend(spellings(secret).into_iter().map(String::into_bytes));
        // A guest can ask for UTF-16 with `Accept` or `Accept-Charset`.
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            patterns.push(secret.encode_utf16().flat_map(to_bytes).collect());
        }
    }
    patterns
}

/// Searches the original `bytes` for every pattern, so that masking one secret cannot hide another
/// that contains it. Returns `None` if there is no match.
fn mask_patterns(bytes: &[u8], patterns: &[Vec<u8>]) -> Option<Vec<u8>> {
    let mut masked = None;
    for pattern in patterns {
        for index in memmem::find_iter(bytes, pattern) {
            masked.get_or_insert_with(|| bytes.to_vec())[index..index + pattern.len()].fill(b'*');
        }
    }
    masked
}
