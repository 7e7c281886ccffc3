//! Lets a worker use any host: its poll goes to whichever has the best waiting task, and its
//! answers go to whichever gave the lease.

use std::time::{Duration, Instant};

use skillhost_contract::agent::{Lease, LeaseRequest};
use skillhost_contract::{Key, Name, Result};
use skillhost_store::HostId;
use uuid::Uuid;

use super::Question;
use crate::Router;
use crate::agents::{lease_host, lost_lease};

/// A poll that other hosts could not use waits here for this long before it asks them again.
const ASK_AGAIN: Duration = Duration::from_millis(500);

impl Router {
    /// Waits for a task of any host.
    pub(crate) async fn lease_anywhere(
        &self,
        caller: &Key,
        request: LeaseRequest,
        wait: Duration,
    ) -> Result<Option<Lease>> {
        let deadline = Instant::now() + wait;
        let task_types: Vec<Name> = self
            .worker(caller, &request)
            .await?
            .0
            .task_types()
            .cloned()
            .collect();
        loop {
            // Polling on would register again a node that was removed meanwhile, perhaps with its key.
            if self.agents.node(&caller.group, &request.node_id).is_none() {
                return Ok(None);
            }
            let own_best = self
                .lines
                .best_ranks(|name| task_types.contains(name))
                .into_iter()
                .map(|(_, rank)| rank)
                .min();
            let (mut tried_here, hosts) = (false, self.cluster.demand.of(&task_types));
            for (rank, host) in hosts {
                if own_best.is_some_and(|own| own <= rank)
                    && !std::mem::replace(&mut tried_here, true)
                    && let Some(lease) = self
                        .lease_here(caller, &request, Duration::ZERO, std::future::pending())
                        .await?
                {
                    return Ok(Some(lease));
                }
                // A host that does not answer is like one that has no task.
                if let Ok(Some(lease)) = self
                    .ask(host, Question::Lease(caller.id.clone(), request.clone()))
                    .await
                {
                    return Ok(Some(lease));
                }
            }
            let left = deadline.saturating_duration_since(Instant::now());
            let lease = self
                .lease_here(
                    caller,
                    &request,
                    left.min(ASK_AGAIN),
                    self.cluster.demand.news_of(&task_types),
                )
                .await?;
            if lease.is_some() || Instant::now() >= deadline || self.is_draining() {
                return Ok(lease);
            }
        }
    }

    /// For a poll that came to another host, which has registered the worker.
    pub(super) async fn lease_to_guest(
        &self,
        caller: &Key,
        request: LeaseRequest,
    ) -> Result<Option<Lease>> {
        if self.agents.node(&caller.group, &request.node_id).is_none() {
            return Ok(None);
        }
        self.lease_here(caller, &request, Duration::ZERO, std::future::pending())
            .await
    }

    /// The other host that gave a lease, if it was not this one.
    pub(crate) async fn lender(&self, id: Uuid) -> Result<Option<HostId>> {
        let host = lease_host(id);
        if !self.is_clustered() || host == self.registry.store().host() {
            return Ok(None);
        }
        let is_known = || self.cluster.others.lock().contains(&host);
        // It may have joined since the last renewal.
        if !is_known() {
            self.renew().await?;
        }
        is_known().then_some(Some(host)).ok_or_else(lost_lease)
    }
}
