//! One registered node.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderValue, Uri};
use parking_lot::Mutex;
use skillhost_contract::agent::{AgentStatus, AgentView, Capability, Heartbeat, Protocol};
use skillhost_contract::{Key, Name, Role};
use skillhost_registry::Catalog;
use skillhost_store::AgentRecord;

use super::leases::WaitingPoll;
use crate::health::{Health, Standing};

const DEFAULT_TTL_SECONDS: f64 = 30.0;

/// A figure older than this says nothing about the last minute.
const REPORT_LIFE: Duration = Duration::from_secs(60);

pub(crate) struct Agent {
    record: AgentRecord,
    pub endpoint: Option<Uri>,
    pub ttl: Duration,
    /// Shared with the registration that this one replaced, whose attempts may still be running.
    pub(super) pulse: Arc<Mutex<Pulse>>,
    pub health: Arc<Health>,
    /// With the time to make a new one.
    pub(super) credential: Mutex<Option<(HeaderValue, Instant)>>,
}

pub(super) struct Pulse {
    pub seen: Instant,
    pub status: AgentStatus,
    pub cpu_percent: Option<(f64, Instant)>,
    pub success_rate: Option<(f64, Instant)>,
    /// The last reading of `process_cpu_seconds_total`.
    pub cpu_seconds: Option<(f64, Instant)>,
    pub polls: VecDeque<WaitingPoll>,
    /// The last `seen` that the cluster's other hosts know of.
    pub shared: Option<Instant>,
    pub heard_elsewhere: bool,
}

/// What matching needs to know, read at one moment.
pub(crate) struct Vitals {
    pub status: AgentStatus,
    pub silent_for: Duration,
    pub cpu_percent: Option<f64>,
    /// What the node says of itself.
    pub reported_success_rate: Option<f64>,
}

impl Deref for Agent {
    type Target = AgentRecord;

    fn deref(&self) -> &AgentRecord {
        &self.record
    }
}

impl Agent {
    pub fn new(record: AgentRecord, earlier: Option<&Self>, now: Instant) -> Self {
        let fresh = || Pulse {
            seen: now,
            status: AgentStatus::Healthy,
            cpu_percent: None,
            success_rate: None,
            cpu_seconds: None,
            polls: VecDeque::new(),
            shared: None,
            heard_elsewhere: false,
        };
        let agent = Self {
            endpoint: record
                .registration
                .endpoint
                .as_ref()
                .and_then(|url| url.as_str().parse().ok()),
            ttl: Duration::try_from_secs_f64(
                record.registration.ttl.unwrap_or(DEFAULT_TTL_SECONDS),
            )
            .unwrap_or_default(),
            pulse: earlier.map_or_else(
                || Mutex::new(fresh()).into(),
                |earlier| earlier.pulse.clone(),
            ),
            // An agent that registers again has restarted, and its old failures are behind it.
            health: Arc::default(),
            credential: Mutex::default(),
            record,
        };
        agent.beat(Heartbeat::default(), now);
        agent
    }

    /// The same node, with its pulse and its health.
    pub(super) fn with_drain(&self, drained: bool) -> Self {
        Self {
            record: AgentRecord {
                drained,
                ..self.record.clone()
            },
            endpoint: self.endpoint.clone(),
            ttl: self.ttl,
            pulse: self.pulse.clone(),
            health: self.health.clone(),
            credential: Mutex::default(),
        }
    }

    pub fn node_id(&self) -> &Name {
        &self.registration.node_id
    }

    /// Its group and node id.
    pub fn id(&self) -> (Name, Name) {
        (self.group.clone(), self.node_id().clone())
    }

    pub fn is_worker(&self) -> bool {
        self.registration.endpoint.is_none()
    }

    pub fn task_types(&self) -> impl Iterator<Item = &Name> {
        self.registration
            .capabilities
            .iter()
            .map(|capability| &capability.task_type)
    }

    /// True if this brought it back into use.
    pub fn beat(&self, heartbeat: Heartbeat, now: Instant) -> bool {
        let mut pulse = self.pulse.lock();
        let was_out = pulse.status != AgentStatus::Healthy || now - pulse.seen > self.ttl;
        pulse.seen = now;
        pulse.status = heartbeat.status;
        pulse.cpu_percent = heartbeat
            .cpu_percent
            .map(|value| (value, now))
            .or(pulse.cpu_percent);
        pulse.success_rate = heartbeat
            .success_rate
            .map(|value| (value, now))
            .or(pulse.success_rate);
        was_out
    }

    /// When its `ttl` lapses, unless a heartbeat comes first.
    pub fn lapses_at(&self) -> Instant {
        self.pulse.lock().seen + self.ttl
    }

    pub fn vitals(&self, now: Instant) -> Vitals {
        let pulse = self.pulse.lock();
        let fresh = |report: Option<(f64, Instant)>| {
            report
                .filter(|(_, at)| now - *at < REPORT_LIFE)
                .map(|(value, _)| value)
        };
        // A worker that is waiting for a task, or holds a lease, is plainly alive.
        let at_work = self.is_worker() && (!pulse.polls.is_empty() || self.health.in_flight() > 0);
        let silent_for = if at_work {
            Duration::ZERO
        } else {
            now - pulse.seen
        };
        Vitals {
            status: if silent_for > self.ttl {
                AgentStatus::Unhealthy
            } else if self.drained && pulse.status == AgentStatus::Healthy {
                AgentStatus::Draining
            } else {
                pulse.status
            },
            silent_for,
            cpu_percent: fresh(pulse.cpu_percent),
            reported_success_rate: fresh(pulse.success_rate),
        }
    }

    fn is_managed_by(&self, key: &Key) -> bool {
        key.id == self.key_id || key.acts_as(Role::Operator)
    }

    /// Returns the capabilities that `viewer` may see: those that it may call, or all of its own.
    pub fn list_visible_capabilities<'a>(
        &'a self,
        viewer: &'a Key,
        catalog: &'a Catalog,
    ) -> impl Iterator<Item = &'a Capability> {
        self.registration.capabilities.iter().filter(|capability| {
            self.is_managed_by(viewer) || catalog.is_callable_by(viewer, &capability.task_type)
        })
    }

    pub fn is_visible_to(&self, viewer: &Key, catalog: &Catalog) -> bool {
        viewer.sees_group(&self.group)
            && self
                .list_visible_capabilities(viewer, catalog)
                .next()
                .is_some()
    }

    pub fn view(&self, viewer: &Key, catalog: &Catalog, now: Instant) -> AgentView {
        let (registration, vitals) = (&self.registration, self.vitals(now));
        let trusted = self.is_managed_by(viewer);
        let standing = match viewer.acts_as(Role::Operator) {
            true => self.health.worst_standing(now),
            false => self.health.standing(&viewer.name, now),
        };
        AgentView {
            node_id: registration.node_id.clone(),
            name: registration.name().to_owned(),
            group: self.group.clone(),
            key: self.key.clone(),
            endpoint: registration.endpoint.clone().filter(|_| trusted),
            metadata: if trusted {
                registration.metadata.clone()
            } else {
                Default::default()
            },
            protocol: if self.is_worker() {
                Protocol::Pull
            } else {
                Protocol::Http
            },
            capabilities: self
                .list_visible_capabilities(viewer, catalog)
                .cloned()
                .collect(),
            idempotent: registration.idempotent,
            status: vitals.status,
            drained: self.drained,
            ttl: self.ttl.as_secs_f64(),
            heartbeat_age_ms: vitals.silent_for.as_millis() as u64,
            in_flight: self.health.in_flight(),
            cpu_percent: vitals.cpu_percent,
            success_rate: self
                .health
                .success_rate(now)
                .into_iter()
                .chain(vitals.reported_success_rate)
                .reduce(f64::min),
            breaker: match standing {
                Standing::Closed => "closed",
                Standing::Cooling => "cooling",
                Standing::Removed => "removed",
            }
            .into(),
        }
    }
}
