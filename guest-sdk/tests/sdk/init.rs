//! `#[init]` where nothing has made a snapshot.

use std::sync::atomic::{AtomicU32, Ordering};

use skillhost_sdk::init;

static RUNS: AtomicU32 = AtomicU32::new(0);

#[init]
fn squares() -> Vec<u32> {
    RUNS.fetch_add(1, Ordering::Relaxed);
    (0..10).map(|n| n * n).collect()
}

#[test]
fn init_runs_once_on_first_use() {
    assert_eq!(RUNS.load(Ordering::Relaxed), 0);
    assert_eq!((squares()[3], squares()[4]), (9, 16));
    assert_eq!(RUNS.load(Ordering::Relaxed), 1);
}

mod fallible {
    use skillhost_sdk::{Failure, init};

    #[init]
    fn limit() -> Result<u32, Failure> {
        Ok("many".parse()?)
    }

    #[test]
    #[should_panic = "the init function `limit` failed: invalid digit"]
    fn an_init_that_returns_an_error_says_which() {
        let _: &u32 = limit();
    }
}
