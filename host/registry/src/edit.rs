//! Builds a change to the catalog, and commits it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use skillhost_contract::audit::{Action, AuditEntry};
use skillhost_contract::{Code, Digest, Key, Name, Result, Status, Version};
use skillhost_store::{CatalogEdit, SkillRecord, TypeRecord, audit_entry};

use crate::loader::pruned;
use crate::{Catalog, Registry, Skill, uninterrupted};

/// Each lost race is another edit's commit, so this many means a crowd is editing one skill.
pub(crate) const MOST_RACES: usize = 100;

pub(crate) struct Edit<'a> {
    /// The snapshot that the edit began from, with its changes so far.
    pub catalog: Catalog,
    pub caller: &'a Key,
    types: BTreeMap<Name, TypeRecord>,
    skills: BTreeMap<(Name, Version), Arc<Skill>>,
    pub components: foldhash::HashMap<Digest, Bytes>,
    audit: Vec<AuditEntry>,
}

impl Catalog {
    pub(crate) fn require_owner(&self, caller: &Key, task_type: &Name) -> Result<()> {
        match self.task_type(task_type) {
            Some(taken) if taken.owner.id != caller.id && !caller.is_admin() => Err(Code::Forbidden.because(format!(
                "{task_type} belongs to the key {}: only that key or an admin may change it or add to it. A new key of that name inherits nothing; an admin can transfer it",
                taken.owner.name
            ))),
            _ => Ok(()),
        }
    }
}

impl Edit<'_> {
    /// Changes a type, which takes it to its next revision. A new type belongs to the caller.
    pub fn change_type(&mut self, name: &Name, change: impl FnOnce(&mut TypeRecord)) {
        let record =
            self.types
                .entry(name.clone())
                .or_insert_with(|| match self.catalog.task_type(name) {
                    Some(known) => TypeRecord {
                        revision: known.revision + 1,
                        ..TypeRecord::clone(known)
                    },
                    None => TypeRecord {
                        name: name.clone(),
                        owner: self.caller.into(),
                        first_major: None,
                        default_major: None,
                        revision: 1,
                    },
                });
        change(record);
        self.catalog.put_type(record.clone());
    }

    /// Adds or replaces a version. The first major to be activated becomes its types' default.
    pub fn put(&mut self, mut record: SkillRecord) -> Arc<Skill> {
        let activated =
            (record.manifest.status == Status::Active).then_some(record.manifest.version.major);
        record.was_active |= activated.is_some();
        for name in record.manifest.task_types() {
            self.change_type(name, |task_type| {
                task_type.first_major = task_type.first_major.or(activated);
                task_type.default_major = task_type.default_major.or(activated);
            });
        }
        if let Some(own_type) = self.catalog.task_type(&record.manifest.name) {
            record.owner_id = own_type.owner.id.clone();
        }
        let skill = Arc::new(Skill::new(record));
        self.catalog.put_skill(&skill);
        self.skills
            .insert((skill.name().clone(), skill.version()), skill.clone());
        skill
    }

    pub fn log(&mut self, action: Action, subject: impl ToString, detail: Value) {
        self.audit.push(audit_entry(
            Some(&self.caller.name),
            action,
            subject,
            detail,
        ));
    }
}

impl Registry {
    pub(crate) fn begin<'a>(&self, caller: &'a Key) -> Edit<'a> {
        let catalog = Catalog::clone(&self.catalog());
        Edit {
            catalog,
            caller,
            types: BTreeMap::new(),
            skills: BTreeMap::new(),
            components: Default::default(),
            audit: Vec::new(),
        }
    }

    /// False, with nothing changed, if one of the edit's types has changed since it began.
    pub(crate) async fn commit(&self, edit: Edit<'_>) -> Result<bool> {
        let Edit {
            types,
            skills,
            components,
            audit,
            ..
        } = edit;
        if types.is_empty() && audit.is_empty() {
            return Ok(true);
        }
        let changes = CatalogEdit {
            types: types.values().cloned().collect(),
            skills: skills
                .values()
                .map(|skill| SkillRecord::clone(skill))
                .collect(),
            components: components.into_iter().collect(),
            audit,
        };
        let shared = self.0.clone();
        let committed = uninterrupted(async move {
            let _turn = shared.editing.lock().await;
            match shared.store.edit_catalog(changes).await {
                Err(error) if error.code == Code::Conflict => return Ok(false),
                stored => stored?,
            }
            let mut catalog = Catalog::clone(&shared.catalog.load());
            types
                .into_values()
                .for_each(|record| catalog.put_type(record));
            skills.values().for_each(|skill| catalog.put_skill(skill));
            shared.catalog.store(catalog.into());
            shared.forget_unless_held(pruned(skills.values().map(|skill| &***skill)));
            shared.changed.send_replace(());
            Ok(true)
        })
        .await?;
        if !committed && self.0.store.is_shared() {
            self.follow().await?;
        }
        Ok(committed)
    }

    /// Lets `decide` make a change against the newest catalog, and commits it.
    pub(crate) async fn edit<T>(
        &self,
        caller: &Key,
        decide: impl Fn(&mut Edit<'_>) -> Result<T>,
    ) -> Result<T> {
        for _ in 0..MOST_RACES {
            let mut edit = self.begin(caller);
            let decided = decide(&mut edit)?;
            if self.commit(edit).await? {
                return Ok(decided);
            }
        }
        Err(crowded())
    }
}

pub(crate) fn crowded() -> skillhost_contract::Error {
    Code::Overloaded.because("the same skill keeps being changed by others: try again")
}
