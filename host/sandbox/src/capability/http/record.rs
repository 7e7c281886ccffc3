//! Turns a live answer into an entry of `http_responses`, without credentials.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use http::{Method, Response, Uri};
use skillhost_contract::Grant;
use skillhost_contract::manifest::CannedResponse;

use super::coding::parse_codings;
use crate::mask::{MASK, redact, secrets, spellings};

/// How the words that name credentials end: `apiKey` is one, and `keyword` is not.
const CREDENTIALS: [&str; 15] = [
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "jwt",
    "key",
    "passwd",
    "password",
    "secret",
    "session",
    "sessionid",
    "sig",
    "signature",
    "token",
];

/// A masked page token would make every page replay as the first.
const PAGING: [&str; 3] = ["continuation", "next", "page"];

/// The fields of an OAuth answer that hold credentials.
const OAUTH_TOKENS: [&str; 3] = ["access_token", "id_token", "refresh_token"];

/// Headers that describe one transfer, and would be wrong on a replay.
const TRANSFER: [&str; 5] = [
    "connection",
    "content-length",
    "date",
    "keep-alive",
    "transfer-encoding",
];

fn is_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_one = |word: &str| CREDENTIALS.iter().any(|ending| word.ends_with(ending));
    name.split(|c: char| !c.is_ascii_alphabetic()).any(is_one)
        && !PAGING
            .iter()
            .any(|start| name.trim_start_matches("x-").starts_with(start))
}

/// Edits the text and not a parsed value, so that the rest of the body stays as it came.
fn without_tokens(body: &str) -> String {
    let json: serde_json::Value = serde_json::from_str(body).unwrap_or_default();
    let tokens = OAUTH_TOKENS.iter().filter_map(|name| json[name].as_str());
    tokens
        .filter(|token| !token.is_empty())
        .flat_map(spellings)
        .fold(body.to_owned(), |body, token| body.replace(&token, MASK))
}

pub(super) fn entry(
    grant: &Grant,
    method: &Method,
    uri: &Uri,
    response: &Response<Bytes>,
) -> Option<CannedResponse> {
    let parameter = |pair: &str| match pair.split_once('=') {
        Some((name, value)) if is_credential(name) || redact(grant, value) != value => {
            format!("{name}=*")
        }
        _ => pair.to_owned(),
    };
    let query = uri.query().map(|query| {
        format!(
            "?{}",
            Vec::from_iter(query.split('&').map(parameter)).join("&")
        )
    });
    let url = format!(
        "{}://{}{}{}",
        uri.scheme()?,
        uri.authority()?,
        uri.path(),
        query.unwrap_or_default()
    );
    let headers = response
        .headers()
        .iter()
        .filter(|(name, _)| !is_credential(name.as_str()) && !TRANSFER.contains(&name.as_str()));
    let body = response.body();
    let text = std::str::from_utf8(body).ok();
    // A secret cannot be found in an encoded body, so such a body is assumed to hold one.
    let is_encoded = parse_codings(response.headers()).is_none_or(|codings| !codings.is_empty());
    let holds_secret = || {
        secrets(grant)
            .any(|secret| is_encoded || memchr::memmem::find(body, secret.as_bytes()).is_some())
    };
    Some(CannedResponse {
        url: redact(grant, &url).parse().ok()?,
        method: Some(method.to_string()),
        status: Some(response.status().as_u16()),
        headers: headers
            .filter_map(|(name, value)| {
                Some((name.to_string(), redact(grant, value.to_str().ok()?)))
            })
            .collect(),
        body: text.map(|text| redact(grant, &without_tokens(text)).into()),
        body_base64: (text.is_none() && !holds_secret()).then(|| BASE64.encode(body)),
    })
}
