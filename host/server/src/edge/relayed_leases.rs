//! The hub's leases that workers hold through this edge, which a drain waits for.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use skillhost_contract::Result;
use skillhost_contract::agent::LeaseExtension;
use skillhost_edge::Passed;
use skillhost_registry::off_the_runtime;
use tokio::sync::watch;
use tokio::time::Instant;
use uuid::Uuid;

/// When each open lease expires, by its id.
#[derive(Default)]
pub(crate) struct RelayedLeases(watch::Sender<HashMap<Uuid, Instant>>);

impl RelayedLeases {
    /// Records the lease in the hub's `response` to a poll, if it has one.
    pub(super) fn record_poll(&self, response: &Passed) {
        #[derive(Deserialize)]
        struct Lease {
            lease_id: Uuid,
            lease_ms: u64,
        }
        let body = &response.body;
        if let Ok(lease) = off_the_runtime(body.len(), || serde_json::from_slice::<Lease>(body)) {
            self.extend_lease(lease.lease_id, lease.lease_ms);
        }
    }

    /// Records the hub's `response` to an extension, a completion or a failure of `lease_id`.
    pub(super) fn record_answer(&self, lease_id: Uuid, response: &Result<Passed>) {
        match response
            .as_ref()
            .map(|passed| serde_json::from_slice(&passed.body))
        {
            Ok(Ok(LeaseExtension {
                lease_ms: Some(lease_ms),
            })) => self.extend_lease(lease_id, lease_ms),
            // The worker will try again.
            Err(error) if error.code.is_transient() => {}
            _ => self.0.send_modify(|leases| {
                leases.remove(&lease_id);
            }),
        }
    }

    fn extend_lease(&self, lease_id: Uuid, lease_ms: u64) {
        let now = Instant::now();
        self.0.send_modify(|leases| {
            // Pruning only before the map would grow keeps an insert at amortized constant time.
            if leases.len() == leases.capacity() {
                leases.retain(|_, expires_at| *expires_at > now);
            }
            let expires_at = leases.entry(lease_id).or_insert(now);
            *expires_at = (now + Duration::from_millis(lease_ms)).max(*expires_at);
        });
    }

    /// Waits until every lease is answered or has expired.
    pub async fn wait_until_closed(&self) {
        let mut leases = self.0.subscribe();
        loop {
            let last_expiry = leases.borrow_and_update().values().max().copied();
            let Some(last_expiry) = last_expiry else {
                return;
            };
            if tokio::time::timeout_at(last_expiry, leases.changed())
                .await
                .is_err()
            {
                return;
            }
        }
    }
}
