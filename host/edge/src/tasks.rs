//! Stored tasks, as the edge's callers ask for them. A caller reaches only what was published here.

use std::sync::Arc;
use std::time::Duration;

use skillhost_contract::agent::Answer;
use skillhost_contract::stored::{
    Progress, TaskPage, TaskQuery, TaskView, check_idempotency_key, no_such_task,
};
use skillhost_contract::{Code, Json, Key, Result, Role, TaskId, TaskRequest, TaskStatus};
use skillhost_registry::uninterrupted;
use skillhost_router::Provenance;
use skillhost_store::{Outgoing, Stage, TaskFilter};

use crate::Edge;
use crate::courier::{ended, failed};

impl Edge {
    /// Returns once the task is on the edge's disk, and the hub has been tried if it is in reach.
    pub async fn publish(
        self: &Arc<Self>,
        caller: Arc<Key>,
        request: TaskRequest,
        origin: Provenance,
        idempotency_key: Option<String>,
        wait: Duration,
    ) -> Result<TaskView> {
        idempotency_key
            .as_deref()
            .map(check_idempotency_key)
            .transpose()?;
        self.check_single_group(&caller)?;
        let request = request.restrict_to_key(&caller);
        let ticket = self.router.admit_task(caller.clone(), request, origin)?;
        let (edge, key) = (self.clone(), caller.clone());
        let view = uninterrupted(async move {
            let view = TaskView::new(&ticket, Progress::default());
            let bound = edge.router.config().queue.clone();
            if let Some(earlier) = edge
                .store()
                .add_outgoing(&view, &ticket, idempotency_key, bound)
                .await?
            {
                earlier.ticket.check_repeat(&key, &ticket.request)?;
                return Ok(earlier.view);
            }
            let task = Outgoing {
                ticket,
                stage: Stage::Waiting,
                possibly_sent: false,
                view,
            };
            edge.dispatch(&task).await.map(|()| task.view)
        })
        .await?;
        match wait.is_zero() {
            true => Ok(view),
            false => self.task(&caller, view.task_id, wait).await,
        }
    }

    /// Fails only with a refusal. Whatever else goes wrong, the task is on disk for the courier.
    async fn dispatch(&self, task: &Outgoing) -> Result<()> {
        if self.hub.failures() == 0 {
            match self.deliver(task).await {
                Ok(None) => return Ok(()),
                Ok(Some(refusal)) => {
                    if !self.store().forget_outgoing(task.ticket.id).await? {
                        self.record(Stage::Waiting, Stage::Ended, &failed(&task.view, &refusal))
                            .await?;
                    }
                    return Err(refusal);
                }
                Err(error) => tracing::debug!(task_id = %task.ticket.id, "the task waits: {error}"),
            }
        }
        // Until it has given up, the edge tries the hub as often as it has tasks for it.
        if !self.has_given_up() || self.hold(task).await.is_err() {
            self.hurry.notify_one();
        }
        Ok(())
    }

    pub(crate) async fn find(&self, caller: &Key, id: TaskId) -> Result<Outgoing> {
        let task = self.store().outgoing(id).await?;
        task.filter(|task| task.ticket.may_be_read_by(caller))
            .ok_or_else(|| no_such_task(id))
    }

    pub async fn list_tasks(&self, caller: &Key, query: TaskQuery) -> Result<TaskPage> {
        let limit = query.page_size();
        let mut ids = self
            .store()
            .outgoing_ids(TaskFilter::of(caller), query.clone(), limit + 1)
            .await?;
        let next = (ids.len() > limit).then(|| ids[limit - 1]);
        ids.truncate(limit);
        let mut tasks = Vec::new();
        for id in ids {
            tasks.extend(query.entry(self.task(caller, id, Duration::ZERO).await)?);
        }
        Ok(TaskPage { tasks, next })
    }

    pub async fn cancel_task(&self, caller: &Key, id: TaskId) -> Result<TaskView> {
        let cancelled = ended(
            &self.find(caller, id).await?.view,
            TaskStatus::Cancelled,
            None,
        );
        if self.move_unsent(Stage::Ended, &cancelled).await? {
            return Ok(cancelled);
        }
        let task = self.find(caller, id).await?;
        let view = match task.stage {
            Stage::AtHub => self
                .post(caller, &format!("tasks/{id}/cancel"), &())
                .await?
                .json()?,
            Stage::AtEdge => self.router.cancel_task(caller, id).await?,
            Stage::Ended if task.view.status == TaskStatus::Cancelled => return Ok(task.view),
            Stage::Ended => return Err(too_late(&task)),
            Stage::Waiting | Stage::Withheld => {
                return Err(Code::NoProvider.because(format!(
                    "the task {id} may have been handed on already: it can be cancelled once that is known"
                )));
            }
        };
        self.seen(&task, task.stage, view).await
    }

    pub async fn resolve_task(&self, caller: &Key, id: TaskId, result: Json) -> Result<TaskView> {
        let task = self.find(caller, id).await?;
        caller.require(Role::Operator, "resolve a task")?;
        let view = match task.stage {
            Stage::AtHub => self
                .post(caller, &format!("tasks/{id}/resolve"), &Answer { result })
                .await?
                .json()?,
            Stage::AtEdge => self.router.resolve_task(caller, id, result).await?,
            _ => return Err(too_late(&task)),
        };
        self.seen(&task, task.stage, view).await
    }
}

fn too_late(task: &Outgoing) -> skillhost_contract::Error {
    Code::Conflict.because(format!(
        "the task {} is {}",
        task.ticket.id, task.view.status
    ))
}
