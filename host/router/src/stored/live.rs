//! A task that has not settled: its state in memory, kept in step with the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use skillhost_contract::stored::{Progress, Running, TaskView, Ticket};
use skillhost_contract::{Attempt, Code, ErrorSummary, Result, TaskStatus};
use skillhost_store::{HostId, Position, Store, StoredTask};
use tokio::sync::{Mutex, watch};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::machine::{self, Event};
use crate::attempt::Claim;
use crate::retry::Idempotency;

/// Between tries at a store that is unavailable.
const PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Live {
    pub ticket: Ticket,
    progress: watch::Sender<Progress>,
    /// Its lock puts events in order.
    stored: Mutex<Position>,
    store: Store,
    /// False until its first write is known to be on disk.
    accepted: AtomicBool,
    /// True once the store is found to have it otherwise, so that this copy is worth nothing.
    abandoned: AtomicBool,
    /// True if it was read from the store, so that an attempt of it may have crashed a host.
    is_recovered: bool,
}

impl Live {
    pub fn new(
        StoredTask {
            ticket,
            progress,
            owner,
        }: StoredTask,
        store: Store,
    ) -> Self {
        Self {
            ticket,
            stored: Mutex::new(Position {
                owner,
                status: progress.status,
                attempt: progress.attempt,
            }),
            progress: watch::Sender::new(progress),
            store,
            accepted: true.into(),
            abandoned: false.into(),
            is_recovered: true,
        }
    }

    /// One that is about to be written for the first time.
    pub fn fresh(ticket: Ticket, store: Store) -> Self {
        let task = StoredTask {
            ticket,
            progress: Progress::default(),
            owner: store.host(),
        };
        Self {
            accepted: false.into(),
            is_recovered: false,
            ..Self::new(task, store)
        }
    }

    pub fn mark_accepted(&self) {
        self.accepted.store(true, Ordering::Relaxed);
    }

    pub fn is_accepted(&self) -> bool {
        self.accepted.load(Ordering::Relaxed)
    }

    pub fn abandon(&self) {
        self.progress
            .send_modify(|_| self.abandoned.store(true, Ordering::Relaxed));
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(Ordering::Relaxed)
    }

    pub async fn owner(&self) -> HostId {
        self.stored.lock().await.owner
    }

    pub fn progress(&self) -> watch::Ref<'_, Progress> {
        self.progress.borrow()
    }

    pub fn major(&self) -> Option<u32> {
        self.ticket.major.or_else(|| self.progress().major)
    }

    pub fn view(&self) -> TaskView {
        TaskView::new(&self.ticket, self.progress().clone())
    }

    /// Or until it is abandoned.
    pub async fn ended(&self) {
        self.progress
            .subscribe()
            .wait_for(|progress| progress.status.has_ended() || self.is_abandoned())
            .await
            .ok();
    }

    /// Applies an event. Nobody sees the new state until it is on disk, if it needs to be.
    pub async fn advance(&self, event: Event) -> Result<()> {
        let mut stored = self.stored.lock().await;
        let after = machine::apply(&self.progress(), event, Timestamp::now());
        let too_late = || {
            Code::Conflict.because(format!(
                "the task {} is {}",
                self.ticket.id,
                self.progress().status
            ))
        };
        let after = after.ok_or_else(too_late)?;
        // After a crash a pending task is run again, so the disk need not know of an attempt
        // that cannot have an effect.
        let as_good_as_pending = match &after.running {
            Some(running) => running.is_in_memory_only,
            None => after.status == TaskStatus::Pending && !machine::is_halted(&after),
        };
        let settles_major = after.major != self.progress().major;
        if settles_major || !(as_good_as_pending && stored.status == TaskStatus::Pending) {
            let settled = after
                .finished_at
                .filter(|_| after.told || self.ticket.request.callback_url.is_none());
            if !self
                .store
                .advance_task(self.ticket.id, *stored, &after, settled)
                .await?
            {
                self.abandon();
                return Err(too_late());
            }
            *stored = Position {
                owner: self.store.host(),
                status: after.status,
                attempt: after.attempt,
            };
        }
        self.progress.send_replace(after);
        Ok(())
    }

    /// Applies an event that must not be lost, however long the store is away.
    pub async fn insist(&self, event: Event) -> Result<()> {
        loop {
            match self.advance(event.clone()).await {
                Err(error) if error.code == Code::StorageUnavailable => {
                    tokio::time::sleep(PAUSE).await
                }
                settled => return settled,
            }
        }
    }
}

/// What the ladder writes its steps in.
pub(crate) struct Ledger {
    live: Arc<Live>,
    tracker: TaskTracker,
    /// From an attempt's start until its outcome is written, a shutdown waits.
    running: Option<TaskTrackerToken>,
}

impl Ledger {
    pub fn new(live: Arc<Live>, tracker: TaskTracker) -> Self {
        Self {
            live,
            tracker,
            running: None,
        }
    }

    pub fn ticket(&self) -> &Ticket {
        &self.live.ticket
    }

    pub fn attempt(&self) -> u32 {
        self.live.progress().attempt
    }

    pub fn has_attempts(&self) -> bool {
        !self.live.progress().attempts.is_empty()
    }

    pub async fn start(&mut self, claim: &Claim) -> Result<()> {
        self.running = Some(self.tracker.token());
        if let Some(major) = claim.major.filter(|_| self.live.major().is_none()) {
            self.live.insist(Event::Settle(major)).await?;
        }
        self.live
            .insist(Event::Start(Running {
                route_to: claim.provider.route_to(),
                repeatable: claim.idempotency != Idempotency::Undeclared,
                is_in_memory_only: claim.idempotency == Idempotency::Pure
                    && !self.live.is_recovered,
            }))
            .await
    }

    pub async fn withdraw(&mut self) -> Result<()> {
        self.live.insist(Event::Withdraw(self.attempt())).await?;
        self.running = None;
        Ok(())
    }

    /// With a `last_word`, the task is not run again, and ends with that even after a crash.
    pub async fn fail(&mut self, record: Attempt, last_word: Option<ErrorSummary>) -> Result<()> {
        if let Some(error) = last_word {
            // The task's ending follows at once, and a shutdown waits for that too.
            return self
                .live
                .insist(Event::Halt(self.attempt(), record, error))
                .await;
        }
        self.live
            .insist(Event::Retry(self.attempt(), record))
            .await?;
        self.running = None;
        Ok(())
    }
}
