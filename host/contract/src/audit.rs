//! Who did what.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Name;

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
pub enum Action {
    Registered,
    /// A version's description, owner, tags or allowed agents changed, or its component came back.
    Updated,
    BehaviorChangeAccepted,
    StatusChanged,
    /// A type's default major changed.
    Promoted,
    RolledBack,
    Pruned,
    Synced,
    SyncRefused,
    /// The operator's file gives a skill something else than before.
    Granted,
    KeyIssued,
    KeyRevoked,
    KeyRotated,
    /// A skill has another owner.
    Transferred,
    Resolved,
    /// An operator keeps new tasks from an agent.
    Drained,
    Resumed,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    pub at: Timestamp,
    /// A key's name; none for the operator's file, and for the first key.
    pub actor: Option<Name>,
    pub action: Action,
    /// `NAME@VERSION`, a task type, a key, a commit or a task's id.
    pub subject: String,
    pub detail: Value,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AuditQuery {
    pub actor: Option<Name>,
    pub action: Option<Action>,
    /// A skill's name also finds its versions.
    pub subject: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<i64>,
}

/// The newest first.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditPage {
    pub entries: Vec<AuditEntry>,
    pub next: Option<i64>,
}
