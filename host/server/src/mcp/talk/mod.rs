//! Calls of tools that report progress, log, or ask their client something.
//!
//! The skill runs once, in a task of its own, and waits in its nested call for each answer. The
//! stateless revision sends the whole call again with an answer; that request takes up the waiting
//! skill, so nothing that it has done is repeated. Its deadline ends every wait.

mod audience;
mod capability;
mod desk;
mod line;
mod session;

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use rmcp::ErrorData;
use skillhost_contract::{Code, Json};
use skillhost_router::Callable;
use tokio::sync::mpsc::{self, Receiver};
use tokio_util::task::AbortOnDropHandle;

pub use desk::Desk;
pub(super) use session::Session;

use super::Toolbox;
use super::cancellation::run_call;
use super::direct::Call;
use super::message::{ClientAnswer, is_from_stdio};
use crate::reply::Problem;
use audience::Audience;
use desk::Waiting;
use line::{Event, Line, QueuedEvent, Reply, Said};

/// Notices that a slow client has not read yet. Later ones are dropped.
const MOST_UNREAD: usize = 256;

/// A running call. Dropping it is a disconnect: see [`super::cancellation`].
struct Conversation {
    tool: String,
    events: Receiver<QueuedEvent>,
    /// The most that has been reported.
    progress: f64,
    _task: AbortOnDropHandle<()>,
}

pub(super) async fn begin(
    toolbox: &Toolbox,
    mut call: Call<'_>,
    callable: Callable,
    arguments: Json,
) -> Response {
    let (sender, events) = mpsc::channel(MOST_UNREAD);
    let line = Arc::new(Line {
        toolbox: toolbox.clone(),
        legacy: call.envelope.legacy,
        events: sender,
        said: said_by(&mut call).into(),
        lacked: None.into(),
    });
    let mut connected = toolbox.clone();
    connected.origin.client = Some(line.clone());
    let run_tool = async move { connected.run(callable, arguments).await };
    let running = run_call(call.register(toolbox), run_tool);
    let task = tokio::spawn(async move {
        match running.await {
            Some(result) => line.send_result(result).await,
            None => drop(line.events.send((Event::Cancelled, None)).await),
        }
    });
    let conversation = Conversation {
        tool: call.name.clone(),
        events,
        progress: f64::NEG_INFINITY,
        _task: AbortOnDropHandle::new(task),
    };
    audience(toolbox, call, conversation).respond().await
}

pub(super) async fn resume(toolbox: &Toolbox, mut call: Call<'_>, state: String) -> Response {
    let waiting = toolbox.desk.take(&toolbox.caller, &state, Some(&call.name));
    let Some(Waiting {
        reply,
        parked: Some(conversation),
        ..
    }) = waiting
    else {
        return call.envelope.respond(Err(ErrorData::invalid_params(
            "no call waits under this requestState: it was used already, its time ran out, or another host has it. The tool was not run again",
            None,
        )));
    };
    reply.send(Reply::Retry(said_by(&mut call))).ok();
    audience(toolbox, call, conversation).respond().await
}

pub(super) fn deliver(toolbox: &Toolbox, answer: ClientAnswer) -> Response {
    let id = answer.id.to_string();
    let Some(Waiting { reply, .. }) = toolbox.desk.take(&toolbox.caller, &id, None) else {
        // Not 404, which tells a client that its session has ended.
        return Problem(Code::BadRequest.because(
            "no call waits for this answer: it was answered already, its time ran out, or another host has it",
        ))
        .into_response();
    };
    let outcome = answer
        .error
        .map_or(Ok(answer.result.unwrap_or_default()), Err);
    reply.send(Reply::Answer(outcome)).ok();
    StatusCode::ACCEPTED.into_response()
}

fn said_by(call: &mut Call<'_>) -> Said {
    let capabilities = match call.envelope.legacy {
        true => Session::of(call.headers)
            .map(|session| session.capabilities)
            .unwrap_or_default(),
        false => capability::declared(call.capabilities),
    };
    Said {
        capabilities,
        answers: std::mem::take(&mut call.answers),
    }
}

fn audience(toolbox: &Toolbox, call: Call<'_>, conversation: Conversation) -> Audience {
    let log_level = match call.envelope.legacy {
        true => Session::of(call.headers)
            .and_then(|session| toolbox.desk.log_level(&toolbox.caller, &session)),
        false => call.log_level,
    };
    Audience {
        desk: toolbox.desk.clone(),
        limits_event_size: !is_from_stdio(call.headers),
        is_streaming: false,
        envelope: call.envelope,
        log_level,
        progress_token: call.progress_token,
        call: Some(conversation),
    }
}
