//! Keeps this host's lease, and takes over the tasks of hosts that have lost theirs.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use skillhost_contract::Result;

use crate::Router;

const RENEW_EVERY: Duration = Duration::from_secs(1);

/// Long enough to ride out a stall, and short enough to take over within 15 s.
const LEASE: Duration = Duration::from_secs(8);

/// After an outage or a stall every lease looks expired, so a host judges others only once it has itself
/// renewed this many times in a row.
const RENEWALS_BEFORE_JUDGING: u32 = 4;

/// The message that another host has ended one of this host's tasks can be lost.
const RENEWALS_BETWEEN_CHECKS: u32 = 10;

impl Router {
    pub(super) async fn stay_a_member(&self) {
        let (mut in_a_row, mut renewed) = (0, Instant::now());
        loop {
            let round = async {
                let was_expired = self.renew_or_stall().await?;
                if was_expired || renewed.elapsed() > 3 * RENEW_EVERY {
                    in_a_row = 0;
                }
                renewed = Instant::now();
                if in_a_row >= RENEWALS_BEFORE_JUDGING {
                    self.registry.store().expire_hosts(LEASE).await?;
                }
                if in_a_row % RENEWALS_BETWEEN_CHECKS == RENEWALS_BETWEEN_CHECKS - 1 {
                    self.cluster.in_doubt.store(true, Ordering::Relaxed);
                }
                self.gather_tasks().await
            };
            let outcome = round.await;
            let was_cut_off = self
                .cluster
                .cut_off
                .swap(outcome.is_err(), Ordering::Relaxed);
            match outcome {
                Ok(()) if was_cut_off => tracing::info!("the store is back"),
                Err(error) if !was_cut_off => {
                    tracing::warn!("direct calls go on from the snapshot: {error}")
                }
                _ => {}
            }
            if self.cluster.cut_off.load(Ordering::Relaxed) {
                self.cluster.in_doubt.store(true, Ordering::Relaxed);
                in_a_row = 0;
            } else {
                in_a_row = in_a_row.saturating_add(1);
            }
            tokio::time::sleep(RENEW_EVERY).await;
        }
    }

    async fn renew_or_stall(&self) -> Result<bool> {
        let mut renewal = std::pin::pin!(self.renew());
        if let Ok(renewed) = tokio::time::timeout(RENEW_EVERY / 2, &mut renewal).await {
            return renewed;
        }
        self.cluster.stalled.store(true, Ordering::Relaxed);
        let renewed = renewal.await;
        self.cluster.stalled.store(false, Ordering::Relaxed);
        renewed
    }

    /// True if this host had been given up for dead.
    pub(super) async fn renew(&self) -> Result<bool> {
        let store = self.registry.store();
        let mut renewal = store.renew_host().await?;
        renewal.hosts.retain(|host| *host != store.host());
        *self.cluster.others.lock() = renewal.hosts;
        self.cluster
            .in_doubt
            .fetch_or(renewal.was_expired, Ordering::Relaxed);
        Ok(renewal.was_expired)
    }

    async fn gather_tasks(&self) -> Result<()> {
        if self.is_draining() {
            return Ok(());
        }
        if self.cluster.in_doubt.swap(false, Ordering::Relaxed) {
            self.reconcile_tasks().await?;
        }
        // Between batches the lease is renewed, however many tasks a dead host left.
        loop {
            let tasks = self.registry.store().take_over_tasks().await?;
            if tasks.is_empty() {
                return Ok(());
            }
            tracing::info!(tasks = tasks.len(), "taking over from a host that has gone");
            self.adopt_tasks(tasks).await?;
            self.renew().await?;
        }
    }
}
