//! The figures that the console shows.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::{AgentStatus, AgentView};
use crate::{Code, Name, Usage, Version, compat};

/// The last few minutes of one host: for the key's group, or for all if it is an admin's.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    pub step_ms: u64,
    /// The oldest first. The last step is not over yet.
    pub steps: Vec<Step>,
    pub total: Traffic,
    /// The most frequent first.
    pub failures: Vec<Failure>,
    pub backlog: Backlog,
    pub agents: AgentCounts,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub at: Timestamp,
    #[serde(flatten)]
    pub traffic: Traffic,
    /// Of the whole host.
    pub resident_bytes: Option<u64>,
}

/// Direct calls and stored tasks that ended.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Traffic {
    pub calls: u64,
    pub errors: u64,
    /// Within 13%, as is `p99_us`.
    pub p50_us: Option<u64>,
    pub p99_us: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub task_type: Name,
    pub code: Code,
    pub count: u64,
}

/// Stored tasks that have not ended.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Backlog {
    pub pending: u64,
    pub running: u64,
    pub escalated: u64,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct AgentCounts {
    pub healthy: u64,
    pub draining: u64,
    pub unhealthy: u64,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FleetQuery {
    /// Part of a node's id, name, group or capability.
    pub q: Option<String>,
    pub status: Option<AgentStatus>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

/// By group and node id.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FleetPage {
    pub agents: Vec<AgentView>,
    pub next: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Drain {
    /// False lets the node take tasks again.
    pub drained: bool,
    /// The key's own; only an admin may name another.
    #[serde(default)]
    pub group: Option<Name>,
}

/// One version, set against the one before it and against its limits.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    /// What callers who name no version get.
    pub default_major: Option<u32>,
    /// Increases with each change to any version of the skill. Send it as `expected_revision`.
    pub revision: i64,
    /// The version that a rollback without `to` would select.
    pub rollback_target: Option<Version>,
    /// Whether this key may change the skill's statuses and default major.
    pub may_steer: bool,
    pub previous: Option<Version>,
    /// From the contract of `previous`.
    pub changes: Vec<compat::Change>,
    /// For the component as it is and for each variant. Empty unless the key looks after the skill.
    pub usage: Vec<VariantUsage>,
}

/// Since this host started.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct VariantUsage {
    pub variant: Option<Name>,
    pub calls: u64,
    pub mean: Usage,
    pub peak: Usage,
    pub limits: Usage,
}
