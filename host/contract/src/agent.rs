//! What remote agents and workers send, and what they are sent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;
use url::Url;
use uuid::Uuid;

use crate::{Code, Constraints, Error, Json, Name, TaskId, Version};

/// Carries the depth of a chain of calls through remote agents.
pub const CHAIN_HEADER: &str = "skillhost-chain";

pub fn no_such_node(node_id: &str) -> Error {
    Code::NotFound.because(format!("there is no node {node_id}: register it again"))
}

pub fn anothers_node(node_id: &str) -> Error {
    Code::Forbidden.because(format!("the node {node_id} belongs to another key"))
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentRegistration {
    pub node_id: Name,
    /// The node id when absent.
    pub name: Option<String>,
    /// Absent for a worker, which pulls its tasks.
    pub endpoint: Option<Url>,
    pub protocol: Option<Protocol>,
    pub capabilities: Vec<Capability>,
    /// The key's own; only an admin may name another.
    pub group: Option<Name>,
    /// Seconds without a heartbeat before it counts as unhealthy. 30 when absent.
    pub ttl: Option<f64>,
    #[serde(default)]
    pub idempotent: bool,
    pub metrics_url: Option<Url>,
    #[serde(default)]
    pub metadata: Map<String, Value>,
}

impl AgentRegistration {
    /// A worker, with every default.
    pub fn new(node_id: Name, capabilities: Vec<Capability>) -> Self {
        Self {
            node_id,
            capabilities,
            name: None,
            endpoint: None,
            protocol: None,
            group: None,
            ttl: None,
            idempotent: false,
            metrics_url: None,
            metadata: Map::new(),
        }
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.node_id)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    /// The host posts tasks to the endpoint.
    Http,
    /// The node asks for leases.
    Pull,
}

/// Read from a task type's name, or from a map.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
#[schemars(rename = "Capability", transform = or_a_name)]
pub struct Capability {
    pub task_type: Name,
    /// When absent, it serves the major that was the default when the agent first registered.
    pub version: Option<Version>,
    pub constraints: Option<Constraints>,
    /// Whether tasks of this type may be run twice, even if the node as a whole is not `idempotent`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub idempotent: bool,
}

fn or_a_name(schema: &mut schemars::Schema) {
    let name = schema.pointer("/properties/task_type").cloned();
    *schema = schemars::json_schema!({"anyOf": [name, schema]});
}

impl From<Name> for Capability {
    fn from(task_type: Name) -> Self {
        Self {
            task_type,
            version: None,
            constraints: None,
            idempotent: false,
        }
    }
}

impl Serialize for Capability {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self {
                task_type,
                version: None,
                constraints: None,
                idempotent: false,
            } => task_type.serialize(serializer),
            _ => Self::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Capability {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // An untagged enum would hide which field is wrong.
        match Value::deserialize(deserializer)? {
            Value::String(name) => name
                .parse::<Name>()
                .map(Self::from)
                .map_err(serde::de::Error::custom),
            map => Self::deserialize(map).map_err(serde::de::Error::custom),
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentRegistered {
    pub node_id: Name,
    pub group: Name,
    pub ttl: f64,
    /// Advice on capabilities that look like mistakes.
    pub hints: Vec<String>,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AgentStatus {
    #[default]
    Healthy,
    /// Finishes what it has, and gets nothing new.
    Draining,
    Unhealthy,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Heartbeat {
    pub status: AgentStatus,
    /// 0 to 100.
    pub cpu_percent: Option<f64>,
    /// 0 to 1.
    pub success_rate: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentView {
    pub node_id: Name,
    pub name: String,
    pub group: Name,
    pub key: Name,
    /// Shown to its own key and to operators only, as are `metadata`.
    pub endpoint: Option<Url>,
    pub metadata: Map<String, Value>,
    pub protocol: Protocol,
    pub capabilities: Vec<Capability>,
    pub idempotent: bool,
    pub status: AgentStatus,
    pub ttl: f64,
    /// True while an operator keeps new tasks from it.
    #[serde(default)]
    pub drained: bool,
    pub heartbeat_age_ms: u64,
    pub in_flight: u32,
    pub cpu_percent: Option<f64>,
    pub success_rate: Option<f64>,
    /// `closed`, `cooling` or `removed`.
    pub breaker: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AgentList {
    pub agents: Vec<AgentView>,
}

/// What an agent is posted, and what a worker's lease holds.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    pub task_id: TaskId,
    pub task_type: Name,
    pub version: Option<Version>,
    pub payload: Json,
    pub fallback: bool,
    pub timeout_ms: u64,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LeaseRequest {
    pub node_id: Name,
    /// All that the node has registered, when empty.
    #[serde(default)]
    pub capabilities: Vec<Capability>,
    /// 30 s when absent.
    pub wait_ms: Option<u64>,
    /// 30 s when absent.
    pub lease_ms: Option<u64>,
    /// As the node has registered, when absent.
    pub idempotent: Option<bool>,
}

impl LeaseRequest {
    /// With every default.
    pub fn new(node_id: Name, capabilities: Vec<Capability>) -> Self {
        Self {
            node_id,
            capabilities,
            wait_ms: None,
            lease_ms: None,
            idempotent: None,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Lease {
    pub lease_id: Uuid,
    pub lease_ms: u64,
    pub task: Assignment,
    /// To send back as `Skillhost-Chain` on calls made while serving the task.
    pub chain: String,
    /// Empty if the task is not part of a trace.
    pub traceparent: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracestate: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LeaseExtension {
    /// The lease's first length when absent.
    pub lease_ms: Option<u64>,
}

/// A worker's result, or a person's.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub result: Json,
}

/// A worker's failure, or the body of an agent's. Only `invalid_input` blames the caller.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReportedFailure {
    pub code: String,
    #[serde(deserialize_with = "deserialize_lossy_text")]
    #[schemars(with = "Option<String>")]
    pub message: Option<String>,
    /// Where an agent passes on a problem document.
    #[serde(
        skip_serializing_if = "Option::is_none",
        deserialize_with = "deserialize_lossy_text"
    )]
    #[schemars(with = "Option<String>")]
    pub detail: Option<String>,
    /// True if the attempt had no side effect, so that the task may be attempted again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retryable: bool,
}

/// Reads any JSON value as text, so that a malformed message does not hide the `code` beside it.
/// A lone surrogate becomes replacement characters, and a value that is not a string stays JSON.
fn deserialize_lossy_text<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    #[serde_with::serde_as]
    #[derive(Deserialize)]
    struct RawString(#[serde_as(as = "serde_with::Bytes")] Vec<u8>);

    let decode = |json: Json| match serde_json::from_str(json.get()) {
        Ok(RawString(bytes)) if json.get().starts_with('"') => {
            String::from_utf8_lossy(&bytes).into_owned()
        }
        _ => json.get().to_owned(),
    };
    Ok(Option::<Json>::deserialize(deserializer)?.map(decode))
}
