//! Runs a task that was never sent on the edge's own router, while the hub is out of reach.

use std::time::Duration;

use skillhost_contract::{Result, TaskRequest};
use skillhost_store::{Outgoing, Stage};

use crate::Edge;
use crate::courier::{failed, is_busy, parcel, time_left};

impl Edge {
    /// Decides about a task while the hub is out of reach.
    pub(crate) async fn hold(&self, task: &Outgoing) -> Result<()> {
        let can_run = || {
            let (request, origin) = parcel(&task.ticket, None);
            let request = TaskRequest {
                task_id: None,
                callback_url: None,
                callback_secret: None,
                ..request
            };
            let explained = self
                .key_of(&task.ticket)
                .and_then(|caller| self.router.explain(caller, request, origin));
            explained.is_ok_and(|explained| explained.chosen.is_some())
        };
        if !self.expire(task).await?
            && !task.possibly_sent
            && self.is_autonomous()
            && can_run()
            && self
                .router
                .check_remote_address("callback_url", &task.ticket.request.callback_url)
                .await
                .is_ok()
            && self.move_unsent(Stage::Withheld, &task.view).await?
        {
            self.hand_over(task).await?;
        }
        Ok(())
    }

    /// Gives a withheld task to the edge's own router, which runs an id only once.
    pub(crate) async fn hand_over(&self, task: &Outgoing) -> Result<()> {
        let ticket = &task.ticket;
        let (request, origin) = parcel(ticket, time_left(ticket).map(|left| left.max(1) as u64));
        let published = async {
            self.router
                .publish(self.key_of(ticket)?, request, origin, None, Duration::ZERO)
                .await
        };
        match published.await {
            Err(error) if is_busy(&error) => Err(error),
            // A crash may have come between an earlier handover and its record.
            Err(error) if self.store().task(ticket.id).await?.is_none() => {
                self.record(Stage::Withheld, Stage::Ended, &failed(&task.view, &error))
                    .await
            }
            _ => {
                self.record(Stage::Withheld, Stage::AtEdge, &task.view)
                    .await
            }
        }
    }
}
