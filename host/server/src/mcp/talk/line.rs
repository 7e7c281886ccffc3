//! The skill's end of a conversation.

use std::fmt;

use async_trait::async_trait;
use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use serde::Serialize;
use serde_json::json;
use skillhost_contract::tool::client::{Answers, Notice, Question, Questions};
use skillhost_contract::{Code, Error, Json, Result};
use skillhost_router::McpClient;
use tokio::sync::mpsc::Sender;

use super::capability::{self, Capabilities, Capability};
use super::desk::Ticket;
use crate::budget::Reservation;
use crate::mcp::Toolbox;
use crate::mcp::message::count_json_bytes;
use crate::mcp::outcome::ToolResult;

const LACKS: &str = "the MCP client did not declare the capability";

pub(super) enum Event {
    Notice(Notice),
    /// Sent as a request on the call's own stream, in the revisions with `initialize`.
    Request(String, Question),
    /// The request with this id is no longer waited for.
    Withdrawn(String),
    /// Ends the request, in the stateless revision. Another takes the call up with this state.
    InputRequired(String, Questions),
    Ended(Box<Result<ToolResult, ErrorData>>),
    /// The client cancelled the call, which gets no response.
    Cancelled,
}

/// An event, with the response budget that it holds until the client has read it.
pub(super) type QueuedEvent = (Event, Option<Reservation>);

pub(super) enum Reply {
    Answer(Result<Json, ErrorData>),
    Retry(Said),
}

/// What the call's latest request brought.
pub(super) struct Said {
    pub capabilities: Capabilities,
    pub answers: Answers,
}

pub(super) struct Line {
    pub toolbox: Toolbox,
    pub legacy: bool,
    pub events: Sender<QueuedEvent>,
    pub said: Mutex<Said>,
    /// What the skill's latest question needed and the client lacks.
    pub lacked: Mutex<Option<Capability>>,
}

impl fmt::Debug for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Line").finish_non_exhaustive()
    }
}

#[async_trait]
impl McpClient for Line {
    fn notify(&self, notice: Notice) {
        let bytes = match &notice {
            Notice::Progress(progress) => count_json_bytes(progress),
            Notice::Log(log) => count_json_bytes(log),
        };
        if let Ok(reservation) = self.toolbox.scope.reserve_repeatable_output(bytes) {
            self.events
                .try_send((Event::Notice(notice), Some(reservation)))
                .ok();
        }
    }

    async fn ask(&self, questions: Questions, memory_mb: u64) -> Result<Answers> {
        self.require(&questions)?;
        if !self.legacy {
            return self.ask_in_rounds(questions, memory_mb).await;
        }
        let mut answers = Answers::new();
        for (name, question) in questions {
            answers.insert(name, self.request(question, memory_mb).await?);
        }
        Ok(answers)
    }
}

impl Line {
    /// Queues the call's last event.
    pub async fn send_result(&self, result: Result<ToolResult>) {
        let reserved = result.and_then(|result| {
            let reservation = self
                .toolbox
                .scope
                .reserve_result(count_json_bytes(&result))?;
            Ok((result, reservation))
        });
        let (outcome, reservation) = match reserved {
            Ok((result, reservation)) => (Ok(result), Some(reservation)),
            Err(error) => (self.failure(error), None),
        };
        self.events
            .send((Event::Ended(outcome.into()), reservation))
            .await
            .ok();
    }

    /// A skill that could not do without a capability is refused as the stateless revision says.
    fn failure(&self, error: Error) -> Result<ToolResult, ErrorData> {
        // One that went on without it may have acted since, and must not be invited to run again.
        let gave_up = error.code == Code::SkillFailed && error.detail.contains(LACKS);
        match *self.lacked.lock() {
            Some(lacked) if !self.legacy && gave_up => Err(ErrorData::new(
                ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
                error.to_string(),
                Some(json!({"requiredCapabilities": capability::spelt(lacked)})),
            )),
            _ => Ok(ToolResult::failure(error)),
        }
    }

    fn require(&self, questions: &Questions) -> Result<()> {
        self.lacked.lock().take();
        for (name, question) in questions {
            let needed = capability::needed_by(question).map_err(|error| {
                let error = error.to_string();
                Code::InvalidInput.because(format!(
                    "the params of {name:.128} are not valid: {error:.1000}"
                ))
            })?;
            if !self.said.lock().capabilities.contains(needed) {
                self.lacked.lock().replace(needed);
                return Err(
                    Code::NoProvider.because(format!("{LACKS} {}", capability::spelt(needed)))
                );
            }
        }
        Ok(())
    }

    async fn request(&self, question: Question, memory_mb: u64) -> Result<Json> {
        let (method, mut ticket) = (question.method, self.ticket(memory_mb)?);
        let reservation = self.reserve_question(&question)?;
        let mut open = OpenRequest(Some(ticket.id.clone()), &self.events);
        let reply = self
            .reply_to(
                Event::Request(ticket.id.clone(), question),
                reservation,
                &mut ticket,
            )
            .await?;
        open.0 = None;
        let reason = match reply {
            Reply::Answer(Ok(answer)) => match capability::check_answer(method, &answer) {
                Ok(()) => return Ok(answer),
                Err(error) => format!("its answer is not valid: {error}"),
            },
            Reply::Answer(Err(error)) => error.message.into(),
            Reply::Retry(_) => "it sent the call again".into(),
        };
        Err(Code::SkillFailed.because(format!("the MCP client gave no answer: {reason:.1000}")))
    }

    /// Asks again for whatever a round leaves out or gets wrong.
    async fn ask_in_rounds(&self, mut open: Questions, memory_mb: u64) -> Result<Answers> {
        let mut answers = Answers::new();
        loop {
            let given = std::mem::take(&mut self.said.lock().answers);
            for (name, answer) in given {
                let fits = |question: &Question| {
                    capability::check_answer(question.method, &answer).is_ok()
                };
                if open.get(&name).is_some_and(fits) {
                    open.remove(&name);
                    answers.insert(name, answer);
                }
            }
            if open.is_empty() {
                return Ok(answers);
            }
            self.require(&open)?;
            let mut ticket = self.ticket(memory_mb)?;
            let reservation = self.reserve_question(&open)?;
            let round = Event::InputRequired(ticket.id.clone(), open.clone());
            if let Reply::Retry(said) = self.reply_to(round, reservation, &mut ticket).await? {
                *self.said.lock() = said;
            }
        }
    }

    fn ticket(&self, memory_mb: u64) -> Result<Ticket> {
        let Toolbox {
            desk,
            caller,
            router,
            ..
        } = &self.toolbox;
        desk.wait(caller, memory_mb, &router.config())
    }

    fn reserve_question(&self, question: &impl Serialize) -> Result<Reservation> {
        self.toolbox
            .scope
            .reserve_repeatable_output(count_json_bytes(question))
    }

    async fn reply_to(
        &self,
        event: Event,
        reservation: Reservation,
        ticket: &mut Ticket,
    ) -> Result<Reply> {
        let gone = || Code::NoProvider.because("the MCP client has gone");
        self.events
            .send((event, Some(reservation)))
            .await
            .map_err(|_| gone())?;
        tokio::select! {
            biased;
            reply = &mut ticket.reply => reply.map_err(|_| gone()),
            () = self.events.closed() => Err(gone()),
        }
    }
}

/// Tells the client when a call times out or is cancelled, so that it can close what it shows its user.
struct OpenRequest<'a>(Option<String>, &'a Sender<QueuedEvent>);

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.0.take() {
            self.1.try_send((Event::Withdrawn(id), None)).ok();
        }
    }
}
