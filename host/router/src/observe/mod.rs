//! What the console shows of the router's work.
//!
//! Each thread writes to a shard of its own, so a call meets no other at a lock, and once the
//! buffers are full it allocates nothing. Readers do the merging.

mod calls;
mod latency;
mod nested;
mod overview;
mod review;
mod series;
mod timeline;
mod usage;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use skillhost_contract::{Code, Name};

pub(crate) use nested::NestedLog;
pub(crate) use series::STEP;
pub(crate) use timeline::Choice;
pub(crate) use usage::UsageTally;

use series::{STEPS, Series};

const SHARDS: usize = 16;

pub(crate) struct Activity {
    started: Instant,
    shards: [Padded; SHARDS],
    /// The host's resident memory, by step.
    resident: Mutex<VecDeque<(u64, u64)>>,
}

/// So that two threads' locks never share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Padded(Mutex<Shard>);

#[derive(Default)]
struct Shard {
    /// By group.
    series: HashMap<Name, Series>,
    recent: calls::Recent,
}

pub(crate) fn resident_bytes() -> Option<u64> {
    memory_stats::memory_stats().map(|memory| memory.physical_mem as u64)
}

impl Default for Activity {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            shards: Default::default(),
            resident: Mutex::default(),
        }
    }
}

impl Activity {
    fn own_shard(&self) -> MutexGuard<'_, Shard> {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Ordering::Relaxed) % SHARDS);
        self.shards[SHARD.with(|shard| *shard)].0.lock()
    }

    fn each_shard(&self) -> impl Iterator<Item = MutexGuard<'_, Shard>> {
        self.shards.iter().map(|shard| shard.0.lock())
    }

    /// The number of the step that is under way.
    fn step(&self) -> u64 {
        self.started.elapsed().as_secs() / STEP.as_secs()
    }

    /// Counts a task that has ended.
    pub fn count(&self, group: &Name, task_type: &Name, code: Option<Code>, took: Duration) {
        let (step, mut shard) = (self.step(), self.own_shard());
        let failure = code.map(|code| (task_type, code));
        match shard.series.get_mut(group) {
            Some(series) => series.count(step, failure, took),
            None => {
                let series = shard.series.entry(group.clone()).or_default();
                series.count(step, failure, took);
            }
        }
    }

    /// Groups come and go with their keys.
    pub fn forget_quiet_groups(&self) {
        let step = self.step();
        for mut shard in self.each_shard() {
            shard.series.retain(|_, series| !series.is_over(step));
        }
    }

    pub fn sample_memory(&self) {
        let sample = resident_bytes().map(|bytes| (self.step(), bytes));
        let mut resident = self.resident.lock();
        resident.pop_back_if(|last| Some(last.0) == sample.map(|(step, _)| step));
        resident.extend(sample);
        if resident.len() > STEPS {
            resident.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_forgotten_once_nothing_of_it_is_shown() {
        let (mut activity, name) = (Activity::default(), Name::fixed("a"));
        activity.count(&name, &name, None, Duration::ZERO);
        for (steps_later, groups) in [(STEPS / 2, 1), (STEPS / 2 + 1, 0)] {
            activity.started -= STEP * steps_later as u32;
            activity.forget_quiet_groups();
            assert_eq!(activity.own_shard().series.len(), groups);
        }
    }
}
