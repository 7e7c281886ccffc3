//! Time and randomness: real, or the same on every call for a deterministic grant.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;
use skillhost_contract::Grant;
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtxBuilder};

/// 2025-01-01T00:00:00Z.
const FIXED_TIME: Duration = Duration::from_secs(1_735_689_600);

/// A monotonic clock that stood still would hang a guest that waits for it.
const STEP_NANOS: u64 = 1_000_000;

pub(crate) fn prepare(builder: &mut WasiCtxBuilder, grant: &Grant) {
    if grant.deterministic {
        builder
            .wall_clock(FixedTime)
            .monotonic_clock(Steps(AtomicU64::new(0)))
            .secure_random(StdRng::seed_from_u64(0))
            .insecure_random(StdRng::seed_from_u64(1))
            .insecure_random_seed(0);
    }
}

struct FixedTime;

impl HostWallClock for FixedTime {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(STEP_NANOS)
    }

    fn now(&self) -> Duration {
        FIXED_TIME
    }
}

struct Steps(AtomicU64);

impl HostMonotonicClock for Steps {
    fn resolution(&self) -> u64 {
        STEP_NANOS
    }

    fn now(&self) -> u64 {
        self.0.fetch_add(STEP_NANOS, Ordering::Relaxed)
    }
}
