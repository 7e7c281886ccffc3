//! Durable tasks: once one is accepted, it ends with exactly one outcome, whatever befalls the host.

mod custody;
mod live;
mod machine;
mod queue;
mod revocation;
mod runner;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::json;
use skillhost_contract::audit::Action;
use skillhost_contract::stored::{
    Progress, TaskPage, TaskQuery, TaskView, Ticket, check_idempotency_key, no_such_task,
};
use skillhost_contract::{Code, Json, Key, Result, Role, TaskId, TaskRequest, TaskStatus};
use skillhost_registry::{Skill, log_internal_error, uninterrupted};
use skillhost_store::{Published, TaskFilter, audit_entry};
use tokio::sync::oneshot;

pub(crate) use live::Ledger;
pub(crate) use machine::PERSON;
pub(crate) use queue::Queue;

use crate::matching::check_output;
use crate::task::Task;
use crate::{Provenance, Router};
use live::Live;
use machine::Event;

pub(crate) const STORED_TIMEOUT_MS: u64 = 3_600_000;

impl Router {
    /// Returns once the task is on disk, and then when it ends or `wait` is over.
    pub async fn publish(
        &self,
        caller: Arc<Key>,
        request: TaskRequest,
        provenance: Provenance,
        idempotency_key: Option<String>,
        wait: Duration,
    ) -> Result<TaskView> {
        let task = Task::new(caller, request, provenance, STORED_TIMEOUT_MS)?;
        if let Some(key) = &idempotency_key {
            check_idempotency_key(key)?;
            // First, so that a repeat finds its task even if it would not be accepted today.
            if let Some(earlier) = self
                .registry
                .store()
                .task_with_key(task.caller.id.clone(), key.clone())
                .await?
            {
                return self.repeat(&task, earlier, wait).await;
            }
        }
        if task.request.task_id.is_some() && self.registry.store().task(task.id).await?.is_some() {
            return self.repeat(&task, task.id, wait).await;
        }
        let live = Arc::new(Live::fresh(
            self.accept(&task).await?,
            self.registry.store().clone(),
        ));
        self.stored
            .add(live.clone(), Some(&self.policy.load().config.queue))?;
        let stored = self
            .registry
            .store()
            .add_task(&live.ticket, idempotency_key);
        let (reply, published) = oneshot::channel();
        let (router, accepted) = (self.clone(), live.clone());
        // A task that reaches the disk must run, even if its client has hung up by then.
        tokio::spawn(async move {
            let published = stored.await;
            let is_new = matches!(published, Ok(Published::New));
            // A commit whose answer was lost may have happened.
            let in_doubt = published.is_err();
            if is_new {
                accepted.mark_accepted();
            } else {
                router.stored.remove(&accepted);
                router
                    .cluster
                    .in_doubt
                    .fetch_or(in_doubt, Ordering::Relaxed);
            }
            reply.send(published).ok();
            if is_new {
                router.keep(accepted).await;
            }
        });
        match published
            .await
            .map_err(|error| log_internal_error("a task could not be stored", error))??
        {
            Published::New => Ok(self.view_after(live, wait).await),
            Published::Already(earlier) => self.repeat(&task, earlier, wait).await,
        }
    }

    /// Makes every check that can be made now, so that the caller hears of a fault at once.
    async fn accept(&self, task: &Task) -> Result<Ticket> {
        let policy = self.policy.load_full();
        policy.admit_stored(task, &self.registry.catalog())?;
        self.check_remote_address("callback_url", &task.request.callback_url)
            .await?;
        let target = self.target(task);
        let matcher = self.matcher(&target, &policy, &[], false);
        matcher.check_payload()?;
        if target.is_retired() {
            return Err(self.no_provider(&matcher));
        }
        Ok(task.ticket(target.major))
    }

    /// Answers a request whose idempotency key or id has been used before.
    async fn repeat(&self, task: &Task, earlier: TaskId, wait: Duration) -> Result<TaskView> {
        let live = self.find(&Key::first_admin(), earlier).await?;
        live.ticket.check_repeat(&task.caller, &task.request)?;
        Ok(self.view_after(live, wait).await)
    }

    async fn find(&self, caller: &Key, id: TaskId) -> Result<Arc<Live>> {
        let live = self.load(id).await?;
        live.filter(|live| live.ticket.may_be_read_by(caller))
            .ok_or_else(|| no_such_task(id))
    }

    /// The task, when it has ended or `wait` is over.
    pub async fn task(&self, caller: &Key, id: TaskId, wait: Duration) -> Result<TaskView> {
        Ok(self.view_after(self.find(caller, id).await?, wait).await)
    }

    pub async fn list_tasks(&self, caller: &Key, query: TaskQuery) -> Result<TaskPage> {
        let limit = query.page_size();
        let mut ids = match query
            .status
            .filter(|status| !status.has_ended() && !self.is_clustered())
        {
            // A lone host's memory has every such task, and knows of attempts that the disk was spared.
            Some(status) => {
                let matches = |live: &&Arc<Live>| {
                    let Ticket { id, request, .. } = &live.ticket;
                    live.ticket.may_be_read_by(caller)
                        && live.progress().status == status
                        && query.cursor.is_none_or(|cursor| *id < cursor)
                        && query
                            .task_type
                            .as_ref()
                            .is_none_or(|name| *name == request.task_type)
                };
                let mut ids: Vec<TaskId> = self
                    .stored
                    .all()
                    .iter()
                    .filter(matches)
                    .map(|live| live.ticket.id)
                    .collect();
                ids.sort_by(|a, b| b.cmp(a));
                ids
            }
            None => {
                let filter = TaskFilter::of(caller);
                self.registry
                    .store()
                    .task_ids(filter, query.clone(), limit + 1)
                    .await?
            }
        };
        let next = (ids.len() > limit).then(|| ids[limit - 1]);
        ids.truncate(limit);
        let mut tasks = Vec::new();
        // One at a time, as each may hold megabytes that a list does not show.
        for id in ids {
            tasks.extend(query.entry(self.find(caller, id).await.map(|live| live.view()))?);
        }
        Ok(TaskPage { tasks, next })
    }

    /// Stops a task. What a running attempt has already done is not undone.
    pub async fn cancel_task(&self, caller: &Key, id: TaskId) -> Result<TaskView> {
        let live = self.find(caller, id).await?;
        if live.progress().status == TaskStatus::Cancelled {
            return Ok(live.view());
        }
        self.end_task(live, Event::Cancel).await
    }

    /// All that is known of a task, and the contract that a person's answer is held to.
    pub(crate) async fn record_of(
        &self,
        caller: &Key,
        id: TaskId,
    ) -> Result<(Ticket, Progress, Option<Arc<Skill>>)> {
        let live = self.find(caller, id).await?;
        let contract = self
            .task_of(&live)
            .ok()
            .and_then(|task| self.target(&task).contract_for_a_person().cloned());
        Ok((live.ticket.clone(), live.progress().clone(), contract))
    }

    /// Makes a person's answer the result of an escalated task.
    pub async fn resolve_task(&self, caller: &Key, id: TaskId, result: Json) -> Result<TaskView> {
        let live = self.find(caller, id).await?;
        caller.require(Role::Operator, "resolve a task")?;
        let task = self.task_of(&live)?;
        let target = self.target(&task);
        let contract = target.contract_for_a_person();
        let result = check_output(contract.map(|skill| &**skill), result)
            .map_err(|error| error.recode(Code::InvalidInput))?;
        let task_type = task.request.task_type.clone();
        let entry = audit_entry(
            Some(&caller.name),
            Action::Resolved,
            id,
            json!({"task_type": task_type}),
        );
        let (router, event) = (self.clone(), Event::Resolve(result, caller.name.clone()));
        uninterrupted(async move {
            let resolved = router.end_task(live, event).await?;
            router
                .registry
                .store()
                .audit(entry)
                .await
                .map(|()| resolved)
        })
        .await
    }
}
