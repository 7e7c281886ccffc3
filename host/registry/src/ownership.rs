//! Who may provide a task type with a skill, and how a skill changes its owner.
//!
//! A task type belongs to the key that first provided it, with a skill or with a node.

use std::sync::Arc;

use serde_json::json;
use skillhost_contract::audit::Action;
use skillhost_contract::{Code, IssuedKey, Key, Manifest, Name, Result, Role};
use skillhost_store::SkillRecord;

use crate::{Catalog, Registry, Skill};

impl Registry {
    /// Checks that `caller` may register `manifest` under its name and its task type.
    pub(crate) async fn check_ownership(
        &self,
        catalog: &Catalog,
        caller: &Key,
        manifest: &Manifest,
        has_component: bool,
    ) -> Result<()> {
        if caller.is_admin() {
            return Ok(());
        }
        catalog.require_owner(caller, &manifest.name)?;
        for task_type in manifest.task_types() {
            let registered_owner = catalog.task_type(task_type).map(|known| &known.owner);
            let first_provider = self
                .0
                .store
                .get_first_agent_provider(task_type.clone())
                .await?;
            let Some(owner) = first_provider
                .as_ref()
                .or(registered_owner)
                .filter(|owner| owner.id != caller.id)
            else {
                continue;
            };
            let was_transferred = registered_owner.is_some_and(|owner| owner.id == caller.id);
            let reason = if !was_transferred && !caller.may_provide(task_type) {
                format!("the key {} needs may_provide for it", caller.name)
            } else if manifest.idempotent && !has_component {
                "only that key or an admin may declare its agents idempotent".into()
            } else {
                continue;
            };
            return Err(Code::Forbidden.because(format!(
                "{task_type} belongs to the key {}: {reason}",
                owner.name
            )));
        }
        Ok(())
    }

    /// Makes the key `new_owner` the owner of every version of the skill `name`, and of the task
    /// types that belonged to the skill's previous owner.
    pub async fn transfer_skill(&self, caller: &Key, name: &Name, new_owner: &Name) -> Result<()> {
        caller.require(Role::Admin, "transfer a skill")?;
        let key = self.keyring().named(new_owner);
        let key = key
            .ok_or_else(|| Code::NotFound.because(format!("there is no key named {new_owner}")))?;
        if !key.acts_as(Role::Author) {
            return Err(Code::Conflict.because(format!(
                "the key {new_owner} has the role {}, and only an author or an admin can own a skill",
                key.role
            )));
        }
        self.edit(caller, |edit| {
            let versions: Vec<Arc<Skill>> = edit.catalog.versions(name).cloned().collect();
            let own_type = edit
                .catalog
                .task_type(name)
                .filter(|_| !versions.is_empty());
            let own_type = own_type
                .ok_or_else(|| Code::NotFound.because(format!("there is no skill named {name}")))?;
            let previous_owner = own_type.owner.clone();
            for task_type in versions
                .iter()
                .flat_map(|skill| skill.manifest.task_types())
            {
                // Another skill's name moves only with that skill.
                if task_type == name || edit.catalog.versions(task_type).next().is_none() {
                    edit.change_type(task_type, |record| {
                        if record.owner == previous_owner {
                            record.owner = key.as_ref().into();
                        }
                    });
                }
            }
            for skill in &versions {
                // `registered_by` stays, so the previous owner's code gets no grant of the new owner's.
                edit.put(SkillRecord::clone(skill));
            }
            edit.log(
                Action::Transferred,
                name,
                json!({"from": previous_owner.name, "to": key.name}),
            );
            Ok(())
        })
        .await
    }

    /// Creates `key`. Its name is first removed from every `allowed_agents`, where it meant a key
    /// that has been revoked.
    pub async fn issue_key(&self, caller: &Key, key: Key) -> Result<IssuedKey> {
        if caller.is_admin() && self.keyring().named(&key.name).is_none() {
            self.remove_allowed_agent(caller, &key.name).await?;
        }
        self.keyring().issue(caller, key).await
    }

    async fn remove_allowed_agent(&self, caller: &Key, key_name: &Name) -> Result<()> {
        self.edit(caller, |edit| {
            let lists_key = |skill: &&Arc<Skill>| skill.manifest.allowed_agents.contains(key_name);
            let affected: Vec<Arc<Skill>> =
                edit.catalog.skills().filter(lists_key).cloned().collect();
            for skill in affected {
                let mut record = SkillRecord::clone(&skill);
                record
                    .manifest
                    .allowed_agents
                    .retain(|name| name != key_name);
                let detail = json!({"allowed_agents": record.manifest.allowed_agents});
                edit.log(Action::Updated, record.manifest.id(), detail);
                edit.put(record);
            }
            Ok(())
        })
        .await
    }
}
