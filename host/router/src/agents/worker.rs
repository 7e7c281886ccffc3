//! A worker registers by polling.

use std::sync::Arc;

use skillhost_contract::agent::{AgentRegistration, LeaseRequest};
use skillhost_contract::{Code, Key, Result};
use tokio::sync::MutexGuard;

use super::Agent;
use crate::Router;

/// Whether a poll asks for nothing that its node has not registered.
fn covers(known: &Agent, request: &LeaseRequest) -> bool {
    let own = &known.registration;
    request
        .capabilities
        .iter()
        .all(|capability| own.capabilities.contains(capability))
        && request
            .idempotent
            .is_none_or(|idempotent| idempotent == own.idempotent)
}

impl Router {
    /// The node of a poll. If its registration had to change, the guard is to be held until the
    /// poll is waiting.
    pub(crate) async fn worker(
        &self,
        caller: &Key,
        request: &LeaseRequest,
    ) -> Result<(Arc<Agent>, Option<MutexGuard<'_, ()>>)> {
        let covering =
            |known: &Option<Arc<Agent>>| known.clone().filter(|known| covers(known, request));
        if let Some(agent) = covering(&self.known_worker(caller, request)?) {
            return Ok((agent, None));
        }
        let enrolling = self.leases.enrolling.lock().await;
        let known = self.known_worker(caller, request)?;
        if let Some(agent) = covering(&known) {
            return Ok((agent, None));
        }
        let mut registration = known.as_ref().map_or_else(
            || AgentRegistration::new(request.node_id.clone(), Vec::new()),
            |known| known.registration.clone(),
        );
        // A node may poll for each capability separately. Another version of a type replaces
        // the old one, unless that is still being polled for.
        registration.capabilities.retain(|own| {
            let replaced = request
                .capabilities
                .iter()
                .any(|new| new.task_type == own.task_type);
            let wanted = known.as_ref().is_some_and(|known| known.has_poll(own));
            !replaced || (wanted && !request.capabilities.contains(own))
        });
        registration
            .capabilities
            .extend(request.capabilities.iter().cloned());
        registration.idempotent = request.idempotent.unwrap_or(registration.idempotent);
        self.register_agent(caller, registration).await?;
        Ok((self.own_node(caller, &request.node_id)?, Some(enrolling)))
    }

    fn known_worker(&self, caller: &Key, request: &LeaseRequest) -> Result<Option<Arc<Agent>>> {
        let known = self.agents.node(&caller.group, &request.node_id);
        match known.filter(|known| known.key_id == caller.id) {
            Some(known) if !known.is_worker() => Err(Code::Conflict.because(format!(
                "{} has an endpoint, so its tasks are pushed to it",
                request.node_id
            ))),
            known => Ok(known),
        }
    }
}
