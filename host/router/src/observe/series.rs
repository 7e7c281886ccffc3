//! One group's tasks over the last five minutes, step by step.

use std::collections::VecDeque;
use std::time::Duration;

use skillhost_contract::overview::Traffic;
use skillhost_contract::{Code, Name};

use super::latency::Latencies;

pub(crate) const STEP: Duration = Duration::from_secs(2);
pub(super) const STEPS: usize = 150;

/// In one step. Callers make up task types, and further kinds count only as errors.
const MOST_KINDS_OF_FAILURE: usize = 32;

#[derive(Default, Clone)]
pub(super) struct Tally {
    latencies: Latencies,
    errors: u64,
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        self.latencies.merge(&other.latencies);
        self.errors += other.errors;
    }

    pub fn traffic(&self) -> Traffic {
        Traffic {
            calls: self.latencies.count(),
            errors: self.errors,
            p50_us: self.latencies.percentile(50),
            p99_us: self.latencies.percentile(99),
        }
    }
}

#[derive(Default)]
pub(super) struct Bucket {
    pub step: u64,
    pub tally: Tally,
    pub failures: Vec<(Name, Code, u64)>,
}

/// The steps in which anything ended, the newest last.
#[derive(Default)]
pub(super) struct Series(VecDeque<Bucket>);

impl Series {
    pub fn count(&mut self, step: u64, failure: Option<(&Name, Code)>, took: Duration) {
        if self.0.back().is_none_or(|last| last.step < step) {
            if self.0.len() == STEPS {
                self.0.pop_front();
            }
            self.0.push_back(Bucket {
                step,
                ..Bucket::default()
            });
        }
        let Some(Bucket {
            tally, failures, ..
        }) = self.0.back_mut()
        else {
            return;
        };
        tally.latencies.add(took);
        let Some((task_type, code)) = failure else {
            return;
        };
        tally.errors += 1;
        match failures
            .iter()
            .position(|known| (&known.0, known.1) == (task_type, code))
        {
            Some(index) => failures[index].2 += 1,
            None if failures.len() < MOST_KINDS_OF_FAILURE => {
                failures.push((task_type.clone(), code, 1))
            }
            None => {}
        }
    }

    /// Whether all of it is too old to be shown at this step.
    pub fn is_over(&self, step: u64) -> bool {
        self.0
            .back()
            .is_none_or(|last| last.step + STEPS as u64 <= step)
    }

    pub fn buckets(&self) -> impl Iterator<Item = &Bucket> {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_time_nor_made_up_task_types_grow_a_series() {
        let mut series = Series::default();
        for (step, kind) in (0..200).flat_map(|step| (0..50).map(move |kind| (step, kind))) {
            let name = format!("made_up_{kind}").parse().unwrap();
            series.count(step, Some((&name, Code::NoProvider)), Duration::ZERO);
        }
        assert!(series.buckets().map(|bucket| bucket.step).eq(50..200));
        for bucket in series.buckets() {
            assert_eq!(
                (bucket.tally.errors, bucket.failures.len()),
                (50, MOST_KINDS_OF_FAILURE)
            );
        }
    }
}
