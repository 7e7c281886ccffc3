//! Prometheus metrics. No caller can make the number of series grow without bound.

use std::hash::Hash;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use prometheus_client::encoding::{EncodeLabelSet, EncodeLabelValue, LabelValueEncoder};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use skillhost_contract::{Code, Key, Name, Result, Role, TaskStatus};

use crate::Router;
use crate::matching::Provider;
use crate::observe::resident_bytes;

/// Task types, skills and keys past this many at a time share the label `other`.
const MOST_NAMES: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Label(Option<Name>);

impl EncodeLabelValue for Label {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> std::fmt::Result {
        self.0.as_deref().unwrap_or("other").encode(encoder)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct TaskLabels {
    task_type: Label,
    outcome: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
struct AttemptLabels {
    task_type: Label,
    kind: &'static str,
    provider: Label,
    outcome: &'static str,
}

pub(crate) struct Metrics {
    names: papaya::HashSet<Name, foldhash::fast::RandomState>,
    /// Those of the names that nothing has any more, and since when.
    departed: Mutex<HashMap<Name, Instant>>,
    tasks: Series<TaskLabels, Histogram>,
    attempts: Series<AttemptLabels, Counter>,
}

/// A family that can drop some of its series, which a [`Family`] has no way to list.
struct Series<L, M> {
    family: Family<L, M, fn() -> M>,
    labels: Mutex<HashSet<L>>,
}

impl<L: Clone + Eq + Hash, M> Series<L, M> {
    fn new(make: fn() -> M) -> Self {
        Self {
            family: Family::new_with_constructor(make),
            labels: Mutex::default(),
        }
    }

    fn update(&self, labels: L, change: impl FnOnce(&M)) {
        if let Some(metric) = self.family.get(&labels) {
            return change(&metric);
        }
        let mut known = self.labels.lock();
        change(&self.family.get_or_create(&labels));
        known.insert(labels);
    }

    fn keep(&self, wanted: impl Fn(&L) -> bool) {
        for labels in self.labels.lock().extract_if(|labels| !wanted(labels)) {
            self.family.remove(&labels);
        }
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            names: papaya::HashSet::default(),
            departed: Mutex::default(),
            // From 50 µs to 52 s.
            tasks: Series::new(|| Histogram::new(exponential_buckets(0.000_05, 4.0, 11))),
            attempts: Series::new(Counter::default),
        }
    }
}

impl Metrics {
    fn label(&self, name: &Name, is_real: impl FnOnce() -> bool) -> Label {
        let names = self.names.pin();
        let known = names.contains(name)
            || (names.len() < MOST_NAMES
                && is_real()
                && (names.insert(name.clone()) || names.contains(name)));
        Label(known.then(|| name.clone()))
    }

    /// Drops the series of names that have not existed for `grace`, in which their last values
    /// are scraped. That makes room for new names.
    pub fn forget(&self, exists: impl Fn(&Name) -> bool, grace: Duration, now: Instant) {
        let (names, mut departed) = (self.names.pin(), self.departed.lock());
        departed.retain(|name, _| !exists(name));
        for name in names.iter().filter(|name| !exists(name)) {
            departed.entry(name.clone()).or_insert(now);
        }
        for (name, _) in departed.extract_if(|_, since| now - *since >= grace) {
            names.remove(&name);
        }
        let stays = |label: &Label| label.0.as_ref().is_none_or(|name| names.contains(name));
        self.tasks.keep(|labels| stays(&labels.task_type));
        self.attempts
            .keep(|labels| stays(&labels.task_type) && stays(&labels.provider));
    }
}

impl Router {
    pub(crate) fn count_task(
        &self,
        group: &Name,
        task_type: &Name,
        status: TaskStatus,
        error: Option<Code>,
        took: Duration,
    ) {
        self.activity.count(group, task_type, error, took);
        let outcome = error.map_or(status.into(), Code::into);
        let is_real = || {
            self.registry.catalog().task_type(task_type).is_some()
                || self.agents.offers(group, task_type).is_some()
        };
        let labels = TaskLabels {
            task_type: self.metrics.label(task_type, is_real),
            outcome,
        };
        self.metrics
            .tasks
            .update(labels, |times| times.observe(took.as_secs_f64()));
    }

    pub(crate) fn count_attempt(
        &self,
        task_type: &Name,
        provider: &Provider,
        outcome: &'static str,
    ) {
        let (kind, name) = match provider {
            Provider::Local { skill, .. } => ("local", skill.name()),
            // Node ids come and go, and the keys behind them stay.
            Provider::Remote { agent, .. } => (
                if agent.is_worker() { "worker" } else { "agent" },
                &agent.key,
            ),
        };
        let label = |name| self.metrics.label(name, || true);
        self.metrics.attempts.update(
            AttemptLabels {
                task_type: label(task_type),
                kind,
                provider: label(name),
                outcome,
            },
            |count| _ = count.inc(),
        );
    }

    /// Prometheus's text format.
    pub fn metrics(&self, caller: &Key) -> Result<String> {
        caller.require(Role::Operator, "read the metrics")?;
        let (sandbox, mut page) = (self.registry.sandbox(), Registry::with_prefix("skillhost"));
        page.register(
            "task_duration_seconds",
            "Tasks that ended, and how long they took",
            self.metrics.tasks.family.clone(),
        );
        page.register(
            "attempts",
            "Attempts, by the skill or the agent's key that made them",
            self.metrics.attempts.family.clone(),
        );
        page.register(
            "compilations",
            "Components compiled since the host started",
            ConstCounter::new(sandbox.compilations()),
        );
        let load = sandbox.load();
        for (name, help, value) in [
            ("calls_running", "Calls in the sandbox", load.running),
            ("calls_waiting", "Calls waiting for a slot", load.waiting),
            (
                "memory_reserved_bytes",
                "Memory reserved by running calls",
                load.reserved_memory_mb << 20,
            ),
            (
                "tasks_queued",
                "Stored tasks that have not settled",
                self.stored.len(),
            ),
            (
                "tasks_escalated",
                "Stored tasks that wait for a person",
                self.backlog(|_| true).escalated as usize,
            ),
            (
                "resident_memory_bytes",
                "Memory that the host holds",
                resident_bytes().unwrap_or(0) as usize,
            ),
            ("agents", "Registered agents and workers", self.agents.len()),
            (
                "skill_versions",
                "Registered skill versions",
                self.registry.catalog().skills().count(),
            ),
        ] {
            page.register(name, help, ConstGauge::new(value as i64));
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &page).ok();
        Ok(as_prometheus_text(&text))
    }
}

/// OpenMetrics describes a counter without its `_total`, which older readers and `promtool` take
/// for a metric that has no description.
fn as_prometheus_text(open_metrics: &str) -> String {
    let counters = open_metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"));
    counters.fold(open_metrics.replace("# EOF\n", ""), |text, name| {
        text.replace(&format!(" {name} "), &format!(" {name}_total "))
    })
}
