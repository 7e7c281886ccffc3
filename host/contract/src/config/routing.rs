//! How tasks are routed, retried, queued and escalated.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use http::Uri;
use ipnet::IpNet;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_with::DeserializeFromStr;

use crate::{LOCAL, Name, Origin, Strategy};

pub(super) const fn positive(value: u32) -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(value - 1)
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Routing {
    /// The longest chain of calls, the first among them. 5: deeper is most likely a loop.
    pub max_depth: NonZeroU32,
    /// Attempts after the first, where a request does not say. 2.
    pub max_retries: u32,
    /// Retries that one key may cause each second, with ten seconds' worth at once. 100: a dead
    /// provider is hidden from its callers, and an outage does not triple the load.
    pub retries_per_second: NonZeroU32,
    /// An agent above this is used only when no other will do. 70.
    pub demote_above_cpu_percent: f64,
    /// The same, for its share of successes in the last minute. 0.995.
    pub demote_below_success_rate: f64,
}

impl Default for Routing {
    fn default() -> Self {
        Self {
            max_depth: positive(5),
            max_retries: 2,
            retries_per_second: positive(100),
            demote_above_cpu_percent: 70.0,
            demote_below_success_rate: 0.995,
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Breakers {
    /// Failures in a row that cool a provider down. 2.
    pub cool_after: NonZeroU32,
    /// 10 s.
    pub cool_ms: u32,
    /// More failures than this in a window remove a provider, and send an alert. 5.
    pub remove_above: u16,
    /// 60 s.
    pub window_ms: u32,
    /// 5 minutes; then one call probes it.
    pub remove_ms: u32,
}

impl Default for Breakers {
    fn default() -> Self {
        Self {
            cool_after: positive(2),
            cool_ms: 10_000,
            remove_above: 5,
            window_ms: 60_000,
            remove_ms: 300_000,
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agents {
    /// Private ranges where endpoints, `metrics_url`s and callbacks may be. None.
    pub allowed_networks: Vec<IpNet>,
    /// How long an agent is kept after its `ttl` lapses. An hour: a restart keeps its majors.
    pub remove_after_ms: u64,
    /// How often each `metrics_url` is read. 10 s.
    pub scrape_ms: NonZeroU32,
    /// Agents and workers in all. 50,000.
    pub max_nodes: usize,
}

impl Default for Agents {
    fn default() -> Self {
        Self {
            allowed_networks: Vec::new(),
            remove_after_ms: 3_600_000,
            scrape_ms: positive(10_000),
            max_nodes: 50_000,
        }
    }
}

/// Stored tasks.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Queue {
    /// Tasks that have not ended; one key may have half. 100,000.
    pub max_tasks: u64,
    /// Their payloads, which are also held in memory; one key may have half. 1024.
    pub max_payload_mb: u32,
    /// Stored tasks running at once on one provider. 32: direct calls keep half of the pool.
    pub max_running: NonZeroU32,
    /// How long a task waits before it outranks new ones of the next priority up. 30 s.
    pub aging_ms: u32,
    /// How long an ended task, and its idempotency key, is kept. A week.
    pub retention_ms: u64,
}

impl Queue {
    /// Whether so many tasks and bytes leave no room for another task with `added` bytes.
    pub fn is_full(&self, (tasks, bytes): (u64, u64), added: u64) -> bool {
        tasks >= self.max_tasks || bytes + added > self.most_bytes()
    }

    /// Whether a key with so many tasks and bytes may add no more.
    pub fn is_half(&self, (tasks, bytes): (u64, u64)) -> bool {
        tasks >= self.max_tasks.div_ceil(2) || bytes > self.most_bytes() / 2
    }

    /// Tasks that ended before this are forgotten.
    pub fn kept_since(&self, now: Timestamp) -> Timestamp {
        now.checked_sub(Duration::from_millis(self.retention_ms))
            .unwrap_or(Timestamp::MIN)
    }

    fn most_bytes(&self) -> u64 {
        u64::from(self.max_payload_mb) * crate::limits::MB as u64
    }
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            max_tasks: 100_000,
            max_payload_mb: 1024,
            max_running: positive(32),
            aging_ms: 30_000,
            retention_ms: 604_800_000,
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    /// Gets a Slack-format message when a provider is removed. It is logged in any case.
    pub webhook: Option<Webhook>,
}

/// `[tasks.TYPE]`: these tiers, then a person, then the template.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ladder {
    pub order: Vec<Tier>,
    /// Where a request names none.
    pub strategy: Strategy,
    /// A skill that chooses among equal providers in the strategy's place.
    pub policy: Option<Name>,
    pub escalate: Option<Escalate>,
    pub degraded_response: Option<Value>,
    /// Declares that every provider of this type may run a task twice. False.
    pub idempotent: bool,
    /// Lets an older version of a skill run a task that its newest version has failed. False: the
    /// older one may have grants or faults that the newer one was released to remove.
    pub fall_back_to_older_versions: bool,
}

impl Default for Ladder {
    fn default() -> Self {
        Self {
            order: vec![Tier::Local(None), Tier::Agents],
            strategy: Strategy::default(),
            policy: None,
            escalate: None,
            degraded_response: None,
            idempotent: false,
            fall_back_to_older_versions: false,
        }
    }
}

#[derive(Debug, Clone, PartialEq, DeserializeFromStr)]
pub enum Tier {
    /// Components: as they are, or as a variant.
    Local(Option<Name>),
    Agents,
}

impl FromStr for Tier {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.strip_prefix("local:")) {
            (LOCAL, _) => Ok(Self::Local(None)),
            ("agents", _) => Ok(Self::Agents),
            (_, Some(variant)) => Ok(Self::Local(Some(variant.parse()?))),
            _ => Err(format!(
                "{text:?} is not a tier: use \"local\", \"agents\" or \"local:VARIANT\""
            )),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Escalate {
    pub webhook: Option<Webhook>,
    /// How long a person has. 10 minutes.
    #[serde(default = "default_wait_ms")]
    pub wait_ms: u32,
}

fn default_wait_ms() -> u32 {
    600_000
}

/// A webhook's path is its credential, so only its origin is ever shown.
#[derive(Clone, DeserializeFromStr)]
pub struct Webhook {
    pub uri: Uri,
    pub origin: Origin,
}

impl FromStr for Webhook {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let uri = text
            .parse()
            .map_err(|error| format!("the webhook is not a URL: {error}"))?;
        Ok(Self {
            origin: Origin::of(&uri)?,
            uri,
        })
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/…", self.origin)
    }
}
