//! Detects a request that a reverse proxy has forwarded.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use http::header::{HOST, HeaderMap};
use http::request::Parts;
use skillhost_contract::Origin;
use skillhost_router::Router;

/// Whether the client may be on another machine, even if the host listens only on loopback.
pub(crate) struct IsForwarded(pub bool);

impl FromRequestParts<Router> for IsForwarded {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &Router) -> Result<Self, Infallible> {
        let headers = &parts.headers;
        Ok(Self(
            has_proxy_header(headers) || !has_loopback_host(headers),
        ))
    }
}

impl aide::OperationInput for IsForwarded {}

fn has_proxy_header(headers: &HeaderMap) -> bool {
    headers.keys().any(|name| {
        matches!(name.as_str(), "forwarded" | "via" | "x-real-ip")
            || name.as_str().starts_with("x-forwarded-")
    })
}

fn has_loopback_host(headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    host.and_then(|host| Origin::of(&format!("http://{host}").parse().ok()?).ok())
        .is_some_and(|origin| origin.is_loopback())
}
