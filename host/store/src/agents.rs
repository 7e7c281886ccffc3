//! Agents' registrations, and the key that the host proves itself to them with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skillhost_contract::agent::AgentRegistration;
use skillhost_contract::{KeyId, Name, Result};

use crate::cluster::{Topic, announce};
use crate::sql::{Row, json, params, unavailable};
use crate::writer::Space;
use crate::{Owner, Store};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentRecord {
    pub registration: AgentRegistration,
    pub group: Name,
    /// The name of the key that registered it.
    pub key: Name,
    pub key_id: KeyId,
    /// For each capability with no version, the default major when it was first registered.
    pub majors: BTreeMap<Name, Option<u32>>,
    /// For each type, the first major that any node offered, so that a restart does not change it.
    #[serde(default)]
    pub first_majors: BTreeMap<Name, u32>,
    /// Whether an operator keeps new tasks from it.
    #[serde(default)]
    pub drained: bool,
}

impl Store {
    /// As of every change that has been asked for so far.
    pub fn agents(&self) -> impl Future<Output = Result<Vec<AgentRecord>>> + use<> {
        self.write_one(|sql| sql.all("SELECT record FROM agents", &[], Row::json))
    }

    /// Removes nodes, by group and id, and then adds one. Calls take effect in the order made.
    pub fn replace_agents(
        &self,
        removed: Vec<(Name, Name)>,
        added: Option<AgentRecord>,
    ) -> impl Future<Output = Result<()>> + use<> {
        self.write_using(Space::reserve_if(added.is_none()), move |sql| {
            for (group, node_id) in removed {
                sql.execute(
                    "DELETE FROM agents WHERE group_name = ?1 AND node_id = ?2",
                    params![group, node_id],
                )?;
            }
            if let Some(agent) = added {
                sql.execute(
                    "INSERT INTO agents (group_name, node_id, record) VALUES (?1, ?2, ?3)
                     ON CONFLICT (group_name, node_id) DO UPDATE SET record = ?3",
                    params![agent.group, agent.registration.node_id, json(&agent)?],
                )?;
                for capability in &agent.registration.capabilities {
                    sql.execute(
                        "INSERT INTO agent_task_types (name, owner, owner_id) SELECT ?1, ?2, ?3
                         WHERE NOT EXISTS (SELECT 1 FROM task_types WHERE name = ?1) ON CONFLICT DO NOTHING",
                        params![capability.task_type, agent.key, agent.key_id],
                    )?;
                }
            }
            announce(sql, Topic::Agents)
        })
    }

    /// Returns the key whose node provided `task_type` before any skill did, even if it has left.
    pub async fn get_first_agent_provider(&self, task_type: Name) -> Result<Option<Owner>> {
        let select = "SELECT owner_id, owner FROM agent_task_types WHERE name = ?1";
        self.read(move |sql| sql.first(select, params![task_type], Owner::read))
            .await
    }

    /// A value that is chosen once for the store: `fresh`, unless there is one already.
    pub async fn setting(&self, name: &'static str, fresh: Vec<u8>) -> Result<Vec<u8>> {
        self.write(move |sql| {
            sql.execute(
                "INSERT INTO settings (name, value) VALUES (?1, ?2) ON CONFLICT DO NOTHING",
                params![name, fresh],
            )?;
            sql.first(
                "SELECT value FROM settings WHERE name = ?1",
                params![name],
                Row::bytes,
            )?
            .ok_or_else(|| unavailable(name))
        })
        .await
    }
}
