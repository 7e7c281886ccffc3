//! What the API says about registered skills.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gate::GateReport;
use crate::grant::GrantLine;
use crate::{Constraints, Digest, Manifest, Name, Status, Version, VersionRange};

/// One version, as a list shows it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SkillSummary {
    pub name: Name,
    pub version: Version,
    pub task_type: Name,
    pub status: Status,
    pub description: String,
    pub owner: Option<String>,
    pub tags: Vec<String>,
    pub runtime_constraints: Constraints,
    pub variants: BTreeMap<Name, Constraints>,
    /// The component's hash; none for a contract that agents provide.
    pub component: Option<Digest>,
    pub registered_by: Name,
    pub registered_at: Timestamp,
    /// The Git commit that last changed it.
    pub commit: Option<String>,
    /// Its author's reason for answering otherwise than the version before.
    pub accepted_behavior_change: Option<String>,
    pub pruned: bool,
}

/// One version in full.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SkillDetail {
    #[serde(flatten)]
    pub summary: SkillSummary,
    pub contract: crate::manifest::Contract,
    pub manifest: Manifest,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SkillPage {
    pub skills: Vec<SkillSummary>,
    /// The `cursor` of the next page.
    pub next: Option<String>,
}

/// The filters of a list. All that are given must hold.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SkillQuery {
    pub name: Option<Name>,
    pub tag: Vec<String>,
    /// Each is `KEY:VALUE`.
    pub constraint: Vec<String>,
    pub owner: Option<String>,
    pub status: Option<Status>,
    pub version: Option<VersionRange>,
    pub min_version: Option<Version>,
    pub q: Option<String>,
    pub limit: Option<usize>,
    pub cursor: Option<String>,
}

/// The answer to a registration.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Registration {
    #[serde(flatten)]
    pub skill: SkillSummary,
    /// False when this version was there already.
    pub created: bool,
    /// True when it was there, and something that may change did.
    pub updated: bool,
    pub examples_passed: usize,
    /// For a new version.
    pub gate: Option<GateReport>,
    /// What the manifest asks for and the operator has not given.
    pub not_granted: Vec<GrantLine>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusChange {
    pub status: Status,
    /// Names of existing keys. Left as it is when absent.
    #[serde(default)]
    pub allowed_agents: Option<Vec<Name>>,
    /// The `revision` of the skill's review. The request fails with `conflict` if it has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected_revision: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DefaultMajor {
    pub major: u32,
}
