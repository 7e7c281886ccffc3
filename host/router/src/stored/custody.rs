//! Which tasks this host holds in memory, and how it reaches those that another holds.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use foldhash::HashSet;
use skillhost_contract::limits::LONGEST_WAIT;
use skillhost_contract::stored::TaskView;
use skillhost_contract::{Code, Result, TaskId};
use skillhost_registry::uninterrupted;
use skillhost_store::StoredTask;

use super::live::Live;
use super::machine::Event;
use crate::Router;
use crate::cluster::{Message, Question};

/// The least time between two looks at a task that another host holds.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// A task changes only a few times, so an event that loses this many races has lost for good.
const MOST_RACES: usize = 5;

impl Router {
    /// Runs a task that is this host's, and then lets it go.
    pub(super) async fn keep(&self, live: Arc<Live>) {
        self.see_through(&live).await;
        self.stored.remove(&live);
        if live.is_abandoned() {
            self.cluster.in_doubt.store(true, Ordering::Relaxed);
        }
    }

    pub(crate) async fn adopt_tasks(&self, mut tasks: Vec<StoredTask>) -> Result<()> {
        // They may come from keys and skills that this host has not heard of yet.
        if self.is_clustered() && !tasks.is_empty() {
            self.registry.keyring().follow().await?;
            self.registry.follow().await?;
        }
        let aging_ms = self.policy.load().config.queue.aging_ms;
        tasks.sort_by_key(|StoredTask { ticket, .. }| {
            crate::lines::rank(
                ticket.created_at.as_microsecond(),
                ticket.request.priority.unwrap_or_default(),
                aging_ms,
            )
        });
        tasks
            .into_iter()
            .for_each(|task| self.adopt(Live::new(task, self.registry.store().clone()).into()));
        Ok(())
    }

    fn adopt(&self, live: Arc<Live>) {
        if let Some(stale) = self.stored.get(live.ticket.id) {
            stale.abandon();
            self.stored.remove(&stale);
        }
        self.stored.add(live.clone(), None).ok();
        let router = self.clone();
        tokio::spawn(async move { router.keep(live).await });
    }

    /// Makes memory agree with the store on which tasks are this host's: at the start, after a
    /// write whose outcome is unknown, and after a lost lease.
    pub(crate) async fn reconcile_tasks(&self) -> Result<()> {
        let (mut held, store) = (self.stored.all(), self.registry.store());
        held.retain(|live| live.is_accepted());
        let mut owned: HashSet<TaskId> = store.own_task_ids().await?.into_iter().collect();
        held.retain(|live| !owned.contains(&live.ticket.id));
        for live in held {
            // This waits for a write of its own that the store has already seen.
            live.owner().await;
            if !live.progress().status.has_ended() {
                live.abandon();
            }
        }
        owned.retain(|id| self.stored.get(*id).is_none());
        let mut tasks = store.own_tasks(owned.into_iter().collect()).await?;
        tasks.retain(|task| self.stored.get(task.ticket.id).is_none());
        self.adopt_tasks(tasks).await
    }

    /// From memory, or else as the store has it.
    pub(super) async fn load(&self, id: TaskId) -> Result<Option<Arc<Live>>> {
        let store = self.registry.store();
        Ok(
            match self.stored.get(id).filter(|live| !live.is_abandoned()) {
                Some(live) => Some(live),
                None => store
                    .task(id)
                    .await?
                    .map(|task| Live::new(task, store.clone()).into()),
            },
        )
    }

    fn holds(&self, live: &Arc<Live>) -> bool {
        self.stored
            .get(live.ticket.id)
            .is_some_and(|own| Arc::ptr_eq(&own, live))
    }

    /// The task, when it has ended or `wait` is over.
    pub(super) async fn view_after(&self, mut live: Arc<Live>, wait: Duration) -> TaskView {
        if wait.is_zero() {
            return live.view();
        }
        let id = live.ticket.id;
        let watch = async {
            while !live.progress().status.has_ended() {
                if self.holds(&live) && !live.is_abandoned() {
                    live.ended().await;
                    continue;
                }
                let (pause, owner) = (tokio::time::sleep(LOOK_AGAIN), live.owner().await);
                if owner != self.registry.store().host() {
                    self.ask::<()>(owner, Question::Watch(id)).await.ok();
                }
                if let Ok(Some(fresh)) = self.load(id).await {
                    live = fresh;
                }
                if !live.progress().status.has_ended() {
                    pause.await;
                }
            }
        };
        self.draining
            .run_until_cancelled(tokio::time::timeout(wait.min(LONGEST_WAIT), watch))
            .await;
        live.view()
    }

    /// Ends a task by a person's word. One that another host holds becomes this host's by that.
    pub(super) async fn end_task(&self, mut live: Arc<Live>, event: Event) -> Result<TaskView> {
        let router = self.clone();
        uninterrupted(async move {
            for _ in 0..MOST_RACES {
                let (id, held, owner) = (live.ticket.id, router.holds(&live), live.owner().await);
                match live.advance(event.clone()).await {
                    Err(_) if live.is_abandoned() => live = router.load(id).await?.unwrap_or(live),
                    Err(error) => return Err(error),
                    Ok(()) => {
                        if !held && router.is_clustered() {
                            drop(router.tell(Some(owner), &Message::Ended(id)));
                            router.adopt(live.clone());
                        }
                        return Ok(live.view());
                    }
                }
            }
            Err(Code::Conflict.because("the task keeps changing: try again"))
        })
        .await
    }
}
