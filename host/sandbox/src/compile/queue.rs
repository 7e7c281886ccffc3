//! Limits concurrent compilations, and serves the waiting API keys round-robin.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use skillhost_contract::Name;
use tokio::sync::{Mutex, Semaphore, SemaphorePermit};

pub(super) struct CompileQueue {
    permits: Semaphore,
    /// Only the holder of a key's lock waits for `permits`. Both are FIFO, so a key's next
    /// compilation queues behind one from each other key.
    key_locks: parking_lot::Mutex<HashMap<Option<Name>, Weak<Mutex<()>>>>,
}

impl CompileQueue {
    pub fn new(max_parallel: usize) -> Self {
        Self {
            permits: Semaphore::new(max_parallel),
            key_locks: parking_lot::Mutex::default(),
        }
    }

    /// Waits for a permit on behalf of `key_name`, which is `None` for the host's own work.
    pub async fn acquire_permit(&self, key_name: Option<Name>) -> Option<SemaphorePermit<'_>> {
        let key_lock = self.get_key_lock(key_name);
        let _guard = key_lock.lock().await;
        self.permits.acquire().await.ok()
    }

    fn get_key_lock(&self, key_name: Option<Name>) -> Arc<Mutex<()>> {
        let mut key_locks = self.key_locks.lock();
        key_locks.retain(|_, key_lock| key_lock.strong_count() > 0);
        let entry = key_locks.entry(key_name).or_default();
        let key_lock = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&key_lock);
        key_lock
    }
}
