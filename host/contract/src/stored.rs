//! A stored task: what was accepted, and how far it has got.

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    Attempt, Code, Error, ErrorSummary, Json, Key, KeyId, Name, Priority, Route, TaskId,
    TaskRequest, TaskStatus, Usage,
};

const LONGEST_IDEMPOTENCY_KEY: usize = 256;

pub fn check_idempotency_key(key: &str) -> Result<(), Error> {
    if (1..=LONGEST_IDEMPOTENCY_KEY).contains(&key.len()) {
        return Ok(());
    }
    Err(Code::BadRequest.because(format!(
        "an Idempotency-Key has 1 to {LONGEST_IDEMPOTENCY_KEY} bytes"
    )))
}

/// A task that is hidden from a key is reported just as one that does not exist.
pub fn no_such_task(id: TaskId) -> Error {
    Code::NotFound.because(format!("there is no task {id} that this key may read"))
}

/// The part that never changes.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub id: TaskId,
    /// The name of the caller's key, which is only a label.
    pub caller: Name,
    /// Stored in the row's `caller` column.
    #[serde(skip, default = "KeyId::generate")]
    pub caller_id: KeyId,
    pub group: Name,
    pub request: Arc<TaskRequest>,
    /// Settled when it was accepted, so that a later promotion does not change its meaning.
    pub major: Option<u32>,
    pub created_at: Timestamp,
    pub deadline: Timestamp,
    /// 1 for a task that no other task asked for.
    pub depth: u32,
    pub traceparent: Option<String>,
    pub tracestate: Option<String>,
}

impl Ticket {
    pub fn may_be_read_by(&self, key: &Key) -> bool {
        key.may_read_tasks_of(&self.caller_id, &self.group)
    }

    /// Refuses a request that has this task's id or idempotency key, and is not the same task.
    pub fn check_repeat(&self, caller: &Key, request: &TaskRequest) -> Result<(), Error> {
        let id = self.id;
        if (&self.caller_id, &self.group) != (&caller.id, &caller.group) {
            return Err(
                Code::Conflict.because(format!("the id {id} belongs to another caller's task"))
            );
        }
        if !self.request.same_as(request) {
            return Err(Code::Conflict.because(format!(
                "this Idempotency-Key or task_id was used for the task {id}, with another body"
            )));
        }
        Ok(())
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Progress {
    pub status: TaskStatus,
    /// For a ticket that has none: settled before the first attempt that has one.
    pub major: Option<u32>,
    /// How many attempts have started.
    pub attempt: u32,
    /// The attempt that is running.
    pub running: Option<Running>,
    /// Those that are over. Of very many, only the first and the latest are kept.
    pub attempts: Vec<Attempt>,
    /// How many attempts were dropped from `attempts`.
    pub attempts_omitted: Option<u32>,
    /// How many attempts were running when their host stopped.
    pub crash_count: Option<u32>,
    #[serde(default, deserialize_with = "present")]
    pub result: Option<Json>,
    pub route: Option<Route>,
    pub usage: Option<Usage>,
    pub error: Option<ErrorSummary>,
    pub degraded_response: Option<Json>,
    pub escalated_until: Option<Timestamp>,
    pub resolved_by: Option<Name>,
    pub finished_at: Option<Timestamp>,
    /// Whether the message that its status calls for, a webhook or a callback, has been dealt with.
    pub told: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Running {
    pub route_to: Name,
    /// Whether the task may be run again if this attempt's outcome is never known.
    pub repeatable: bool,
    /// True if the attempt cannot have an effect, and its start is therefore not written to disk.
    #[serde(skip)]
    pub is_in_memory_only: bool,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            status: TaskStatus::Pending,
            major: None,
            attempt: 0,
            running: None,
            attempts: Vec::new(),
            attempts_omitted: None,
            crash_count: None,
            result: None,
            route: None,
            usage: None,
            error: None,
            degraded_response: None,
            escalated_until: None,
            resolved_by: None,
            finished_at: None,
            told: false,
        }
    }
}

/// A stored task as the API shows it.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TaskView {
    pub task_id: TaskId,
    pub task_type: Name,
    pub status: TaskStatus,
    pub caller: Name,
    pub group: Name,
    pub priority: Priority,
    /// Only while it is escalated, for whoever resolves it.
    pub payload: Option<Json>,
    /// Left out of lists.
    #[serde(default, deserialize_with = "present")]
    pub result: Option<Json>,
    pub route: Option<Route>,
    pub attempts: Vec<Attempt>,
    /// How many attempts are not listed: of very many, only the first and the latest are.
    pub attempts_omitted: Option<u32>,
    pub usage: Option<Usage>,
    pub error: Option<ErrorSummary>,
    pub degraded_response: Option<Json>,
    pub resolved_by: Option<Name>,
    pub created_at: Timestamp,
    pub escalated_until: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
}

/// A result of `null` is a result.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

impl TaskView {
    pub fn new(ticket: &Ticket, mut progress: Progress) -> Self {
        // A trail holds what the task's caller may not see.
        for attempt in &mut progress.attempts {
            attempt.trail = None;
        }
        Self {
            task_id: ticket.id,
            task_type: ticket.request.task_type.clone(),
            status: progress.status,
            caller: ticket.caller.clone(),
            group: ticket.group.clone(),
            priority: ticket.request.priority.unwrap_or_default(),
            payload: (progress.status == TaskStatus::Escalated)
                .then(|| ticket.request.payload.clone()),
            result: progress.result,
            route: progress.route,
            attempts: progress.attempts,
            attempts_omitted: progress.attempts_omitted,
            usage: progress.usage,
            error: progress.error,
            degraded_response: progress.degraded_response,
            resolved_by: progress.resolved_by,
            created_at: ticket.created_at,
            escalated_until: progress.escalated_until,
            finished_at: progress.finished_at,
        }
    }

    /// The result of a task that succeeded. Any other status, `degraded` among them, is an error.
    pub fn into_result(self) -> Result<Json, Error> {
        let (id, status) = (self.task_id, self.status);
        let mut error = match (self.result, self.error) {
            (Some(result), _) => return Ok(result),
            (_, Some(error)) if status.has_ended() => error.into(),
            _ if status.has_ended() => {
                Code::Conflict.because(format!("the task {id} was {status}"))
            }
            _ => Code::Timeout.because(format!("the task {id} is still {status}")),
        };
        error.task_id = Some(id);
        error.attempts = self.attempts;
        error.degraded_response = self.degraded_response;
        Err(error)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TaskQuery {
    pub status: Option<TaskStatus>,
    pub task_type: Option<Name>,
    pub limit: Option<usize>,
    pub cursor: Option<TaskId>,
}

impl TaskQuery {
    /// A task as a list shows it, unless it has moved on or gone since it was picked.
    pub fn entry(&self, task: Result<TaskView, Error>) -> Result<Option<TaskView>, Error> {
        match task {
            Ok(task) if self.status.is_some_and(|status| status != task.status) => Ok(None),
            Ok(task) => Ok(Some(TaskView {
                result: None,
                payload: None,
                ..task
            })),
            Err(error) if error.code == Code::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn page_size(&self) -> usize {
        crate::limits::page_size(self.limit)
    }
}

/// The newest first.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskPage {
    pub tasks: Vec<TaskView>,
    pub next: Option<TaskId>,
}
