//! A task, and what became of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_with::skip_serializing_none;
use url::Url;
use uuid::{NoContext, Timestamp, Uuid};

use crate::callback::CallbackSecret;
use crate::json_equality::is_same_json;
use crate::timeline::Trail;
use crate::{Code, Constraints, Error, Key, Name, Version, VersionRange, kept, limits};

/// JSON text, kept as it came in so that no number is ever rounded.
pub type Json = Box<RawValue>;

/// The `route_to` of a component that this host runs.
pub const LOCAL: &str = "local";

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct TaskId(pub Uuid);

impl TaskId {
    /// The id of every example, so that a result that holds it can be compared.
    pub const FIXED: Self = Self(Uuid::nil());

    /// A new id. Ids sort by the millisecond that they were made in.
    pub fn at(now: std::time::SystemTime) -> Self {
        let since = now
            .duration_since(std::time::UNIX_EPOCH)
            .unwrap_or_default();
        Self(Uuid::new_v7(Timestamp::from_unix(
            NoContext,
            since.as_secs(),
            since.subsec_nanos(),
        )))
    }

    /// The id of this task's `nth` nested call to a type: the same on every attempt.
    #[must_use]
    pub fn child(self, task_type: &str, nth: u32) -> Self {
        Self(Uuid::new_v5(
            &self.0,
            format!("{task_type}#{nth}").as_bytes(),
        ))
    }
}

impl std::fmt::Display for TaskId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::str::FromStr for TaskId {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskRequest {
    pub task_type: Name,
    pub payload: Json,
    pub version: Option<VersionRange>,
    pub variant: Option<Name>,
    pub constraints: Option<Box<Constraints>>,
    /// Covers waiting and all attempts.
    pub timeout_ms: Option<u64>,
    /// Orders tasks that are waiting for a provider.
    pub priority: Option<Priority>,
    pub strategy: Option<Strategy>,
    /// Attempts after the first.
    pub max_retries: Option<u32>,
    /// True says that running this task twice does no harm.
    pub idempotent: Option<bool>,
    /// Patterns that the task's nested calls must match, beside the `may_call` of the caller's key.
    pub may_call: Option<Vec<String>>,
    /// Gets a stored task when it ends.
    pub callback_url: Option<Url>,
    /// Signs the callback, in place of the secret of the caller's key.
    pub callback_secret: Option<CallbackSecret>,
    /// The id for a stored task. Publishing the same again under it gives the same task.
    pub task_id: Option<TaskId>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Priority {
    High,
    #[default]
    Normal,
    Low,
}

/// How one of several equal providers is chosen.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Strategy {
    #[default]
    LeastLoaded,
    RoundRobin,
    Random,
}

impl TaskRequest {
    pub fn new(task_type: Name, payload: Json) -> Self {
        Self {
            task_type,
            payload,
            version: None,
            variant: None,
            constraints: None,
            timeout_ms: None,
            max_retries: None,
            idempotent: None,
            may_call: None,
            priority: None,
            strategy: None,
            callback_url: None,
            callback_secret: None,
            task_id: None,
        }
    }

    /// Whether two requests ask the same, whatever their spacing and the order of their keys.
    pub fn same_as(&self, other: &Self) -> bool {
        let envelope = |request: &Self| {
            serde_json::to_value(Self {
                payload: Json::default(),
                // An edge adds it, and did not for a task that it accepted before its upgrade.
                may_call: None,
                callback_secret: None,
                ..request.clone()
            })
            .ok()
        };
        // An upgraded edge adds a secret when it resends a task that it first sent without one.
        let secrets = self
            .callback_secret
            .as_ref()
            .zip(other.callback_secret.as_ref());
        secrets.is_none_or(|(first, second)| first == second)
            && envelope(self) == envelope(other)
            && is_same_json(&self.payload, &other.payload)
    }

    /// Limits the task's nested calls to what `key` may call, for forwarding it under another key.
    #[must_use]
    pub fn restrict_to_key(mut self, key: &Key) -> Self {
        match &mut self.may_call {
            Some(patterns) => patterns.retain(|pattern| key.may_call(pattern)),
            None => self.may_call.clone_from(&key.may_call),
        }
        self
    }

    /// The length of the settings that have no bound of their own.
    fn settings_bytes(&self) -> usize {
        match (
            &self.constraints,
            &self.callback_url,
            &self.version,
            &self.may_call,
        ) {
            (None, None, None, None) => 0,
            settings => kept::bytes(&settings),
        }
    }

    /// What it takes of a queue's bound.
    pub fn queued_bytes(&self) -> u64 {
        (self.payload.get().len() + self.settings_bytes()) as u64
    }

    pub fn check_storable(&self) -> Result<(), Error> {
        if self.callback_secret.is_some() && self.callback_url.is_none() {
            return Err(Code::BadRequest.because("callback_secret requires a callback_url"));
        }
        let most = limits::TASK_SETTINGS_BYTES;
        if self.settings_bytes() > most {
            return Err(Code::TooLarge.because(format!(
                "constraints, callback_url, version and may_call may together have at most {most} bytes"
            )));
        }
        kept::check(&self.constraints)
            .map_err(|reason| Code::BadRequest.because(format!("constraints {reason}")))
    }

    /// Whether it asks for no network, files or secrets.
    pub fn is_sandboxed(&self) -> bool {
        self.constraints
            .as_ref()
            .is_some_and(|constraints| constraints.is_sandboxed())
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskStatus {
    Pending,
    Running,
    Succeeded,
    Failed,
    Escalated,
    Degraded,
    Cancelled,
}

impl TaskStatus {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running | Self::Escalated)
    }
}

/// A direct call that succeeded.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub task_id: TaskId,
    pub status: TaskStatus,
    pub result: Json,
    pub route: Route,
    pub attempts: Vec<Attempt>,
    pub usage: Usage,
}

/// Who gave the result.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    /// `local`, or an agent's node id.
    pub route_to: Name,
    pub skill: Option<Name>,
    pub version: Option<Version>,
    pub variant: Option<Name>,
    /// True when an earlier provider had failed.
    pub fallback: bool,
    /// True when a canned answer was used, in a nested call too.
    pub canned: bool,
    /// True when an edge ran the task itself, as its hub was out of reach.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edge: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub route_to: Name,
    pub error: Option<ErrorSummary>,
    /// `NAME@VERSION` of a local provider that failed; `route` names the one that succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
    /// What the guest reached for and was refused, each with what would allow it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denials: Vec<String>,
    /// Shown to the skill's author, operators and admins only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logs: Option<GuestLogs>,
    /// Only in a timeline, and in the list of recent calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trail: Option<Trail>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ErrorSummary {
    pub code: Code,
    pub message: String,
    /// True if the task is not idempotent and may have had an effect, so that it is unsafe to repeat.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub side_effects_possible: bool,
}

/// What a guest wrote.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GuestLogs {
    pub stdout: String,
    /// Holds a panic's message, and what came through wasi:logging.
    pub stderr: String,
    /// True when some was dropped at the cap.
    pub truncated: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub fuel: u64,
    pub memory_bytes: u64,
    pub duration_us: u64,
}

/// Who would run a task, and why each other provider would not.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub task_type: Name,
    pub major: Option<u32>,
    pub chosen: Option<Contender>,
    pub others: Vec<Contender>,
    /// Why nobody is chosen.
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Contender {
    pub route_to: Name,
    pub skill: Option<Name>,
    pub version: Option<Version>,
    pub variant: Option<Name>,
    pub reason: String,
}
