//! The operator's view of the nodes: finding one among thousands, and draining it.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use skillhost_contract::agent::{AgentView, Capability};
use skillhost_contract::audit::Action;
use skillhost_contract::limits::page_size;
use skillhost_contract::overview::{Drain, FleetPage, FleetQuery};
use skillhost_contract::{Code, Key, Name, Result, Role};
use skillhost_registry::uninterrupted;
use skillhost_store::audit_entry;

use super::Agent;
use crate::Router;

fn position(agent: &Agent) -> (&str, &str) {
    (&agent.group, agent.node_id())
}

fn mentions<'a>(
    agent: &'a Agent,
    capabilities: impl Iterator<Item = &'a Capability>,
    text: &str,
) -> bool {
    let names = [agent.node_id(), &agent.group]
        .into_iter()
        .chain(capabilities.map(|capability| &capability.task_type));
    names
        .map(|name| &**name)
        .chain([agent.registration.name()])
        .any(|name| name.to_lowercase().contains(text))
}

impl Router {
    pub fn fleet(&self, viewer: &Key, query: &FleetQuery) -> Result<FleetPage> {
        let unreadable = || Code::BadRequest.because("the cursor is not one that a page gave");
        let after = query
            .cursor
            .as_deref()
            .map(|cursor| cursor.split_once('~').ok_or_else(unreadable))
            .transpose()?;
        let (text, now) = (
            query.q.as_deref().map(|text| text.trim().to_lowercase()),
            Instant::now(),
        );
        let (mut found, catalog) = (self.agents.all(), self.registry.catalog());
        found.retain(|agent| {
            agent.is_visible_to(viewer, &catalog)
                && after.is_none_or(|after| position(agent) > after)
                && text.as_ref().is_none_or(|text| {
                    mentions(
                        agent,
                        agent.list_visible_capabilities(viewer, &catalog),
                        text,
                    )
                })
                && query
                    .status
                    .is_none_or(|status| agent.vitals(now).status == status)
        });
        let limit = page_size(query.limit);
        let (more, order) = (found.len() > limit, |a: &Arc<Agent>, b: &Arc<Agent>| {
            position(a).cmp(&position(b))
        });
        if more {
            found.select_nth_unstable_by(limit, order);
            found.truncate(limit);
        }
        found.sort_unstable_by(order);
        Ok(FleetPage {
            next: found
                .last()
                .filter(|_| more)
                .map(|last| format!("{}~{}", last.group, last.node_id())),
            agents: found
                .iter()
                .map(|agent| agent.view(viewer, &catalog, now))
                .collect(),
        })
    }

    /// A drained node finishes what it has and gets nothing new, whatever its heartbeats say.
    pub async fn drain_agent(
        &self,
        caller: Arc<Key>,
        node_id: Name,
        drain: Drain,
    ) -> Result<AgentView> {
        caller.require(Role::Operator, "drain an agent")?;
        let (router, group) = (
            self.clone(),
            drain.group.unwrap_or_else(|| caller.group.clone()),
        );
        uninterrupted(async move {
            let (before, after, stored) = {
                let mut editor = router.agents.edit();
                let before = router
                    .agents
                    .node(&group, &node_id)
                    .filter(|_| caller.sees_group(&group));
                let before = before.ok_or_else(|| {
                    Code::NotFound
                        .because(format!("there is no node {node_id} in the group {group}"))
                })?;
                if before.drained == drain.drained {
                    return Ok(before.view(&caller, &router.registry.catalog(), Instant::now()));
                }
                let after = Arc::new(before.with_drain(drain.drained));
                editor.change(std::slice::from_ref(&before), vec![after.clone()]);
                let record = skillhost_store::AgentRecord::clone(&after);
                (
                    before,
                    after,
                    router
                        .registry
                        .store()
                        .replace_agents(Vec::new(), Some(record)),
                )
            };
            let stored = stored.await;
            if stored.is_err() {
                router.take_back(after.clone(), vec![before]);
            }
            router.wake_tasks_for(&after);
            stored?;
            let action = if drain.drained {
                Action::Drained
            } else {
                Action::Resumed
            };
            let entry = audit_entry(Some(&caller.name), action, node_id, json!({"group": group}));
            router.registry.store().audit(entry).await?;
            Ok(after.view(&caller, &router.registry.catalog(), Instant::now()))
        })
        .await
    }
}
