//! What a worker asks of a host, whether that is alone or one of a cluster.

use skillhost_contract::agent::{Lease, LeaseRequest, ReportedFailure};
use skillhost_contract::{Json, Key, Result};
use uuid::Uuid;

use super::leases::poll_wait;
use crate::Router;
use crate::cluster::Question;

impl Router {
    /// Waits for a task for a worker, which this registers if it is new.
    pub async fn lease(&self, caller: &Key, request: LeaseRequest) -> Result<Option<Lease>> {
        let wait = poll_wait(&request);
        let poll = async {
            if self.is_clustered() {
                return self.lease_anywhere(caller, request, wait).await;
            }
            self.lease_here(caller, &request, wait, std::future::pending())
                .await
        };
        self.long_poll(poll, |lease| lease.is_none() && !wait.is_zero())
            .await
    }

    /// Gives the lease's new length.
    pub async fn extend_lease(&self, caller: &Key, id: Uuid, lease_ms: Option<u64>) -> Result<u64> {
        match self.lender(id).await? {
            Some(host) => {
                self.ask(host, Question::Extend(caller.id.clone(), id, lease_ms))
                    .await
            }
            None => self.extend_here(&caller.id, id, lease_ms),
        }
    }

    /// Returns once the answer is recorded.
    pub async fn answer_lease(
        &self,
        caller: &Key,
        id: Uuid,
        answer: Result<Json, ReportedFailure>,
    ) -> Result<()> {
        match self.lender(id).await? {
            Some(host) => {
                self.ask(host, Question::Answer(caller.id.clone(), id, answer))
                    .await
            }
            None => self.answer_here(&caller.id, id, answer).await,
        }
    }
}
