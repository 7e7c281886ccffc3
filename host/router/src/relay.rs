//! What an edge needs of its own router: this host's rules, for tasks that run elsewhere.

use std::pin::Pin;
use std::sync::Arc;

use skillhost_contract::stored::Ticket;
use skillhost_contract::{Key, Outcome, Result, TaskRequest};

use crate::stored::STORED_TIMEOUT_MS;
use crate::task::Task;
use crate::{Provenance, Router};

type Call = Pin<Box<dyn Future<Output = Result<Outcome>> + Send>>;

/// Answers the direct calls of every front door in the router's place.
pub type Relay = Box<dyn Fn(Arc<Key>, TaskRequest, Provenance) -> Call + Send + Sync>;

impl Router {
    /// Makes this host an edge. Only the first call counts.
    pub fn relay_through(&self, relay: Relay) {
        self.relay.set(relay).ok();
    }

    /// A direct call that goes round the relay.
    pub async fn invoke_here(
        &self,
        caller: Arc<Key>,
        request: TaskRequest,
        provenance: Provenance,
    ) -> Result<Outcome> {
        self.invoke_task(Task::direct(caller, request, provenance)?)
            .await
    }

    /// Permits a direct call, which counts against its key's limits until the answer is dropped.
    pub fn admit_call(
        &self,
        caller: Arc<Key>,
        request: TaskRequest,
        provenance: Provenance,
    ) -> Result<impl Send + use<>> {
        self.policy.load().admit(
            &Task::direct(caller, request, provenance)?,
            &self.registry.catalog(),
        )
    }

    /// Permits a stored task, and settles nothing that takes a catalog.
    pub fn admit_task(
        &self,
        caller: Arc<Key>,
        request: TaskRequest,
        provenance: Provenance,
    ) -> Result<Ticket> {
        let task = Task::new(caller, request, provenance, STORED_TIMEOUT_MS)?;
        self.policy
            .load()
            .admit_stored(&task, &self.registry.catalog())?;
        Ok(task.ticket(None))
    }
}
