//! How a task went: why each provider was chosen, what it used, and what it called.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::stored::TaskView;
use crate::{Attempt, Code, GuestLogs, Name, TaskId, Usage, Version};

/// What settled the choice of a provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    /// It was the best of the first tier that could take the task.
    Best,
    LeastLoaded,
    RoundRobin,
    Random,
    /// The operator's policy skill chose it.
    Policy,
    /// It was demoted, and its tier had no better provider free.
    Demoted,
    /// It had been failing, and there was no other.
    LastResort,
}

/// What the host saw of one attempt.
#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Trail {
    pub why: Why,
    /// How many providers ranked the same, this one among them.
    pub equals: u32,
    pub started_at: Timestamp,
    pub skill: Option<Name>,
    pub version: Option<Version>,
    pub variant: Option<Name>,
    pub usage: Usage,
    /// The most that a component could have used.
    pub limits: Option<Usage>,
    /// What the guest wrote, where the task's caller may not see it.
    pub logs: Option<GuestLogs>,
    /// The tasks that the guest asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// How many more it asked for than are kept.
    pub calls_omitted: Option<u32>,
}

/// A direct or nested call. It holds no payload or result, and no message or log that could quote one.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub task_id: TaskId,
    pub task_type: Name,
    pub started_at: Timestamp,
    pub duration_us: u64,
    /// Null when it succeeded.
    pub code: Option<Code>,
    pub attempts: Vec<Attempt>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RecentCall {
    pub caller: Name,
    pub group: Name,
    #[serde(flatten)]
    pub call: Call,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CallQuery {
    pub task_id: Option<TaskId>,
    pub task_type: Option<Name>,
    /// Only those that failed, or only those that did not.
    pub failed: Option<bool>,
    pub limit: Option<usize>,
    pub cursor: Option<TaskId>,
}

/// The newest first.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CallPage {
    pub calls: Vec<RecentCall>,
    pub next: Option<TaskId>,
}

/// A stored task, with the `trail` of each attempt.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Timeline {
    pub task: TaskView,
    /// The provider whose attempt is running.
    pub running_on: Option<Name>,
    /// What a person's answer must fit, while the task is escalated and has a contract.
    pub output_schema: Option<Value>,
}
