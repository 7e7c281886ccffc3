//! Reads the parts of a request, and refuses a bad one with a problem document.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body as RawBody, Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use http::request::Parts;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use skillhost_contract::agent::CHAIN_HEADER;
use skillhost_contract::{ByName, Code, Error, Json, Key, limits};
use skillhost_registry::off_the_runtime;
use skillhost_router::{Provenance, Router};

use crate::reply::{Problem, Reply};
use crate::scope::{RequestScope, UNCOUNTED_BODY_BYTES};

pub(crate) const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

/// The key behind the request's bearer token.
pub(crate) struct Caller(pub Arc<Key>);

impl FromRequestParts<Router> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, router: &Router) -> Reply<Self> {
        // MCP has a list of its own for the pages that may use it.
        if parts.uri.path() != crate::mcp::PATH {
            crate::origin::refuse_foreign(&parts.headers, router)?;
        }
        let header = parts
            .headers
            .get(AUTHORIZATION)
            .and_then(|header| header.to_str().ok()?.split_once(' '));
        match header {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                let key = router.registry().keyring().authenticate(token.trim())?;
                RequestScope::from_extensions(&parts.extensions)?.set_key(&key);
                Ok(Self(key))
            }
            _ => Err(Code::Unauthorized
                .because("send the header `Authorization: Bearer TOKEN`")
                .into()),
        }
    }
}

pub(crate) struct Origin(pub Provenance);

impl FromRequestParts<Router> for Origin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Router) -> Reply<Self> {
        Ok(Self(provenance(&parts.headers)?))
    }
}

fn provenance(headers: &HeaderMap) -> Result<Provenance, Error> {
    let header = |name| headers.get(name).map(|value| value.as_bytes());
    let mut provenance = Provenance::new(header(CHAIN_HEADER), header("traceparent"))?;
    if provenance.trace.traceparent.is_some() {
        let values = headers.get_all("tracestate").into_iter();
        provenance.set_tracestate(values.map(|value| value.as_bytes()));
    }
    Ok(provenance)
}

/// The provenance of an admitted direct call. It must follow [`Caller`] in a handler's arguments.
pub(crate) struct DirectCall(pub Provenance);

impl FromRequestParts<Router> for DirectCall {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Router) -> Reply<Self> {
        reject_idempotency_key(&parts.headers)?;
        let provenance = provenance(&parts.headers)?;
        let scope = RequestScope::from_extensions(&parts.extensions)?;
        scope.begin_direct_call(&provenance).await?;
        Ok(Self(provenance))
    }
}

/// A direct call stores nothing to deduplicate by. Ignoring the header would let a caller believe
/// that a retry is safe.
pub(crate) fn reject_idempotency_key(headers: &HeaderMap) -> Result<(), Error> {
    match headers.contains_key(IDEMPOTENCY_KEY) {
        true => Err(Code::BadRequest.because(
            "Idempotency-Key is for stored tasks, and a direct call runs each time that it is sent: send this to POST /api/v1/tasks, with ?wait_ms= to wait for the result",
        )),
        false => Ok(()),
    }
}

/// Waits until the key's unread responses leave room for another. It is for a request with side
/// effects whose response can be large, and must follow [`Caller`] in a handler's arguments.
pub(crate) struct ResponseCapacity(pub Arc<RequestScope>);

impl FromRequestParts<Router> for ResponseCapacity {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Router) -> Reply<Self> {
        let scope = RequestScope::from_extensions(&parts.extensions)?;
        scope.wait_for_response_capacity().await?;
        Ok(Self(scope.clone()))
    }
}

pub(crate) struct Path<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Router> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, router: &Router) -> Reply<Self> {
        // Nothing can exist at a path that is not even well formed.
        let path = axum::extract::Path::from_request_parts(parts, router).await;
        Ok(Self(
            path.map_err(|rejection| Code::NotFound.because(rejection.body_text()))?
                .0,
        ))
    }
}

pub(crate) struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Router> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Router) -> Reply<Self> {
        // A form sends its empty fields, and they mean no filter.
        let filled: Vec<&str> = parts
            .uri
            .query()
            .unwrap_or_default()
            .split('&')
            .filter(|pair| {
                !pair
                    .split_once('=')
                    .is_some_and(|(_, value)| value.is_empty())
            })
            .collect();
        let query = serde_html_form::from_str(&filled.join("&"));
        Ok(Self(query.map_err(|error| {
            Code::BadRequest.because(format!("the query is not valid: {error}"))
        })?))
    }
}

/// A small JSON body. An empty one reads as `{}`.
pub(crate) struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Router> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, router: &Router) -> Reply<Self> {
        let idle_ms = router.config().server.idle_ms;
        let (head, body) = request.into_parts();
        let bytes = read_bytes(&head, body, limits::CONTROL_BODY_BYTES, idle_ms).await?;
        Ok(Self(parse::<ByName<T>>(&bytes)?.0))
    }
}

/// A JSON body that carries a payload or a result.
pub(crate) struct LargeBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Router> for LargeBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, router: &Router) -> Reply<Self> {
        let LargeBytes(bytes) = LargeBytes::from_request(request, router).await?;
        Ok(Self(parse::<ByName<T>>(&bytes)?.0))
    }
}

/// The same, of any shape and kept as text.
pub(crate) struct LargeJson(pub Json);

impl FromRequest<Router> for LargeJson {
    type Rejection = Problem;

    async fn from_request(request: Request, router: &Router) -> Reply<Self> {
        let LargeBytes(bytes) = LargeBytes::from_request(request, router).await?;
        Ok(Self(parse(&bytes)?))
    }
}

/// The same, not yet parsed.
pub(crate) struct LargeBytes(pub Bytes);

impl FromRequest<Router> for LargeBytes {
    type Rejection = Problem;

    async fn from_request(request: Request, router: &Router) -> Reply<Self> {
        let server = router.config().server;
        let most_bytes = server.max_body_mb as usize * limits::MB;
        let (head, body) = request.into_parts();
        Ok(Self(
            read_bytes(&head, body, most_bytes, server.idle_ms).await?,
        ))
    }
}

pub(crate) fn too_large(what: &str, most_bytes: usize) -> Error {
    Code::TooLarge.because(format!("{what} may have at most {most_bytes} bytes"))
}

pub(crate) async fn in_time<T>(
    idle_ms: u64,
    read: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::select! {
        biased;
        read = read => read,
        // A small body has mostly come already, and then no timer is made.
        () = async { tokio::time::sleep(Duration::from_millis(idle_ms)).await } => {
            let late = format!("the body did not arrive within {idle_ms} ms (server.idle_ms)");
            Err(Code::BadRequest.because(late))
        }
    }
}

/// Reads a `body` of at most `max_bytes` within `idle_ms`, and counts it against the request budget.
pub(crate) async fn read_bytes(
    head: &Parts,
    mut body: RawBody,
    max_bytes: usize,
    idle_ms: u64,
) -> Result<Bytes, Error> {
    let size_hint = body.size_hint();
    if size_hint.lower() > max_bytes as u64 {
        return Err(too_large("this body", max_bytes));
    }
    let scope = RequestScope::from_extensions(&head.extensions)?;
    let content_length = size_hint.exact().map(|bytes| bytes as usize);
    if let Some(bytes) = content_length.filter(|bytes| *bytes > UNCOUNTED_BODY_BYTES) {
        Box::pin(scope.reserve_request_body(bytes)).await?;
    }
    let read = async {
        // Chunks are copied: a retained chunk of one byte would keep its whole read buffer.
        let (mut buffer, mut is_counted) = (Vec::new(), content_length.is_some());
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| {
                Code::BadRequest.because(format!("the body could not be read: {error}"))
            })?;
            let Ok(chunk) = frame.into_data() else {
                continue;
            };
            if content_length == Some(chunk.len()) {
                return Ok(chunk);
            }
            let length = buffer.len() + chunk.len();
            if length > max_bytes {
                return Err(too_large("this body", max_bytes));
            }
            if !is_counted && length > UNCOUNTED_BODY_BYTES {
                Box::pin(scope.reserve_request_body(max_bytes)).await?;
                is_counted = true;
            }
            buffer.reserve(
                content_length
                    .unwrap_or(length)
                    .saturating_sub(buffer.len()),
            );
            buffer.extend_from_slice(&chunk);
        }
        scope.shrink_request_body(buffer.len());
        Ok(buffer.into())
    };
    in_time(idle_ms, read).await
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let json = skillhost_contract::without_bom(bytes);
    let parse = || {
        let json = simdutf8::compat::from_utf8(json).map_err(|error| error.to_string())?;
        serde_json::from_str(if json.is_empty() { "{}" } else { json })
            .map_err(|error| error.to_string())
    };
    off_the_runtime(json.len(), parse).map_err(|reason| {
        Code::BadRequest.because(format!("the body is not valid: {reason:.1000}"))
    })
}
