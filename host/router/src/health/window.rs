//! Counts of events over the last minute.

use std::time::{Duration, Instant};

const BUCKET_DURATION: Duration = Duration::from_secs(10);
const BUCKET_COUNT: usize = 6;

/// The start and the count of each bucket, the newest first.
#[derive(Default)]
pub(super) struct MinuteCounter([Option<(Instant, u32)>; BUCKET_COUNT]);

impl MinuteCounter {
    pub fn increment(&mut self, now: Instant) {
        match &mut self.0[0] {
            Some((start, count)) if now - *start < BUCKET_DURATION => *count += 1,
            _ => {
                self.0.rotate_right(1);
                self.0[0] = Some((now, 1));
            }
        }
    }

    pub fn get_count(&self, now: Instant) -> u32 {
        let buckets = self.0.iter().flatten();
        let recent =
            buckets.filter(|(start, _)| now - *start < BUCKET_DURATION * BUCKET_COUNT as u32);
        recent.map(|(_, count)| count).sum()
    }
}
