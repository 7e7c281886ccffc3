//! Discovery: nodes register, send heartbeats and leave.

mod agent;
mod credential;
mod directory;
mod enrolment;
mod exposition;
mod fleet;
mod leases;
mod offers;
mod polls;
mod rules;
mod scrape;
mod shared;
mod worker;

use std::sync::Arc;
use std::time::Instant;

use skillhost_contract::agent::{AgentList, Heartbeat, anothers_node, no_such_node};
use skillhost_contract::{Code, Key, Name, Result};

pub(crate) use agent::{Agent, Vitals};
pub(crate) use credential::Signer;
pub(crate) use directory::Directory;
pub(crate) use leases::{Leases, Receipt, WaitingPoll, lease_host, lost_lease};
pub(crate) use offers::{Offer, Offers, Pool};
pub(crate) use shared::Beat;

use crate::Router;

impl Router {
    fn wake_tasks_for(&self, agent: &Agent) {
        self.lines.wake(agent.task_types());
    }

    /// A node that this key may alter.
    fn own_node(&self, caller: &Key, node_id: &Name) -> Result<Arc<Agent>> {
        let anywhere = || {
            self.agents
                .in_any_group(|group| self.agents.node(group, node_id))
        };
        let agent = self
            .agents
            .node(&caller.group, node_id)
            .or_else(|| caller.is_admin().then(anywhere).flatten());
        match agent {
            Some(agent) if agent.key_id == caller.id || caller.is_admin() => Ok(agent),
            Some(_) => Err(anothers_node(node_id)),
            None => Err(no_such_node(node_id)),
        }
    }

    /// Touches memory only.
    pub fn heartbeat(&self, caller: &Key, node_id: &Name, heartbeat: Heartbeat) -> Result<()> {
        if heartbeat.cpu_percent.is_some_and(|cpu| cpu < 0.0)
            || heartbeat
                .success_rate
                .is_some_and(|rate| !(0.0..=1.0).contains(&rate))
        {
            return Err(Code::BadRequest
                .because("cpu_percent cannot be negative, and success_rate is from 0 to 1"));
        }
        let agent = self.own_node(caller, node_id)?;
        if agent.beat(heartbeat, Instant::now()) {
            self.wake_tasks_for(&agent);
        }
        Ok(())
    }

    /// Takes effect at once. Attempts that are running may finish.
    pub async fn unregister_agent(&self, caller: &Key, node_id: &Name) -> Result<()> {
        let agent = self.own_node(caller, node_id)?;
        self.remove_nodes(|| Vec::from_iter(self.agents.node(&agent.group, node_id)))
            .await
    }

    pub(crate) async fn remove_agents(&self, doomed: impl Fn(&Agent) -> bool) -> Result<()> {
        let all = || self.agents.all().into_iter();
        self.remove_nodes(|| all().filter(|agent| doomed(agent)).collect())
            .await
    }

    /// `pick` runs while nothing else can change the directory.
    async fn remove_nodes(&self, pick: impl FnOnce() -> Vec<Arc<Agent>>) -> Result<()> {
        let (stored, mut removed) = {
            let mut editor = self.agents.edit();
            let removed = pick();
            if removed.is_empty() {
                return Ok(());
            }
            editor.change(&removed, Vec::new());
            for agent in &removed {
                agent.pulse.lock().polls.clear();
                self.wake_tasks_for(agent);
            }
            (
                self.registry.store().replace_agents(ids(&removed), None),
                removed,
            )
        };
        // A refused change changes nothing, so that trying again finds the node.
        stored.await.inspect_err(|_| {
            let mut editor = self.agents.edit();
            removed.retain(|agent| self.agents.node(&agent.group, agent.node_id()).is_none());
            editor.change(&[], removed);
        })
    }

    /// The nodes of the key's group that it may call or manages; an admin sees every group's.
    pub fn list_agents(&self, caller: &Key) -> AgentList {
        let (now, catalog) = (Instant::now(), self.registry.catalog());
        let visible = self
            .agents
            .all()
            .into_iter()
            .filter(|agent| agent.is_visible_to(caller, &catalog));
        let mut agents: Vec<_> = visible
            .map(|agent| agent.view(caller, &catalog, now))
            .collect();
        agents.sort_by(|a, b| (&a.group, &a.node_id).cmp(&(&b.group, &b.node_id)));
        AgentList { agents }
    }

    /// The public key that agents check the host's credential with, as a JWK set.
    pub fn credential_keys(&self) -> serde_json::Value {
        self.signer.jwks()
    }
}

fn ids(agents: &[Arc<Agent>]) -> Vec<(Name, Name)> {
    agents.iter().map(|agent| agent.id()).collect()
}
