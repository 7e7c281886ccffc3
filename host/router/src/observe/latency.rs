//! A small histogram of durations, with four buckets to each doubling.

use std::time::Duration;

/// The last one starts at about two hours.
const BUCKETS: usize = 128;

#[derive(Clone)]
pub(super) struct Latencies([u32; BUCKETS]);

impl Default for Latencies {
    fn default() -> Self {
        Self([0; BUCKETS])
    }
}

fn bucket(micros: u64) -> usize {
    let shift = micros.max(4).ilog2() - 2;
    (shift as usize * 4 + (micros >> shift) as usize).min(BUCKETS - 1)
}

fn middle(bucket: usize) -> u64 {
    let shift = (bucket / 4).saturating_sub(1);
    (((bucket - shift * 4) as u64) << shift) + (1 << shift) / 2
}

impl Latencies {
    pub fn add(&mut self, took: Duration) {
        self.0[bucket(took.as_micros() as u64)] += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = own.saturating_add(other);
        }
    }

    pub fn count(&self) -> u64 {
        self.0.iter().copied().map(u64::from).sum()
    }

    /// In microseconds. `None` when nothing was counted.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        let (rank, mut seen) = ((self.count() * percent).div_ceil(100).max(1), 0);
        let reaches_rank = |count: &u32| {
            seen += u64::from(*count);
            seen >= rank
        };
        self.0.iter().position(reaches_rank).map(middle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_duration_up_to_an_hour_is_read_back_within_an_eighth() {
        for micros in (0..5000).chain((5000..3_600_000_000).step_by(999_983)) {
            assert!(
                middle(bucket(micros)).abs_diff(micros) <= micros / 8,
                "{micros}"
            );
        }
    }

    #[test]
    fn percentiles_tell_the_slow_few_from_the_rest() {
        let mut latencies = Latencies::default();
        assert_eq!(latencies.percentile(50), None);
        (0..98).for_each(|_| latencies.add(Duration::from_micros(7)));
        (0..2).for_each(|_| latencies.add(Duration::from_micros(1152)));
        assert_eq!(latencies.percentile(50), Some(7));
        assert_eq!(latencies.percentile(99), Some(1152));
    }
}
