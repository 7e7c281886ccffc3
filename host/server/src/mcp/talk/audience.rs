//! The client's end of a conversation: one request, and what is sent in answer to it.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use rmcp::ErrorData;
use rmcp::model::{RequestId, ResultType};
use serde::Serialize;
use serde_json::json;
use skillhost_contract::tool::client::{LogLevel, Notice, Progress, Questions};

use super::line::Event;
use super::{Conversation, Desk};
use crate::mcp::direct::Envelope;
use crate::mcp::message::{Answer, count_json_bytes, one_line, outgoing};
use crate::mcp::sse::{self, MAX_EVENT_BYTES, OutgoingMessage};

/// An upper bound on what a response's event holds beside its id and its result.
const ENVELOPE_BYTES: usize = 128;

pub(super) struct Audience {
    pub desk: Arc<Desk>,
    pub envelope: Envelope,
    pub log_level: Option<LogLevel>,
    pub progress_token: Option<RequestId>,
    /// Whether the client may reject an event larger than [`MAX_EVENT_BYTES`].
    pub limits_event_size: bool,
    /// Whether the response has become an event stream.
    pub is_streaming: bool,
    /// `None` once this request has had its answer.
    pub call: Option<Conversation>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct InputRequired {
    result_type: ResultType,
    input_requests: Questions,
    request_state: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProgressParams<'a> {
    progress_token: &'a RequestId,
    #[serde(flatten)]
    progress: Progress,
}

impl Audience {
    /// Plain JSON, unless something comes before the answer.
    pub async fn respond(mut self) -> Response {
        let Some((status, first)) = self.next().await else {
            return sse::build_response(stream::empty());
        };
        if self.call.is_none() {
            return (status, [(CONTENT_TYPE, "application/json")], first.json).into_response();
        }
        self.is_streaming = true;
        let rest = stream::unfold(self, |mut audience| async {
            let (_, message) = audience.next().await?;
            Some((message, audience))
        });
        sse::build_response(stream::iter([first]).chain(rest))
    }

    async fn next(&mut self) -> Option<(StatusCode, OutgoingMessage)> {
        loop {
            let stopped = || Err(ErrorData::internal_error("the host stopped the call", None));
            let queued = self.call.as_mut()?.events.recv().await;
            let (event, reservation) =
                queued.unwrap_or_else(|| (Event::Ended(stopped().into()), None));
            let mut status = StatusCode::OK;
            let json = match event {
                Event::Notice(notice) => self.if_wanted(notice),
                Event::Request(id, question) => {
                    Some(outgoing(Some(&id), question.method, question.params))
                }
                Event::Withdrawn(id) => {
                    let params = json!({"requestId": id, "reason": "the call has ended"});
                    Some(outgoing(None, "notifications/cancelled", params))
                }
                Event::InputRequired(state, questions) => self.park(state, questions),
                Event::Ended(mut outcome) => {
                    self.call = None;
                    if let Ok(result) = outcome.as_mut()
                        && self.is_streaming
                        && self.limits_event_size
                    {
                        let envelope_bytes = ENVELOPE_BYTES + count_json_bytes(&self.envelope.id);
                        result.shrink_to_fit(MAX_EVENT_BYTES.saturating_sub(envelope_bytes));
                    }
                    let answer;
                    (status, answer) = self.envelope.around(*outcome);
                    Some(one_line(&answer))
                }
                Event::Cancelled => return None,
            };
            if let Some(json) = json {
                let reservations = Vec::from_iter(reservation);
                return Some((status, OutgoingMessage { json, reservations }));
            }
        }
    }

    fn if_wanted(&mut self, notice: Notice) -> Option<String> {
        match notice {
            Notice::Log(log) => {
                (log.level >= self.log_level?).then(|| outgoing(None, "notifications/message", log))
            }
            Notice::Progress(progress) => {
                // It must only rise, though a second attempt starts again from nothing.
                let reached = &mut self.call.as_mut()?.progress;
                (progress.progress > *reached).then(|| *reached = progress.progress)?;
                let params = ProgressParams {
                    progress_token: self.progress_token.as_ref()?,
                    progress,
                };
                Some(outgoing(None, "notifications/progress", params))
            }
        }
    }

    fn park(&mut self, request_state: String, input_requests: Questions) -> Option<String> {
        self.call = self.desk.park(&request_state, self.call.take()?);
        let result = InputRequired {
            result_type: ResultType::INPUT_REQUIRED,
            input_requests,
            request_state,
        };
        let answer = Answer::new(Some(self.envelope.id.clone()), Ok(result));
        self.call.is_none().then(|| one_line(&answer))
    }
}
