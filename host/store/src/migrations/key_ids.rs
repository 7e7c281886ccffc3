//! The part of migration 002 that rewrites JSON records.
//!
//! It declares its own types, so that later changes to the records cannot change its result.

use std::collections::HashSet;

use serde::Deserialize;
use skillhost_contract::Result;

use crate::sql::{Row, Sql, params};

#[derive(Deserialize)]
struct KeyRecord {
    name: String,
    role: String,
}

#[derive(Deserialize)]
struct SkillRecord {
    registered_by: String,
}

#[derive(Deserialize)]
struct AgentRecord {
    key: String,
    registration: Registration,
}

#[derive(Deserialize)]
struct Registration {
    capabilities: Vec<Capability>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Capability {
    Name(String),
    Map { task_type: String },
}

pub(super) fn backfill_records(sql: &mut dyn Sql) -> Result<()> {
    mark_admin_registrations(sql)?;
    add_agent_key_ids(sql)
}

/// Adds the member `?3`, which ends in a comma, to the JSON object in `record`.
const PREPEND_MEMBER: &str = "record = '{' || ?3 || substr(record, 2)";

fn mark_admin_registrations(sql: &mut dyn Sql) -> Result<()> {
    let keys: Vec<KeyRecord> = sql.all("SELECT record FROM api_keys", &[], Row::json)?;
    let admins = keys.into_iter().filter(|key| key.role == "admin");
    let admin_names: HashSet<String> = admins.map(|key| key.name).collect();
    let read_key = |row: &mut Row| Ok((row.text()?, row.text()?));
    for (name, version) in sql.all("SELECT name, version FROM skills", &[], read_key)? {
        // One at a time, as a record may hold a megabyte of schemas.
        let select = "SELECT record FROM skills WHERE name = ?1 AND version = ?2";
        let record: Option<SkillRecord> = sql.first(select, params![name, version], Row::json)?;
        if record.is_some_and(|record| admin_names.contains(&record.registered_by)) {
            sql.execute(
                &format!("UPDATE skills SET {PREPEND_MEMBER} WHERE name = ?1 AND version = ?2"),
                params![name, version, "\"registered_by_admin\":true,"],
            )?;
        }
    }
    Ok(())
}

fn add_agent_key_ids(sql: &mut dyn Sql) -> Result<()> {
    let agents: Vec<(String, String, AgentRecord)> = sql.all(
        "SELECT group_name, node_id, record FROM agents ORDER BY group_name, node_id",
        &[],
        |row| Ok((row.text()?, row.text()?, row.json()?)),
    )?;
    for (group, node_id, AgentRecord { key, registration }) in agents {
        sql.execute(
            &format!("UPDATE agents SET {PREPEND_MEMBER} WHERE group_name = ?1 AND node_id = ?2"),
            params![group, node_id, format!("\"key_id\":\"{key}\",")],
        )?;
        for capability in registration.capabilities {
            let (Capability::Name(task_type) | Capability::Map { task_type }) = capability;
            sql.execute(
                "INSERT INTO agent_task_types (name, owner, owner_id) SELECT ?1, ?2, ?2
                 WHERE NOT EXISTS (SELECT 1 FROM task_types WHERE name = ?1) ON CONFLICT DO NOTHING",
                params![task_type, key],
            )?;
        }
    }
    Ok(())
}
