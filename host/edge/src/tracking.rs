//! Finds out how far a task has got, wherever it is, and keeps what was found.

use std::time::Duration;

use http::Method;
use skillhost_contract::limits::LONGEST_WAIT;
use skillhost_contract::stored::TaskView;
use skillhost_contract::{Code, Key, Result, TaskId};
use skillhost_store::{Outgoing, Stage};
use tokio::time::Instant;

use crate::Edge;
use crate::courier::failed;
use crate::hub::Miss;

/// Under the minute after which proxies tend to close a quiet connection.
const ONE_WAIT: Duration = Duration::from_secs(50);

/// A wait looks again no more often than this, however many other tasks move.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

impl Edge {
    pub(crate) async fn record(&self, from: Stage, to: Stage, view: &TaskView) -> Result<()> {
        self.store().move_outgoing(from, to, view).await?;
        self.moved.send_replace(());
        Ok(())
    }

    pub(crate) async fn move_unsent(&self, to: Stage, view: &TaskView) -> Result<bool> {
        let moved = self.store().move_unsent(to, view).await?;
        self.moved.send_replace(());
        Ok(moved)
    }

    /// Keeps what the hub or the edge's own router said of a task, under its local caller's name.
    pub(crate) async fn seen(
        &self,
        task: &Outgoing,
        place: Stage,
        view: TaskView,
    ) -> Result<TaskView> {
        let own = &task.ticket;
        let view = TaskView {
            caller: own.caller.clone(),
            group: own.group.clone(),
            created_at: own.created_at,
            ..view
        };
        let stage = if view.status.has_ended() {
            Stage::Ended
        } else {
            place
        };
        if stage != task.stage || view.status != task.view.status {
            self.record(task.stage, stage, &view).await?;
        }
        Ok(view)
    }

    /// Asks whoever has the task. With the hub out of reach, it is as it was last seen.
    pub(crate) async fn look(&self, task: Outgoing, wait: Duration) -> Result<TaskView> {
        let id = task.ticket.id;
        let answer = match task.stage {
            Stage::AtEdge => self
                .router
                .task(&Key::first_admin(), id, wait)
                .await
                .map_err(Miss::Refused),
            Stage::AtHub if self.hub.failures() == 0 => {
                let request = self.hub.request(
                    Method::GET,
                    &format!("tasks/{id}?wait_ms={}", wait.as_millis()),
                    wait,
                );
                self.hub
                    .send(request)
                    .await
                    .and_then(|answer| answer.json())
            }
            _ => return Ok(task.view),
        };
        let view = match answer {
            Ok(view) => view,
            Err(miss) if miss.is_not_found() => failed(
                &task.view,
                &Code::OutcomeUnknown.because(
                    "the task was accepted, and its record was gone before the edge saw it end",
                ),
            ),
            Err(_) => return Ok(task.view),
        };
        self.seen(&task, task.stage, view).await
    }

    /// The task, when it has ended or `wait` is over.
    pub async fn task(&self, caller: &Key, id: TaskId, wait: Duration) -> Result<TaskView> {
        let deadline = Instant::now() + wait.min(LONGEST_WAIT);
        let (mut moved, mut link) = (self.moved.subscribe(), self.hub.changes());
        loop {
            let task = self.find(caller, id).await?;
            if task.stage == Stage::Waiting && self.expire(&task).await? {
                continue;
            }
            let (stage, last) = (task.stage, task.view.clone());
            let left = deadline.saturating_duration_since(Instant::now());
            let Some(view) = self
                .router
                .unless_draining(self.look(task, left.min(ONE_WAIT)))
                .await
            else {
                return Ok(last);
            };
            let view = view?;
            if view.status.has_ended() || Instant::now() >= deadline {
                return Ok(view);
            }
            let is_being_watched =
                stage == Stage::AtEdge || (stage == Stage::AtHub && self.hub.failures() == 0);
            let news = async {
                tokio::time::sleep(LOOK_AGAIN).await;
                if !is_being_watched {
                    tokio::select! {
                        _ = moved.changed() => {}
                        _ = link.changed() => {}
                    }
                }
            };
            self.router
                .unless_draining(tokio::time::timeout_at(deadline, news))
                .await;
        }
    }
}
