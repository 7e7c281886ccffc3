//! Refuses a web page that has pointed its own name at this host (DNS rebinding).

use std::net::IpAddr;

use axum::extract::FromRequestParts;
use http::Uri;
use http::header::{HOST, ORIGIN};
use http::request::Parts;
use skillhost_contract::Code;
use skillhost_router::Router;

use crate::reply::{Problem, Reply};

pub(crate) struct NotRebound;

impl FromRequestParts<Router> for NotRebound {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, router: &Router) -> Reply<Self> {
        // A host on a network has names that it cannot know. A page's POST always has an `Origin`.
        let hosts = parts
            .headers
            .get_all(HOST)
            .iter()
            .filter(|_| router.is_on_loopback());
        for header in hosts.chain(parts.headers.get_all(ORIGIN)) {
            let uri = Uri::try_from(header.as_bytes()).unwrap_or_default();
            let name = uri.host().unwrap_or_default();
            let listed = |allowed: &String| allowed.eq_ignore_ascii_case(name);
            if !is_loopback(name) && !router.config().mcp.allowed_hosts.iter().any(listed) {
                return Err(Code::Forbidden
                    .because(format!(
                        "MCP is not served to the Host or Origin {header:?}: if that name is yours, add it to mcp.allowed_hosts"
                    ))
                    .into());
            }
        }
        Ok(Self)
    }
}

fn is_loopback(name: &str) -> bool {
    let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
    address.is_ok_and(|address| address.is_loopback()) || name.eq_ignore_ascii_case("localhost")
}
