//! What the tests share: a running host, a client for it, guests, and servers on loopback.

mod api;
mod clients;
mod command;
mod guests;
mod host;
mod postgres;
mod probe;
mod upstream;

use std::time::{Duration, Instant};

pub use api::{Answer, Api};
pub use clients::{node_client, python_client};
pub use command::{Ran, isolated, run, skillhost};
pub use guests::{example_skill, guest, manifest, repository, sample};
pub use host::{Host, Setup};
pub use postgres::{Postgres, create_server_directory, find_free_port};
pub use probe::patient;
pub use upstream::{Seen, Upstream};

/// Generous, as it matters only when a test is about to fail.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Asks until the answer is `Some`.
pub async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = ask().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Asks until the answer is true.
pub async fn until(what: &str, mut ask: impl AsyncFnMut() -> bool) {
    eventually(what, async || ask().await.then_some(())).await;
}
