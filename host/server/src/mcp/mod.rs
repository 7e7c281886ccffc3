//! The Model Context Protocol, with plain JSON answers wherever it allows them.
//!
//! rmcp speaks the protocol. A well-formed `tools/call` alone goes round it (see `direct`), `talk`
//! serves the tools that send more than a result, and `stdio` carries a desktop client's lines to
//! and from this same endpoint.

mod accept;
mod batch;
mod cancellation;
mod direct;
mod guard;
mod message;
mod outcome;
mod protocol;
mod search;
mod sse;
mod stdio;
mod talk;
mod toolbox;

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use http::header::HOST;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Request, StatusCode, Uri};
use rmcp::ErrorData;
use serde::Deserialize;
use skillhost_contract::{Key, Result};
use skillhost_registry::off_the_runtime;
use skillhost_router::{Provenance, Router};

pub use stdio::{needs_catalog, relay};
pub use toolbox::{Listing, Toolbox};

use crate::extract::{Caller, LargeBytes, Origin, Query, reject_idempotency_key};
use crate::reply::{Json, Problem};
use crate::scope::{RequestScope, ServerState};
use cancellation::InFlightCalls;
use guard::NotRebound;
use message::{Answer, CALL_METHOD, ClientAnswer, Message};
use talk::Desk;

pub(crate) const PATH: &str = "/mcp";

#[derive(Deserialize)]
struct Options {
    #[serde(default)]
    tools: Listing,
}

/// Rewrites `/mcp/` in `uri` to `/mcp`. Some clients and gateways add the slash, and do not follow a
/// redirect of a POST.
pub(crate) fn strip_trailing_slash(uri: &mut Uri) {
    if uri.path().strip_prefix(PATH) == Some("/")
        && let Ok(stripped) = format!("{PATH}?{}", uri.query().unwrap_or_default()).parse()
    {
        *uri = stripped;
    }
}

pub(crate) fn route() -> MethodRouter<Router> {
    let (desk, in_flight_calls) = (Arc::<Desk>::default(), Arc::<InFlightCalls>::default());
    post(
        async move |_: NotRebound,
                    Caller(caller),
                    Origin(origin),
                    State(router),
                    Query(Options { tools }),
                    head: Parts,
                    LargeBytes(body)| {
            let toolbox = Toolbox {
                router,
                caller,
                origin,
                listing: tools,
                desk,
                in_flight_calls,
                scope: RequestScope::from_extensions(&head.extensions)?.clone(),
            };
            Ok::<_, Problem>(toolbox.answer(Request::from_parts(head, body)).await)
        },
    )
}

/// The response to a body whose request id, if any, is unknown.
fn reject_message(error: ErrorData) -> Response {
    let answer = Answer::<()>::new(None, Err(error));
    (StatusCode::BAD_REQUEST, Json(answer)).into_response()
}

impl Toolbox {
    /// Creates the tools of `caller`, for [`Self::answer_in_process`].
    pub fn new(router: Router, caller: Arc<Key>, listing: Listing) -> Self {
        let scope = RequestScope::new(ServerState::new(router.clone()), PATH);
        scope.set_key(&caller);
        Self {
            router,
            caller,
            origin: Provenance::default(),
            listing,
            desk: Arc::default(),
            in_flight_calls: Arc::default(),
            scope,
        }
    }

    /// Answers one request of the streamable HTTP transport.
    async fn answer(self, request: Request<Bytes>) -> Response {
        match batch::is_batch(request.body()) {
            true => Box::pin(batch::answer_batch(self, request)).await,
            false => self.answer_message(request).await,
        }
    }

    async fn answer_message(mut self, request: Request<Bytes>) -> Response {
        let (headers, body) = (request.headers(), request.body());
        if let Ok(message) = off_the_runtime(body.len(), || Message::read(body)) {
            if let Err(error) = self.apply_envelope(headers, &message) {
                return Problem(error).into_response();
            }
            if let Some(call) = direct::Call::from_message(headers, message) {
                return call.answer(self).await;
            }
        } else if let Some(answer) = off_the_runtime(body.len(), || ClientAnswer::read(body)) {
            return talk::deliver(&self, answer);
        }
        Box::pin(protocol::answer(self, request)).await
    }

    /// Handles the parts of `message` that rmcp ignores: a cancellation, and a call's trace context.
    fn apply_envelope(&mut self, headers: &HeaderMap, message: &Message<'_>) -> Result<()> {
        if let Some(request_id) = message.get_cancelled_id() {
            self.in_flight_calls
                .cancel_call(&self.caller, headers, request_id);
        }
        if message.method == CALL_METHOD {
            reject_idempotency_key(headers)?;
        }
        // The header may be a proxy's span. `_meta` has the span of the client's own request.
        let meta = &message.params.meta;
        if let Some(traceparent) = meta.get_traceparent() {
            let mut from_meta = Provenance::new(None, Some(traceparent.as_bytes()))?;
            from_meta.set_tracestate(meta.get_tracestate().iter().map(String::as_bytes));
            if from_meta.trace.traceparent.is_some() {
                self.origin.trace = from_meta.trace;
            }
        }
        Ok(())
    }

    /// As [`Self::answer`], in the form that [`relay`] takes.
    pub async fn answer_in_process(self, mut request: Request<Bytes>) -> Result<Response, String> {
        // rmcp wants one, though no network is crossed.
        request
            .headers_mut()
            .insert(HOST, HeaderValue::from_static("localhost"));
        Ok(self.answer(request).await)
    }
}
