//! The tasks that have not settled, and the bound on them.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use skillhost_contract::config;
use skillhost_contract::{Code, KeyId, Result, Tally, TaskId};

use super::live::Live;

#[derive(Default)]
pub(crate) struct Queue(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    tasks: HashMap<TaskId, Arc<Live>>,
    tally: Tally,
}

impl Queue {
    /// Tasks that were accepted before a restart have no `bound`.
    pub fn add(&self, live: Arc<Live>, bound: Option<&config::Queue>) -> Result<()> {
        let size = live.ticket.request.queued_bytes();
        let inner = &mut *self.0.lock();
        if inner.tasks.contains_key(&live.ticket.id) {
            return Err(
                Code::Overloaded.because("a task with this id is being accepted: try again")
            );
        }
        if let Some(bound) = bound {
            if bound.is_full(inner.tally.all(), size) {
                return Err(Code::Overloaded
                    .because("the queue is full (queue.max_tasks, queue.max_payload_mb)"));
            }
            if bound.is_half(inner.tally.of(&live.ticket.caller_id)) {
                return Err(Code::Overloaded.because(
                    "this key holds half of the queue (queue.max_tasks, queue.max_payload_mb)",
                ));
            }
        }
        inner.tally.add(live.ticket.caller_id.clone(), 1, size);
        inner.tasks.insert(live.ticket.id, live);
        Ok(())
    }

    /// Leaves a newer copy of the same task where it is.
    pub fn remove(&self, live: &Arc<Live>) {
        let size = live.ticket.request.queued_bytes();
        let inner = &mut *self.0.lock();
        let Entry::Occupied(held) = inner.tasks.entry(live.ticket.id) else {
            return;
        };
        if !Arc::ptr_eq(held.get(), live) {
            return;
        }
        held.remove();
        inner.tally.remove(&live.ticket.caller_id, size);
    }

    /// Whether any task is from such a key.
    pub fn has_caller(&self, wanted: impl Fn(&KeyId) -> bool) -> bool {
        self.0.lock().tally.callers().any(wanted)
    }

    pub fn get(&self, id: TaskId) -> Option<Arc<Live>> {
        self.0.lock().tasks.get(&id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Live>> {
        self.0.lock().tasks.values().cloned().collect()
    }

    pub fn len(&self) -> usize {
        self.0.lock().tasks.len()
    }
}
