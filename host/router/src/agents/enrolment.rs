//! Takes a node's registration.

use std::sync::Arc;
use std::time::Instant;

use skillhost_contract::agent::{AgentRegistered, AgentRegistration};
use skillhost_contract::{Code, Key, Name, Result};
use skillhost_store::AgentRecord;

use super::rules::{check_form, check_rivals};
use super::{Agent, ids};
use crate::Router;
use crate::matching::near_misses;

impl Router {
    pub async fn register_agent(
        &self,
        caller: &Key,
        registration: AgentRegistration,
    ) -> Result<AgentRegistered> {
        check_form(&registration).map_err(|reason| Code::BadRequest.because(reason))?;
        let group = registration
            .group
            .clone()
            .unwrap_or_else(|| caller.group.clone());
        caller.require_group(&group)?;
        caller.require_provider_of(&registration.capabilities)?;
        self.check_address("endpoint", &registration.endpoint)
            .await?;
        self.check_address("metrics_url", &registration.metrics_url)
            .await?;

        let record = AgentRecord {
            registration,
            group,
            key: caller.name.clone(),
            key_id: caller.id.clone(),
            majors: Default::default(),
            first_majors: Default::default(),
            drained: false,
        };
        let router = self.clone();
        let agent =
            skillhost_registry::uninterrupted(async move { router.enrol(record).await }).await?;
        Ok(AgentRegistered {
            node_id: agent.node_id().clone(),
            group: agent.group.clone(),
            ttl: agent.ttl.as_secs_f64(),
            hints: agent
                .task_types()
                .filter_map(|task_type| self.hint(caller, task_type))
                .collect(),
        })
    }

    async fn enrol(&self, mut record: AgentRecord) -> Result<Arc<Agent>> {
        let now = Instant::now();
        let (agent, replaced, stored) = {
            let mut editor = self.agents.edit();
            let same_id = self
                .agents
                .node(&record.group, &record.registration.node_id);
            let same_name = editor.named(&record.group, record.registration.name());
            let same_name =
                same_name.filter(|other| *other.node_id() != record.registration.node_id);
            check_rivals(&record, same_id.as_deref(), same_name.as_deref(), now)?;
            let replaced: Vec<_> = same_id.iter().cloned().chain(same_name).collect();
            let most = self.policy.load().config.agents.max_nodes;
            if replaced.is_empty() && self.agents.len() >= most {
                return Err(Code::Overloaded
                    .because(format!("there are already {most} nodes (agents.max_nodes)")));
            }
            let catalog = self.registry.catalog();
            let offers = |name: &Name| self.agents.offers(&record.group, name);
            let default_major = |name: &Name| {
                let registered = catalog
                    .task_type(name)
                    .and_then(|known| known.default_major);
                registered.or_else(|| offers(name)?.default_major())
            };
            record.first_majors = record
                .registration
                .capabilities
                .iter()
                .filter_map(|own| {
                    Some((own.task_type.clone(), offers(&own.task_type)?.first_major?))
                })
                .collect();
            for capability in record
                .registration
                .capabilities
                .iter()
                .filter(|capability| capability.version.is_none())
            {
                let name = &capability.task_type;
                let earlier = replaced
                    .iter()
                    .filter(|earlier| earlier.key_id == record.key_id)
                    .find_map(|earlier| earlier.majors.get(name));
                record.majors.insert(
                    name.clone(),
                    earlier.copied().unwrap_or_else(|| default_major(name)),
                );
            }
            record.drained = replaced.iter().any(|earlier| earlier.drained);
            let agent = Arc::new(Agent::new(record.clone(), same_id.as_deref(), now));
            editor.change(&replaced, vec![agent.clone()]);
            (
                agent,
                replaced.clone(),
                self.registry
                    .store()
                    .replace_agents(ids(&replaced), Some(record)),
            )
        };
        if let Err(error) = stored.await {
            self.take_back(agent, replaced);
            return Err(error);
        }
        self.wake_tasks_for(&agent);
        Ok(agent)
    }

    /// Undoes a change that the store did not take, unless a later one has overtaken it.
    pub(super) fn take_back(&self, agent: Arc<Agent>, replaced: Vec<Arc<Agent>>) {
        let mut editor = self.agents.edit();
        if self
            .agents
            .node(&agent.group, agent.node_id())
            .is_some_and(|current| Arc::ptr_eq(&current, &agent))
        {
            editor.change(&[agent], replaced);
        }
    }

    /// Advice on a capability that is neither a registered type nor `domain.action[.vN]`.
    fn hint(&self, caller: &Key, task_type: &Name) -> Option<String> {
        let is_version = |part: &str| {
            part.strip_prefix('v')
                .is_some_and(|digits| digits.parse::<u32>().is_ok())
        };
        let is_tag = match task_type.split('.').collect::<Vec<_>>()[..] {
            [_, action] => !action.is_empty(),
            [_, action, version] => !action.is_empty() && is_version(version),
            _ => false,
        };
        if is_tag || self.registry.catalog().task_type(task_type).is_some() {
            return None;
        }
        let near = near_misses(self, caller, task_type).unwrap_or_default();
        Some(format!(
            "{task_type} is not a registered task type, and not of the form domain.action[.vN].{near}"
        ))
    }
}
