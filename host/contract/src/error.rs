//! The one error type, and its form on the wire.

use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gate::GateReport;
use crate::{Attempt, ErrorSummary, Json, TaskId};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request failed. Programs match on these, so a name never changes.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    BadRequest,
    TooLarge,
    Unauthorized,
    Forbidden,
    NotFound,
    Conflict,
    BreakingChange,
    BehaviorChange,
    InvalidInput,
    InvalidManifest,
    InvalidComponent,
    RateLimited,
    Overloaded,
    NoProvider,
    StorageUnavailable,
    SkillFailed,
    InvalidOutput,
    FuelExhausted,
    MemoryExceeded,
    OutcomeUnknown,
    Degraded,
    Timeout,
    MaxDepthExceeded,
    /// A fault in the host. Its cause is in the host's log.
    Internal,
}

impl Code {
    pub fn status(self) -> StatusCode {
        use Code::*;
        match self {
            BadRequest => StatusCode::BAD_REQUEST,
            TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Unauthorized => StatusCode::UNAUTHORIZED,
            Forbidden => StatusCode::FORBIDDEN,
            NotFound => StatusCode::NOT_FOUND,
            Conflict | BreakingChange | BehaviorChange => StatusCode::CONFLICT,
            InvalidInput | InvalidManifest | InvalidComponent => StatusCode::UNPROCESSABLE_ENTITY,
            RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Overloaded | NoProvider | StorageUnavailable => StatusCode::SERVICE_UNAVAILABLE,
            SkillFailed | InvalidOutput | FuelExhausted | MemoryExceeded | OutcomeUnknown
            | Degraded => StatusCode::BAD_GATEWAY,
            Timeout => StatusCode::GATEWAY_TIMEOUT,
            MaxDepthExceeded => StatusCode::LOOP_DETECTED,
            Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    /// Those that a well-formed task from a key that may send it can still end in.
    pub fn of_tasks() -> impl Iterator<Item = Self> {
        let all = <Self as strum::VariantArray>::VARIANTS.iter().copied();
        all.filter(|code| {
            *code == Self::InvalidInput || code.is_transient() || code.status().is_server_error()
        })
    }

    /// Whether the same request may well succeed a moment later.
    pub fn is_transient(self) -> bool {
        matches!(
            self.status(),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
        )
    }

    /// An error with this code.
    pub fn because(self, detail: impl Display) -> Error {
        let status = self.status();
        Error(Box::new(Problem {
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            code: self,
            detail: detail.to_string(),
            errors: Vec::new(),
            task_id: None,
            attempts: Vec::new(),
            degraded_response: None,
            gate: None,
            side_effects_possible: self == Self::OutcomeUnknown,
        }))
    }
}

/// One place where a value breaks its schema.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    /// A JSON pointer into the payload or result; empty for the whole value.
    pub pointer: String,
    pub detail: String,
}

/// An RFC 9457 problem document.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub title: String,
    pub status: u16,
    pub code: Code,
    pub detail: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Fault>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<TaskId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub degraded_response: Option<Json>,
    /// What a `breaking_change` or a `behavior_change` found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<GateReport>,
    /// True if the task is not idempotent and may have had an effect, so that it is unsafe to repeat.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub side_effects_possible: bool,
}

/// A [`Problem`], boxed so that a `Result` stays small on the path where nothing fails.
#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{}", .0.detail)]
pub struct Error(Box<Problem>);

impl Error {
    /// Puts what was being done in front of what went wrong.
    #[must_use]
    pub fn context(mut self, context: impl Display) -> Self {
        self.detail = format!("{context}: {}", self.detail);
        self
    }

    /// The same finding, blamed on something else.
    #[must_use]
    pub fn recode(self, code: Code) -> Self {
        let mut error = code.because(self.0.detail);
        error.errors = self.0.errors;
        error
    }

    pub fn summary(&self) -> ErrorSummary {
        ErrorSummary {
            code: self.code,
            message: self.detail.clone(),
            side_effects_possible: self.side_effects_possible,
        }
    }
}

impl From<ErrorSummary> for Error {
    fn from(summary: ErrorSummary) -> Self {
        let mut error = summary.code.because(summary.message);
        error.side_effects_possible |= summary.side_effects_possible;
        error
    }
}

impl Deref for Error {
    type Target = Problem;

    fn deref(&self) -> &Problem {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Problem {
        &mut self.0
    }
}
