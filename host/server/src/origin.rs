//! Refuses what a web page on another origin sends, even with a token.

use http::HeaderMap;
use http::header::{HOST, ORIGIN};
use skillhost_contract::{Code, Result};
use skillhost_router::Router;

pub(crate) fn refuse_foreign(headers: &HeaderMap, router: &Router) -> Result<()> {
    let Some(origin) = headers.get(ORIGIN) else {
        return Ok(());
    };
    let (origin, config) = (origin.to_str().unwrap_or_default(), router.config());
    let is_own = match headers.get("sec-fetch-site") {
        // Only a browser can say this, and it stays true behind a proxy that rewrites `Host`.
        Some(site) => site == "same-origin",
        None => {
            let authority = origin.split_once("://").map(|(_, authority)| authority);
            authority
                .zip(headers.get(HOST))
                .is_some_and(|(authority, host)| host == authority)
                || config
                    .public_url
                    .as_ref()
                    .is_some_and(|url| url.origin().ascii_serialization() == origin)
        }
    };
    if is_own {
        return Ok(());
    }
    Err(Code::Forbidden.because(format!(
        "requests from the origin {origin:?} are refused: if that is this host's address, set public_url"
    )))
}
