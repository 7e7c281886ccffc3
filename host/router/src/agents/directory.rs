//! Every registered node, indexed so that calls and heartbeats take no lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use foldhash::fast::RandomState;
use parking_lot::{Mutex, MutexGuard};
use skillhost_contract::Name;
use skillhost_registry::Spellings;
use skillhost_store::AgentRecord;

use super::{Agent, Offer, Offers};

/// Past this many task types, those that no node offers are forgotten, as they are at a restart.
const MOST_TYPES: usize = 16_384;

/// Finding them takes a pass over every type, so it waits for this many to lose their nodes.
const VACANCIES_TO_A_PASS: usize = 1024;

#[derive(Default)]
pub(crate) struct Directory {
    /// By group and node id.
    nodes: papaya::HashMap<(Name, Name), Arc<Agent>, RandomState>,
    /// By group and task type.
    offers: papaya::HashMap<(Name, Name), Arc<Offers>, RandomState>,
    /// By group: the task types that have a node.
    provided: papaya::HashMap<Name, Spellings, RandomState>,
    /// How often a type has lost its last node while there were too many.
    vacancies: AtomicUsize,
    /// Node ids by group and name. Its lock orders all changes.
    names: Mutex<foldhash::HashMap<(Name, String), Name>>,
    /// In a cluster, the nodes that have changed since the store was last asked for all of them.
    changed: Mutex<Option<foldhash::HashSet<(Name, Name)>>>,
}

/// The right to change the directory.
pub(super) struct Editor<'a> {
    directory: &'a Directory,
    names: MutexGuard<'a, foldhash::HashMap<(Name, String), Name>>,
}

impl Directory {
    /// Each stored node starts with one `ttl` of grace.
    pub fn restore(records: Vec<AgentRecord>, now: Instant) -> Self {
        let directory = Self::default();
        directory.edit().change(
            &[],
            records
                .into_iter()
                .map(|record| Agent::new(record, None, now).into())
                .collect(),
        );
        directory
            .all()
            .iter()
            .for_each(|agent| agent.mark_heard_elsewhere());
        directory
    }

    pub fn node(&self, group: &Name, node_id: &Name) -> Option<Arc<Agent>> {
        self.nodes
            .pin()
            .get(&(group.clone(), node_id.clone()))
            .cloned()
    }

    pub fn all(&self) -> Vec<Arc<Agent>> {
        self.nodes.pin().values().cloned().collect()
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn offers(&self, group: &Name, task_type: &Name) -> Option<Arc<Offers>> {
        self.offers
            .pin()
            .get(&(group.clone(), task_type.clone()))
            .cloned()
    }

    /// The task types that have a node in a group.
    pub fn provided(&self, group: &Name) -> Spellings {
        self.provided.pin().get(group).cloned().unwrap_or_default()
    }

    /// The first thing that is found in any group that has a node.
    pub fn in_any_group<T>(&self, find: impl FnMut(&Name) -> Option<T>) -> Option<T> {
        self.provided.pin().keys().find_map(find)
    }

    pub(super) fn edit(&self) -> Editor<'_> {
        Editor {
            directory: self,
            names: self.names.lock(),
        }
    }
}

impl Editor<'_> {
    pub fn named(&self, group: &Name, name: &str) -> Option<Arc<Agent>> {
        self.directory
            .node(group, self.names.get(&(group.clone(), name.to_owned()))?)
    }

    pub fn forget_changes(&mut self) {
        *self.directory.changed.lock() = Some(foldhash::HashSet::default());
    }

    pub fn has_changed(&self, id: &(Name, Name)) -> bool {
        self.directory
            .changed
            .lock()
            .as_ref()
            .is_some_and(|changed| changed.contains(id))
    }

    /// Each task type's offers change in one step, so a node that replaces itself is never missed.
    pub fn change(&mut self, removed: &[Arc<Agent>], added: Vec<Arc<Agent>>) {
        let mut edited = foldhash::HashMap::<(Name, Name), Offers>::default();
        let leaving = removed.iter().map(|agent| (agent, false));
        for (agent, joins) in leaving.chain(added.iter().map(|agent| (agent, true))) {
            for (index, task_type) in agent.task_types().enumerate() {
                let offers = edited
                    .entry((agent.group.clone(), task_type.clone()))
                    .or_insert_with_key(|(group, task_type)| {
                        let published = self.directory.offers(group, task_type);
                        published.as_deref().cloned().unwrap_or_default()
                    });
                let agent = agent.clone();
                match joins {
                    true => offers.add(Offer { agent, index }),
                    false => offers.remove(&Offer { agent, index }),
                }
            }
        }
        if let Some(changed) = &mut *self.directory.changed.lock() {
            changed.extend(removed.iter().chain(&added).map(|agent| agent.id()));
        }
        let nodes = self.directory.nodes.pin();
        let name = |agent: &Agent| (agent.group.clone(), agent.registration.name().to_owned());
        let staying: foldhash::HashSet<_> = added.iter().map(|agent| agent.id()).collect();
        for agent in removed {
            self.names.remove(&name(agent));
            if !staying.contains(&agent.id()) {
                nodes.remove(&agent.id());
            }
        }
        for agent in added {
            self.names.insert(name(&agent), agent.node_id().clone());
            nodes.insert(agent.id(), agent);
        }
        for ((group, task_type), offers) in edited {
            self.publish(group, task_type, offers);
        }
    }

    fn publish(&self, group: Name, task_type: Name, offers: Offers) {
        let mut provided = self.directory.provided(&group);
        match offers.is_empty() {
            true => provided.remove(&task_type),
            false => provided.insert(&task_type),
        }
        if provided.names().next().is_none() {
            self.directory.provided.pin().remove(&group);
        } else {
            self.directory
                .provided
                .pin()
                .insert(group.clone(), provided);
        }
        let published = self.directory.offers.pin();
        let is_crowded = offers.is_empty() && published.len() > MOST_TYPES;
        if offers.is_empty() && offers.first_major.is_none() {
            published.remove(&(group, task_type));
        } else {
            published.insert((group, task_type), offers.into());
        }
        if is_crowded {
            let vacancies = self.directory.vacancies.fetch_add(1, Ordering::Relaxed);
            if vacancies.is_multiple_of(VACANCIES_TO_A_PASS) {
                published.retain(|_, offers| !offers.is_empty());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn types_whose_nodes_have_left_are_remembered_only_up_to_a_limit() {
        let node = |name: &str| {
            let capability = json!({"task_type": name, "version": "2"});
            let record = AgentRecord {
                registration: serde_json::from_value(
                    json!({"node_id": name, "capabilities": [capability]}),
                )
                .unwrap(),
                group: Name::fixed("group"),
                key: Name::fixed("key"),
                key_id: skillhost_contract::KeyId::generate(),
                majors: Default::default(),
                first_majors: Default::default(),
                drained: false,
            };
            Arc::new(Agent::new(record, None, Instant::now()))
        };
        let directory = Directory::default();
        directory.edit().change(&[], vec![node("stays")]);
        for nth in 1..=MOST_TYPES {
            assert_eq!(directory.offers.len(), nth);
            let leaver = node(&format!("leaves{nth}"));
            directory.edit().change(&[], vec![leaver.clone()]);
            directory.edit().change(&[leaver], Vec::new());
        }
        let stayer = directory.offers(&Name::fixed("group"), &Name::fixed("stays"));
        assert!(directory.offers.len() == 1 && stayer.is_some());
    }
}
