//! What outlives one request: the calls that wait for an answer, and sessions' log levels.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use skillhost_contract::tool::client::LogLevel;
use skillhost_contract::{Code, Config, Key, KeyId, Result};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::line::Reply;
use super::{Conversation, Session};

/// Nothing says when a session has ended, so the least used are forgotten.
const MOST_LOG_LEVELS: usize = 16_384;

/// Waiting calls may hold one part in this many of the pool's slots, and of its memory.
const POOL_SHARE: usize = 4;

pub struct Desk {
    waiting: Mutex<HashMap<String, Waiting>>,
    log_levels: Cache<(KeyId, Uuid), LogLevel>,
}

impl Default for Desk {
    fn default() -> Self {
        Self {
            waiting: Mutex::default(),
            log_levels: Cache::new(MOST_LOG_LEVELS),
        }
    }
}

pub(super) struct Waiting {
    caller: KeyId,
    memory_mb: u64,
    pub reply: oneshot::Sender<Reply>,
    /// The call itself, while no request is open for it.
    pub parked: Option<Conversation>,
}

/// A place among the waiting calls, which is given up on drop.
pub(super) struct Ticket {
    desk: Arc<Desk>,
    /// Random, and of use only with the caller's key.
    pub id: String,
    pub reply: oneshot::Receiver<Reply>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        // Bound to a name, so that a parked call is dropped after the lock.
        let _waiting = self.desk.waiting.lock().remove(&self.id);
    }
}

impl Desk {
    pub(super) fn wait(
        self: &Arc<Self>,
        caller: &Key,
        memory_mb: u64,
        config: &Config,
    ) -> Result<Ticket> {
        let mut all = self.waiting.lock();
        let own = all.values().filter(|one| one.caller == caller.id).count();
        if own >= config.mcp.max_waiting {
            return Err(Code::RateLimited.because(format!(
                "{own} calls by the key {} already wait for its answers (mcp.max_waiting)",
                caller.name
            )));
        }
        if all.len() >= usize::from(config.pool.max_calls).div_ceil(POOL_SHARE) {
            return Err(Code::Overloaded.because(
                "as many calls wait for their clients as the pool can spare (pool.max_calls)",
            ));
        }
        let held_mb: u64 = all.values().map(|one| one.memory_mb).sum();
        if held_mb > 0 && held_mb + memory_mb > u64::from(config.pool.memory_mb) / POOL_SHARE as u64
        {
            return Err(Code::Overloaded.because(
                "calls that wait for their clients hold all the memory that the pool can spare (pool.memory_mb)",
            ));
        }
        let (id, (sender, reply)) = (Uuid::new_v4().to_string(), oneshot::channel());
        let waiting = Waiting {
            caller: caller.id.clone(),
            memory_mb,
            reply: sender,
            parked: None,
        };
        all.insert(id.clone(), waiting);
        Ok(Ticket {
            desk: self.clone(),
            id,
            reply,
        })
    }

    /// Gives the call back if it has stopped waiting.
    pub(super) fn park(&self, id: &str, call: Conversation) -> Option<Conversation> {
        match self.waiting.lock().get_mut(id) {
            Some(waiting) => waiting.parked.replace(call),
            None => Some(call),
        }
    }

    /// Gives a waiting call once, and only to its caller. `parked_tool` is the tool that a request
    /// takes up again, or `None` for an answer to a call whose request is still open.
    pub(super) fn take(
        &self,
        caller: &Key,
        id: &str,
        parked_tool: Option<&str>,
    ) -> Option<Waiting> {
        let mut all = self.waiting.lock();
        let waiting = all.get(id)?;
        let tool = waiting.parked.as_ref().map(|call| call.tool.as_str());
        (waiting.caller == caller.id && tool == parked_tool).then(|| all.remove(id))?
    }

    pub(in crate::mcp) fn set_log_level(&self, caller: &Key, session: &Session, level: LogLevel) {
        self.log_levels
            .insert((caller.id.clone(), session.id), level);
    }

    pub(super) fn log_level(&self, caller: &Key, session: &Session) -> Option<LogLevel> {
        self.log_levels.get(&(caller.id.clone(), session.id))
    }
}
