//! What a redirect does to a request, as the Fetch standard has it.

use super::{Error, Outgoing};
use crate::host::http::Incoming;

pub(super) const LIMIT: usize = 5;

const CREDENTIALS: [&str; 3] = ["authorization", "cookie", "proxy-authorization"];

pub(super) fn location(status: u16, incoming: &Incoming) -> Option<String> {
    if !matches!(status, 301 | 302 | 303 | 307 | 308) {
        return None;
    }
    incoming
        .headers()
        .into_iter()
        .find_map(|(name, value)| name.eq_ignore_ascii_case("location").then_some(value))
}

pub(super) fn follow(request: &mut Outgoing, status: u16, location: &str) -> Result<(), Error> {
    let next = request
        .url
        .join(location)
        .map_err(|error| Error::at(&request.url, format_args!("bad redirect: {error}")))?;
    if !next.has_origin_of(&request.url) {
        request
            .headers
            .retain(|(name, _)| !CREDENTIALS.contains(&name.as_str()));
    }
    let becomes_get = match status {
        301 | 302 => request.method == "POST",
        303 => request.method != "HEAD",
        _ => false,
    };
    if becomes_get {
        request.method = "GET";
        request.body = None;
        request
            .headers
            .retain(|(name, _)| !name.starts_with("content-"));
    }
    request.url = next;
    Ok(())
}
