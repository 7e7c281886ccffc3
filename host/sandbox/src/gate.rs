//! Admits a call once there is a slot and memory for it, or says `overloaded`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skillhost_contract::config::Pool;
use skillhost_contract::{Code, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::backlog::Backlog;

pub(crate) struct Gate {
    pool: Pool,
    shared: Lane,
    /// A nested call that queued behind its own parent would never run.
    nested: Lane,
    queue: Semaphore,
    /// Locked only by calls that find no slot free.
    backlog: Mutex<Backlog>,
}

struct Lane {
    slots: Arc<Semaphore>,
    memory_mb: Arc<Semaphore>,
}

/// A slot and its memory, until dropped.
pub(crate) struct Admission(#[expect(dead_code)] [OwnedSemaphorePermit; 2]);

#[derive(Debug, Clone, Copy)]
pub struct Load {
    pub running: usize,
    pub waiting: usize,
    pub reserved_memory_mb: usize,
}

impl Lane {
    fn new(slots: u16, memory_mb: u32) -> Self {
        Self {
            slots: Semaphore::new(slots.into()).into(),
            memory_mb: Semaphore::new(memory_mb as usize).into(),
        }
    }

    fn try_enter(&self, memory_mb: u32) -> Option<Admission> {
        let slot = self.slots.clone().try_acquire_owned().ok()?;
        Some(Admission([
            slot,
            self.memory_mb
                .clone()
                .try_acquire_many_owned(memory_mb)
                .ok()?,
        ]))
    }

    async fn enter(&self, memory_mb: u32) -> Option<Admission> {
        let memory = self
            .memory_mb
            .clone()
            .acquire_many_owned(memory_mb)
            .await
            .ok()?;
        Some(Admission([
            self.slots.clone().acquire_owned().await.ok()?,
            memory,
        ]))
    }
}

impl Gate {
    pub fn new(pool: Pool) -> Self {
        Self {
            pool,
            shared: Lane::new(pool.max_calls, pool.memory_mb),
            nested: Lane::new(pool.nested_calls, pool.nested_memory_mb),
            queue: Semaphore::new(pool.max_waiting as usize),
            backlog: Backlog::new(Duration::from_millis(pool.max_wait_ms)).into(),
        }
    }

    pub async fn admit(
        &self,
        memory_mb: u64,
        nested: bool,
        deadline: Instant,
    ) -> Result<Admission> {
        let memory_mb = u32::try_from(memory_mb).unwrap_or(u32::MAX);
        if let Some(admission) = self.shared.try_enter(memory_mb) {
            return Ok(admission);
        }
        let overloaded = |why: &str| {
            Code::Overloaded.because(format!("the host has no slot or memory free, and {why}"))
        };
        if nested {
            return self
                .nested
                .try_enter(memory_mb)
                .ok_or_else(|| overloaded("a nested call never waits (pool.nested_calls)"));
        }
        let (ahead, now) = (self.waiting() as u64, Instant::now());
        let wait = self.backlog.lock().join(ahead, now).ok_or_else(|| {
            overloaded("more calls wait than it has lately served in time (pool.max_wait_ms)")
        })?;
        let _place = self
            .queue
            .try_acquire()
            .map_err(|_| overloaded("its queue is full (pool.max_waiting)"))?;
        let patience = Duration::from_millis(self.pool.max_wait_ms);
        let left = deadline.saturating_duration_since(now);
        match Box::pin(tokio::time::timeout(
            patience.min(left),
            self.shared.enter(memory_mb),
        ))
        .await
        {
            Ok(Some(admission)) => {
                self.backlog.lock().served(wait, Instant::now());
                Ok(admission)
            }
            _ if left <= patience => {
                Err(Code::Timeout.because("the task's time ran out while it waited for a slot"))
            }
            _ => {
                self.backlog.lock().ran_out(wait, Instant::now());
                Err(overloaded("none came free in time (pool.max_wait_ms)"))
            }
        }
    }

    fn waiting(&self) -> usize {
        self.pool.max_waiting as usize - self.queue.available_permits()
    }

    pub fn load(&self) -> Load {
        let Pool {
            max_calls,
            nested_calls,
            memory_mb,
            nested_memory_mb,
            ..
        } = self.pool;
        let free = |pick: fn(&Lane) -> &Semaphore| {
            pick(&self.shared).available_permits() + pick(&self.nested).available_permits()
        };
        Load {
            running: usize::from(max_calls) + usize::from(nested_calls) - free(|lane| &lane.slots),
            waiting: self.waiting(),
            reserved_memory_mb: memory_mb as usize + nested_memory_mb as usize
                - free(|lane| &lane.memory_mb),
        }
    }
}
