//! Why a handler gave no result, and what the host and the caller are told about it.

use std::fmt::Display;

use reqwest::StatusCode;
use skillhost_contract::agent::ReportedFailure;
use skillhost_contract::{Code, TaskId};
use uuid::Uuid;

use crate::{Error, format_causes};

/// Why a function gave no result.
///
/// `?` makes one from any error, and `.into()` from a string. Such a failure is unexpected: it may
/// have had side effects, and its text, which may contain secrets, goes only to this process's log.
#[derive(Debug)]
pub struct Failure {
    code: Code,
    message: String,
    kind: Kind,
}

#[derive(Debug, PartialEq)]
enum Kind {
    /// The caller is sent the message.
    Reported,
    /// As `Reported`, and the attempt had no side effect.
    Retryable,
    /// The message is logged, and the caller is sent a reference to it.
    Unexpected,
}

impl Failure {
    /// Blames the caller: no other provider is tried, and it does not count against this one.
    pub fn invalid_input(message: impl Display) -> Self {
        Self::new(Code::InvalidInput, message)
    }

    /// Fails the attempt with a `message` that the caller can read. It may have had side effects.
    pub fn skill_failed(message: impl Display) -> Self {
        Self::new(Code::SkillFailed, message)
    }

    /// Declares that the attempt had no side effect, so that the host may retry the task even if
    /// it is not idempotent. The caller can read `message`.
    pub fn retryable(message: impl Display) -> Self {
        Self {
            kind: Kind::Retryable,
            ..Self::skill_failed(message)
        }
    }

    pub(super) fn new(code: Code, message: impl Display) -> Self {
        Self {
            code,
            message: message.to_string(),
            kind: Kind::Reported,
        }
    }

    /// Logs the failure of the task `task_id`, and replaces an unexpected message by a reference.
    pub(super) fn log_and_redact(self, task_id: TaskId) -> Self {
        let Self { code, message, .. } = &self;
        if self.kind != Kind::Unexpected {
            tracing::warn!(%task_id, %code, reason = message, "a task failed");
            return self;
        }
        let reference = Uuid::new_v4().simple();
        let entry = format!("the task {task_id} failed (reference {reference}): {message}");
        // With no subscriber, the only copy of the message would be discarded.
        if tracing::enabled!(tracing::Level::ERROR) {
            tracing::error!("{entry}");
        } else {
            eprintln!("{entry}");
        }
        Self::skill_failed(format!(
            "the handler failed unexpectedly: see the provider's log (reference {reference})"
        ))
    }

    /// The status of a node's response. The host reads a 4xx or a 503 as "no side effect".
    pub(super) fn to_status(&self) -> StatusCode {
        match (&self.kind, self.code) {
            (Kind::Retryable, _) => StatusCode::SERVICE_UNAVAILABLE,
            // The code's own status, 502, would tell the host that a gateway lost the response.
            (_, Code::SkillFailed) => StatusCode::INTERNAL_SERVER_ERROR,
            (_, code) => code.status(),
        }
    }

    pub(super) fn report(self) -> ReportedFailure {
        ReportedFailure {
            code: self.code.to_string(),
            // The host keeps no more, and refuses a report that is far longer.
            message: Some(format!("{:.2000}", self.message)),
            detail: None,
            retryable: self.kind == Kind::Retryable,
        }
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        // The code of a nested call's error describes that call. It says nothing about this task's
        // payload or about what the function had already done, so only the depth limit is kept.
        match error.downcast_ref().and_then(Error::code) {
            Some(code @ Code::MaxDepthExceeded) => Self::new(code, error),
            _ => Self {
                kind: Kind::Unexpected,
                ..Self::skill_failed(format_causes(&*error))
            },
        }
    }
}
