//! `[audit]`: retention of the audit log.

use std::num::NonZeroU64;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

const DEFAULT_RETENTION_MS: NonZeroU64 = NonZeroU64::new(365 * 24 * 3_600_000).unwrap();

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    /// How long an entry is kept. 365 days: enough for an annual review.
    pub retention_ms: NonZeroU64,
}

impl Audit {
    /// Returns the time before which entries have expired at `now`.
    pub fn get_cutoff(&self, now: Timestamp) -> Timestamp {
        now.checked_sub(Duration::from_millis(self.retention_ms.get()))
            .unwrap_or(Timestamp::MIN)
    }
}

impl Default for Audit {
    fn default() -> Self {
        Self {
            retention_ms: DEFAULT_RETENTION_MS,
        }
    }
}
