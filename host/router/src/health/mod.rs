//! What the host has seen of each provider: its load, its failures and its breakers.

mod breaker;
mod window;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use skillhost_contract::config::Breakers;
use skillhost_contract::{Name, Usage, Version};

pub(crate) use breaker::Standing;

use breaker::Breaker;
use window::MinuteCounter;

use crate::observe::UsageTally;

/// How long stored tasks stay in line after the host had no room for one, unless another ends.
const FULL_FOR: Duration = Duration::from_millis(250);

/// Whom a failed attempt counts against.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blame {
    Nobody,
    /// It could not be reached, which is the same for every caller.
    Provider,
    /// So that one caller's bad payloads cannot take a provider from the others.
    ProviderAndCaller,
}

#[derive(Default)]
pub(crate) struct Health {
    in_flight: AtomicU32,
    /// Those of stored tasks, counted apart so that direct calls cannot starve them.
    stored_in_flight: AtomicU32,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    connection: Failures,
    callers: HashMap<Name, Failures>,
    usage: UsageTally,
    full_until: Option<Instant>,
    successes: MinuteCounter,
    /// Those of `connection` and of all `callers`.
    all_failures: MinuteCounter,
}

/// The failures that count for every caller, or for one.
#[derive(Default)]
struct Failures {
    breaker: Breaker,
    recent: MinuteCounter,
}

impl Record {
    /// Returns the share of successes, or `None` if nothing was attempted.
    fn compute_success_rate(&self, failure_count: u32, now: Instant) -> Option<f64> {
        let success_count = f64::from(self.successes.get_count(now));
        let attempt_count = success_count + f64::from(failure_count);
        (attempt_count > 0.0).then(|| success_count / attempt_count)
    }
}

/// One running attempt, until dropped.
pub(crate) struct InFlight {
    health: Arc<Health>,
    started: Instant,
    stored: bool,
    /// What a component used, once it has run.
    pub usage: Option<Usage>,
    pub had_no_room: bool,
}

impl Health {
    pub fn in_flight(&self) -> u32 {
        self.in_flight.load(Ordering::Relaxed)
    }

    /// Whether it can take another stored task, of which it runs `most` at once.
    pub fn has_room(&self, most: u32, now: Instant) -> bool {
        self.stored_in_flight.load(Ordering::Relaxed) < most
            && self
                .record
                .lock()
                .full_until
                .is_none_or(|until| until <= now)
    }

    /// Drops the breakers of every other caller.
    pub fn keep_callers(&self, exists: impl Fn(&Name) -> bool) {
        self.record.lock().callers.retain(|name, _| exists(name));
    }

    pub fn standing(&self, caller: &Name, now: Instant) -> Standing {
        let record = self.record.lock();
        let own = record
            .callers
            .get(caller)
            .map_or(Standing::Closed, |own| own.breaker.standing(now));
        own.max(record.connection.breaker.standing(now))
    }

    /// For whichever caller it stands worst with.
    pub fn worst_standing(&self, now: Instant) -> Standing {
        let record = self.record.lock();
        let standings = record.callers.values().map(|own| own.breaker.standing(now));
        standings.fold(record.connection.breaker.standing(now), Standing::max)
    }

    pub fn usage(&self) -> UsageTally {
        self.record.lock().usage
    }

    /// Over the last minute, if anything was attempted.
    pub fn success_rate(&self, now: Instant) -> Option<f64> {
        let record = self.record.lock();
        record.compute_success_rate(record.all_failures.get_count(now), now)
    }

    /// Returns the success rate of the last minute without the failures that count for other callers.
    pub fn get_success_rate_for(&self, caller: &Name, now: Instant) -> Option<f64> {
        let record = self.record.lock();
        let counted = record
            .callers
            .get(caller)
            .into_iter()
            .chain([&record.connection]);
        record.compute_success_rate(
            counted.map(|failures| failures.recent.get_count(now)).sum(),
            now,
        )
    }

    pub fn begin(self: Arc<Self>, caller: &Name, rules: &Breakers, now: Instant) -> InFlight {
        self.in_flight.fetch_add(1, Ordering::Relaxed);
        let mut record = self.record.lock();
        record.connection.breaker.begin(rules, now);
        if let Some(own) = record.callers.get_mut(caller) {
            own.breaker.begin(rules, now);
        }
        drop(record);
        InFlight {
            health: self,
            started: now,
            stored: false,
            usage: None,
            had_no_room: false,
        }
    }
}

impl InFlight {
    /// Counts it against `queue.max_running`.
    pub fn count_as_stored(&mut self) {
        self.stored = true;
        self.health.stored_in_flight.fetch_add(1, Ordering::Relaxed);
    }

    /// Records the attempt's outcome; a `failure` of `None` is a success. If that has just removed
    /// the provider, returns for whom.
    pub fn end(
        self,
        failure: Option<Blame>,
        caller: &Name,
        rules: &Breakers,
        now: Instant,
    ) -> Option<Blame> {
        let record = &mut *self.health.record.lock();
        if let Some(usage) = self.usage {
            record.usage.add(usage);
        }
        if self.stored {
            record.full_until = self.had_no_room.then(|| now + FULL_FOR);
        }
        let blame = match failure {
            Some(Blame::Nobody) => return None,
            // The caller's previous payload may have crashed the provider.
            Some(Blame::Provider)
                if record
                    .callers
                    .get(caller)
                    .is_some_and(|own| own.recent.get_count(now) > 0) =>
            {
                Blame::ProviderAndCaller
            }
            Some(blame) => blame,
            None => {
                record.successes.increment(now);
                record.connection.breaker.succeed(self.started);
                record
                    .callers
                    .get_mut(caller)?
                    .breaker
                    .succeed(self.started);
                return None;
            }
        };
        if failure == Some(Blame::ProviderAndCaller) {
            record.connection.breaker.succeed(self.started);
        }
        let failures = match blame {
            Blame::Provider => &mut record.connection,
            _ => record.callers.entry(caller.clone()).or_default(),
        };
        failures.recent.increment(now);
        record.all_failures.increment(now);
        failures.breaker.fail(rules, now).map(|_| blame)
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.health.in_flight.fetch_sub(1, Ordering::Relaxed);
        if self.stored {
            self.health.stored_in_flight.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// The health of local providers. It outlives the catalog's snapshots.
#[derive(Default)]
pub(crate) struct LocalHealth(
    papaya::HashMap<(Name, Version, Option<Name>), Arc<Health>, foldhash::fast::RandomState>,
);

impl LocalHealth {
    pub fn of(&self, skill: &Name, version: Version, variant: Option<&Name>) -> Arc<Health> {
        self.0
            .pin()
            .get_or_insert_with((skill.clone(), version, variant.cloned()), Arc::default)
            .clone()
    }

    pub fn all(&self) -> Vec<Arc<Health>> {
        self.0.pin().values().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_connection_failures_count_against_other_callers() {
        let (rules, now) = (Breakers::default(), Instant::now());
        let [careless, careful] = ["careless", "careful"].map(Name::fixed);
        for (blame, others) in [
            (Blame::ProviderAndCaller, Standing::Closed),
            (Blame::Provider, Standing::Cooling),
        ] {
            let health = Arc::new(Health::default());
            for _ in 0..2 {
                health.clone().begin(&careless, &rules, now).end(
                    Some(blame),
                    &careless,
                    &rules,
                    now,
                );
            }
            assert_eq!(
                (
                    health.standing(&careless, now),
                    health.standing(&careful, now)
                ),
                (Standing::Cooling, others)
            );
            assert_eq!(
                (health.in_flight(), health.success_rate(now)),
                (0, Some(0.0))
            );
            assert_eq!(health.success_rate(now + Duration::from_secs(60)), None);
        }
    }
}
