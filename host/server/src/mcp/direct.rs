//! Answers a well-formed `tools/call` without rmcp.
//!
//! rmcp parses arguments and results into `serde_json::Value`, which rounds long numbers, and it
//! starts a service for each request. Whatever is unusual in any way is still left to it, so every
//! rule about versions and headers is enforced, and worded, there.

use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::{HeaderMap, StatusCode};
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ProtocolVersion, RequestId, ResultType};
use serde_json::value::RawValue;
use skillhost_contract::Json;
use skillhost_contract::tool::client::{Answers, LogLevel};
use skillhost_registry::off_the_runtime;

use super::accept::{EVENT_STREAM, accepts_media_type};
use super::cancellation::{Registration, run_call};
use super::message::{
    Answer, CALL_METHOD, METHOD_HEADER, Message, NAME_HEADER, VERSION_HEADER, is_object,
};
use super::outcome::ToolResult;
use super::toolbox::Step;
use super::{Toolbox, sse, talk};
use crate::reply;

pub(super) struct Call<'a> {
    pub envelope: Envelope,
    pub headers: &'a HeaderMap,
    pub name: String,
    arguments: Option<Json>,
    pub capabilities: Option<&'a RawValue>,
    pub log_level: Option<LogLevel>,
    pub progress_token: Option<RequestId>,
    state: Option<String>,
    pub answers: Answers,
}

/// What the answer to a call must carry.
pub(super) struct Envelope {
    pub id: RequestId,
    /// Whether the client's revision is one of those that begin with `initialize`.
    pub legacy: bool,
}

impl Envelope {
    pub fn around(
        &self,
        mut outcome: Result<ToolResult, ErrorData>,
    ) -> (StatusCode, Answer<ToolResult>) {
        let mut status = StatusCode::OK;
        match &mut outcome {
            Ok(result) => result.result_type = (!self.legacy).then_some(ResultType::COMPLETE),
            Err(error) if error.code == ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY => {
                status = StatusCode::BAD_REQUEST;
            }
            Err(_) => {}
        }
        (status, Answer::new(Some(self.id.clone()), outcome))
    }

    pub fn respond(&self, outcome: Result<ToolResult, ErrorData>) -> Response {
        let (status, answer) = self.around(outcome);
        (status, reply::Json(answer)).into_response()
    }
}

impl<'a> Call<'a> {
    pub fn from_message(headers: &'a HeaderMap, message: Message<'a>) -> Option<Self> {
        let Message {
            id, method, params, ..
        } = message;
        let name = params.name.filter(|_| method == CALL_METHOD)?;
        let is = |header, value: &str| headers.get_all(header).iter().eq([value]);
        let version = match headers.contains_key(VERSION_HEADER) {
            true => ProtocolVersion::KNOWN_VERSIONS
                .iter()
                .find(|version| is(VERSION_HEADER, version.as_str()))?,
            false => &ProtocolVersion::V_2025_03_26,
        };
        let legacy = version.has_initialize();
        let consistent = match params.meta.version {
            None => legacy,
            Some(stated) => {
                stated == version.as_str()
                    && params.meta.capabilities.is_some_and(is_object)
                    && is(METHOD_HEADER, CALL_METHOD)
                    && is(NAME_HEADER, &name)
            }
        };
        (consistent && params.arguments.is_none_or(is_object)).then_some(())?;
        let arguments = (params.arguments)
            .map(|arguments| off_the_runtime(arguments.get().len(), || arguments.to_owned()));
        Some(Self {
            envelope: Envelope { id: id?, legacy },
            headers,
            name,
            arguments,
            capabilities: params.meta.capabilities,
            log_level: params.meta.log_level,
            progress_token: params.meta.progress_token,
            state: params.request_state,
            answers: params.input_responses.unwrap_or_default(),
        })
    }

    pub async fn answer(mut self, toolbox: Toolbox) -> Response {
        // Boxed, so that an ordinary call's future holds no room for a conversation.
        if let Some(state) = self.state.take() {
            return Box::pin(talk::resume(&toolbox, self, state)).await;
        }
        let outcome = match toolbox.find(&self.name, self.arguments.take()) {
            Ok(Step::Run(callable, arguments))
                if callable.tool().talks() && self.takes_events() =>
            {
                return Box::pin(talk::begin(&toolbox, self, callable, arguments)).await;
            }
            Ok(step) => {
                let registration = self.register(&toolbox);
                match run_call(registration, async move { toolbox.take(step).await }).await {
                    Some(result) => Ok(result),
                    None => return self.end_without_response(),
                }
            }
            Err(error) => Err(error),
        };
        self.envelope.respond(outcome)
    }

    /// Makes the call cancellable by notification, in the revisions that have that.
    pub fn register(&self, toolbox: &Toolbox) -> Option<Registration> {
        let Envelope { id, legacy } = &self.envelope;
        let calls = &toolbox.in_flight_calls;
        legacy.then(|| calls.register_call(&toolbox.caller, self.headers, id.clone()))
    }

    /// A cancelled request gets no JSON-RPC response.
    fn end_without_response(&self) -> Response {
        match self.takes_events() {
            true => sse::build_response(stream::empty()),
            false => StatusCode::ACCEPTED.into_response(),
        }
    }

    fn takes_events(&self) -> bool {
        accepts_media_type(self.headers, EVENT_STREAM)
    }
}
