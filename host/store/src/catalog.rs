//! Skill versions, their components, and who owns each task type.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use skillhost_contract::audit::AuditEntry;
use skillhost_contract::grant::Execution;
use skillhost_contract::{Code, Digest, Key, KeyId, Manifest, Name, Result, Status};

use crate::Store;
use crate::cluster::{Topic, announce};
use crate::sql::{Row, json, params};
use crate::writer::Space;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SkillRecord {
    /// With today's `status` and `allowed_agents`, and the schemas that the component stated.
    pub manifest: Manifest,
    pub component: Option<Digest>,
    #[serde(default)]
    pub execution: Execution,
    /// The name of the key that registered it.
    pub registered_by: Name,
    /// Absent in the catalog of a hub that is older than its edge.
    #[serde(default)]
    pub registered_by_admin: bool,
    /// The owner of the skill's name, copied from its [`TypeRecord`].
    #[serde(skip, default = "KeyId::generate")]
    pub owner_id: KeyId,
    pub registered_at: Timestamp,
    pub declared: Declared,
    /// A version that was never active stays private when it is retired.
    pub was_active: bool,
    /// When it was deprecated: tasks that were accepted before then still run.
    pub deprecated_at: Option<Timestamp>,
    /// Its author cannot undo what an operator retired.
    pub retired_by_operator: bool,
    /// The commit that last changed it.
    pub commit: Option<String>,
    /// The author's reason.
    pub accepted_behavior_change: Option<String>,
    /// Whether it answers otherwise than the version before it, which then cannot stand in.
    pub changes_behavior: bool,
    pub pruned: bool,
}

impl SkillRecord {
    /// Its component, unless that has been pruned.
    pub fn held_component(&self) -> Option<Digest> {
        self.component.filter(|_| !self.pruned)
    }
}

/// What the manifest said when it was last registered. Only a change to these is applied, so
/// registering an unchanged file never undoes a rollback.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    pub status: Status,
    pub allowed_agents: Vec<Name>,
}

/// The key that a task type belongs to.
#[derive(Debug, Clone, PartialEq)]
pub struct Owner {
    pub id: KeyId,
    pub name: Name,
}

impl Owner {
    pub(crate) fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.parsed()?,
            name: row.parsed()?,
        })
    }
}

impl From<&Key> for Owner {
    fn from(key: &Key) -> Self {
        Self {
            id: key.id.clone(),
            name: key.name.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct TypeRecord {
    pub name: Name,
    /// The key that first registered it, or that it was transferred to.
    pub owner: Owner,
    /// The first major to be activated, which is the default until another is promoted.
    pub first_major: Option<u32>,
    pub default_major: Option<u32>,
    /// 1 when it is first stored.
    pub revision: i64,
}

/// Changes that are committed together or not at all.
#[derive(Default)]
pub struct CatalogEdit {
    /// Each with the revision after the one that the edit was checked against.
    pub types: Vec<TypeRecord>,
    pub skills: Vec<SkillRecord>,
    pub components: Vec<(Digest, bytes::Bytes)>,
    pub audit: Vec<AuditEntry>,
}

impl Store {
    /// The types whose revision is not the `known` one, and the versions of those that are skills.
    pub async fn catalog(
        &self,
        known: impl Fn(&Name) -> Option<i64> + Send + 'static,
    ) -> Result<(Vec<TypeRecord>, Vec<SkillRecord>)> {
        self.read(move |sql| {
            let mut types = sql.all(
                "SELECT name, owner_id, owner, first_major, default_major, revision FROM task_types",
                &[],
                |row| {
                    Ok(TypeRecord {
                        name: row.parsed()?,
                        owner: Owner::read(row)?,
                        first_major: row.optional(Row::integer)?,
                        default_major: row.optional(Row::integer)?,
                        revision: row.integer()?,
                    })
                },
            )?;
            types.retain(|record| known(&record.name) != Some(record.revision));
            let mut skills = Vec::new();
            for TypeRecord { name, owner, .. } in &types {
                skills.extend(sql.all(
                    "SELECT record FROM skills WHERE name = ?1",
                    params![name],
                    |row| Ok(SkillRecord { owner_id: owner.id.clone(), ..row.json()? }),
                )?);
            }
            Ok((types, skills))
        })
        .await
    }

    /// Gives `conflict`, and changes nothing, if a type has changed since the edit was checked.
    pub async fn edit_catalog(&self, edit: CatalogEdit) -> Result<()> {
        let is_retired = |skill: &SkillRecord| skill.manifest.status.is_retired();
        let space =
            Space::reserve_if(edit.components.is_empty() && edit.skills.iter().any(is_retired));
        self.write_using(space, move |sql| {
            for TypeRecord { name, owner, first_major, default_major, revision } in &edit.types {
                // A transfer also moves the claim of the previous owner's nodes.
                sql.execute(
                    "UPDATE agent_task_types SET owner = ?2, owner_id = ?3
                     WHERE name = ?1 AND owner_id <> ?3 AND owner_id = (SELECT owner_id FROM task_types WHERE name = ?1)",
                    params![name, owner.name, owner.id],
                )?;
                let changed = sql.execute(
                    "INSERT INTO task_types (name, owner, default_major, revision, first_major, owner_id) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                     ON CONFLICT (name) DO UPDATE SET owner = ?2, default_major = ?3, revision = ?4, first_major = ?5, owner_id = ?6
                     WHERE task_types.revision = ?4 - 1",
                    params![name, owner.name, default_major.map(i64::from), revision, first_major.map(i64::from), owner.id],
                )?;
                if changed == 0 {
                    return Err(Code::Conflict.because(format!("{name} was changed by someone else meanwhile: try again")));
                }
            }
            for (digest, wasm) in &edit.components {
                sql.execute(
                    "INSERT INTO components (digest, wasm) VALUES (?1, ?2) ON CONFLICT DO NOTHING",
                    params![digest.to_string(), wasm],
                )?;
            }
            for skill in &edit.skills {
                let (name, version) = (&skill.manifest.name, skill.manifest.version.to_string());
                sql.execute(
                    "INSERT INTO skills (name, version, component, record) VALUES (?1, ?2, ?3, ?4)
                     ON CONFLICT (name, version) DO UPDATE SET component = ?3, record = ?4",
                    params![name, version, skill.held_component().map(|digest| digest.to_string()), json(skill)?],
                )?;
            }
            if edit.skills.iter().any(|skill| skill.pruned) {
                sql.execute("DELETE FROM components WHERE digest NOT IN (SELECT component FROM skills WHERE component IS NOT NULL)", &[])?;
                sql.reclaim()?;
            }
            edit.audit.iter().try_for_each(|entry| crate::audit::append(sql, entry))?;
            announce(sql, Topic::Catalog)
        })
        .await
    }

    /// The bytes of a component, checked against their hash.
    pub async fn component(&self, digest: Digest) -> Result<Vec<u8>> {
        self.read(move |sql| {
            let wasm = sql.first(
                "SELECT wasm FROM components WHERE digest = ?1",
                params![digest.to_string()],
                Row::bytes,
            )?;
            wasm.filter(|wasm| Digest::of(wasm) == digest)
                .ok_or_else(|| {
                    crate::sql::unavailable(format!("the component {digest} is missing or damaged"))
                })
        })
        .await
    }
}
