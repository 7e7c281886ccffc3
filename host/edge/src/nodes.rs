//! Agents and workers that reach the hub through the edge. The hub knows them all under the edge's
//! key, so the edge keeps each local key to its own nodes and its own `may_provide`.

use std::time::Duration;

use http::Method;
use serde::Serialize;
use skillhost_contract::agent::{
    AgentList, AgentRegistration, Capability, Heartbeat, LeaseRequest, anothers_node, no_such_node,
};
use skillhost_contract::limits::LONGEST_WAIT;
use skillhost_contract::{Code, Key, Name, Result, Role};

use crate::enrolling::Enrolment;
use crate::hub::Miss;
use crate::{Edge, Passed};

impl Edge {
    /// `is_forwarded` says that the request reached this edge through a reverse proxy.
    pub async fn register_agent(
        &self,
        caller: &Key,
        mut agent: AgentRegistration,
        is_forwarded: bool,
    ) -> Result<Passed> {
        // The node joins the group of the edge's key, unless an admin names another.
        agent.group.take_if(|group| *group == caller.group);
        if let Some(group) = &agent.group {
            caller.require_group(group)?;
        }
        let mut request = self
            .hub
            .request(Method::POST, "agents", Duration::ZERO)
            .json(&agent);
        // The caller may be on another machine, so the hub must not accept a loopback endpoint.
        if is_forwarded || !self.router.is_on_loopback() {
            request = request.header(http::header::VIA, "1.1 skillhost-edge");
        }
        let (node_id, name) = (&agent.node_id, agent.name());
        // A revocation waits for the answer, and then removes the node.
        let (_open, is_new) = self
            .claim(caller, node_id, Some(name), &agent.capabilities)
            .await?;
        let answer = self.enrol(caller, node_id, is_new, request).await?;
        if name != &**node_id {
            self.store()
                .pass_name_to(node_id.clone(), name.into(), caller.name.clone())
                .await?;
        }
        Ok(answer)
    }

    /// `None` if the key is revoked first, or the edge begins to shut down.
    pub async fn lease(&self, caller: &Key, poll: LeaseRequest) -> Result<Option<Passed>> {
        let wait = poll.wait_ms.map_or(LONGEST_WAIT, Duration::from_millis);
        let request = self
            .hub
            .request(Method::POST, "leases", wait.min(LONGEST_WAIT))
            .json(&poll);
        let (mut open, is_new) = self
            .claim(caller, &poll.node_id, None, &poll.capabilities)
            .await?;
        let lease = self.enrol(caller, &poll.node_id, is_new, request);
        let lease = tokio::select! {
            biased;
            () = open.revoked() => None,
            lease = self.router.unless_draining(lease) => lease,
        };
        // Another edge on the same store may have revoked it.
        lease.filter(|_| self.is_current(caller)).transpose()
    }

    fn is_current(&self, caller: &Key) -> bool {
        let keyring = self.router.registry().keyring();
        keyring.named(&caller.name).as_deref() == Some(caller)
    }

    /// Makes sure that the node is the caller's, and says whether it is new.
    async fn claim(
        &self,
        caller: &Key,
        node_id: &Name,
        name: Option<&str>,
        capabilities: &[Capability],
    ) -> Result<(Enrolment, bool)> {
        self.check_single_group(caller)?;
        caller.require_provider_of(capabilities)?;
        let _claiming = self.claiming.read().await;
        let is_known = name.is_none() && self.owns(caller, node_id).await?;
        let name = name.unwrap_or(node_id);
        let is_new = match is_known {
            true => false,
            // With no capabilities it would take over those of a node that is not this key's.
            false if capabilities.is_empty() => {
                return Err(Code::BadRequest.because("list the node's capabilities"));
            }
            false => {
                self.store()
                    .claim_node(node_id.clone(), name.into(), caller.name.clone())
                    .await?
            }
        };
        let enrolment = self.enrolling.lock().begin(&caller.name, [node_id, name]);
        // A revocation before now has not seen this request.
        match self.is_current(caller) {
            true => Ok((enrolment, is_new)),
            false => {
                Err(Code::Unauthorized.because(format!("the key {} has been revoked", caller.name)))
            }
        }
    }

    async fn enrol(
        &self,
        caller: &Key,
        node_id: &Name,
        is_new: bool,
        request: reqwest::RequestBuilder,
    ) -> Result<Passed> {
        let answer = self.hub.send_for(caller, request).await;
        if is_new && matches!(answer, Err(Miss::Unsent(_) | Miss::Refused(_))) {
            self.store().release_node(node_id.clone()).await?;
        }
        Ok(answer?)
    }

    async fn owns(&self, caller: &Key, node_id: &Name) -> Result<bool> {
        Ok(self.store().node_owner(node_id.clone()).await?.as_ref() == Some(&caller.name))
    }

    async fn require_node(&self, caller: &Key, node_id: &Name) -> Result<()> {
        match self.store().node_owner(node_id.clone()).await? {
            owner if caller.is_admin() || owner.as_ref() == Some(&caller.name) => Ok(()),
            Some(_) => Err(anothers_node(node_id)),
            None => Err(no_such_node(node_id)),
        }
    }

    pub async fn heartbeat(
        &self,
        caller: &Key,
        node_id: &Name,
        heartbeat: Heartbeat,
    ) -> Result<Passed> {
        self.require_node(caller, node_id).await?;
        self.post(caller, &format!("agents/{node_id}/heartbeat"), &heartbeat)
            .await
    }

    pub async fn unregister_agent(&self, caller: &Key, node_id: Name) -> Result<Passed> {
        self.require_node(caller, &node_id).await?;
        let answer = self.hub.send_for(caller, self.removal(&node_id)).await;
        if answer.as_ref().err().is_none_or(Miss::is_not_found) {
            self.store().release_node(node_id).await?;
        }
        Ok(answer?)
    }

    pub(crate) fn removal(&self, node_id: &Name) -> reqwest::RequestBuilder {
        self.hub
            .request(Method::DELETE, &format!("agents/{node_id}"), Duration::ZERO)
    }

    pub async fn list_agents(&self, caller: &Key) -> Result<AgentList> {
        let mut list: AgentList = self.get(caller, "agents").await?.json()?;
        let catalog = self.router.registry().catalog().clone();
        for agent in &mut list.agents {
            if !caller.acts_as(Role::Operator) && !self.owns(caller, &agent.node_id).await? {
                (agent.endpoint, agent.metadata) = Default::default();
                agent
                    .capabilities
                    .retain(|capability| catalog.is_callable_by(caller, &capability.task_type));
            }
        }
        list.agents.retain(|agent| !agent.capabilities.is_empty());
        Ok(list)
    }

    /// For what any key at the hub may read.
    pub async fn get(&self, caller: &Key, path: &str) -> Result<Passed> {
        let request = self.hub.request(Method::GET, path, Duration::ZERO);
        Ok(self.hub.send_for(caller, request).await?)
    }

    /// For what the caller has been found to have the right to.
    pub async fn post(&self, caller: &Key, path: &str, body: &impl Serialize) -> Result<Passed> {
        let request = self
            .hub
            .request(Method::POST, path, Duration::ZERO)
            .json(body);
        Ok(self.hub.send_for(caller, request).await?)
    }
}
