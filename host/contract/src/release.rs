//! Changes to many versions at once: a sync, a rollback and a prune.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Json, Registration, Version};

/// The `index` part of a sync. Its components travel beside it, each once.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncIndex {
    #[serde(default)]
    pub commit: Option<String>,
    #[serde(default)]
    pub dry_run: bool,
    pub skills: Vec<SyncEntry>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncEntry {
    /// Where the manifest is in its repository, for messages.
    pub path: String,
    pub manifest: Json,
    #[serde(default)]
    pub component: Option<Digest>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SyncReport {
    pub commit: Option<String>,
    pub dry_run: bool,
    pub skills: Vec<Registration>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rollback {
    /// The version before the one that callers get now, when absent.
    pub to: Option<Version>,
    /// The `revision` of the skill's review. The request fails with `conflict` if it has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_revision: Option<i64>,
}

/// A request to change the default major.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Promotion {
    pub major: u32,
    /// The `revision` of the skill's review. The request fails with `conflict` if it has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected_revision: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RolledBack {
    /// What callers who name no version get now.
    pub version: Version,
    pub disabled: Vec<Version>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Prune {
    pub dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pruned {
    pub dry_run: bool,
    /// Each is `NAME@VERSION`.
    pub versions: Vec<String>,
    /// Components that no other version uses.
    pub components_freed: usize,
}
