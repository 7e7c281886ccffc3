//! Statuses, default majors, rollbacks and pruning.

use std::sync::Arc;

use serde_json::json;
use skillhost_contract::audit::Action;
use skillhost_contract::release::{Promotion, Prune, Pruned, Rollback, RolledBack};
use skillhost_contract::{
    Code, Digest, Key, Name, Result, Role, SkillSummary, Status, StatusChange, Version,
};
use skillhost_store::SkillRecord;

use crate::edit::Edit;
use crate::{Registry, Skill, TaskType};

impl TaskType {
    /// Lists the versions that have been active and are visible to `viewer`, newest first.
    fn list_released<'a>(&'a self, viewer: &'a Key) -> impl Iterator<Item = &'a Arc<Skill>> {
        self.skills
            .iter()
            .filter(|skill| skill.was_active && skill.is_visible_to(viewer))
    }

    /// Returns the newest active version of the default major, or else its newest retired one.
    fn find_current_version(&self, viewer: &Key) -> Option<Version> {
        let in_default_major = || {
            self.list_released(viewer)
                .filter(|skill| Some(skill.version().major) == self.default_major)
        };
        in_default_major()
            .find(|skill| skill.status() == Status::Active)
            .or_else(|| in_default_major().next())
            .map(|skill| skill.version())
    }

    /// Returns the target of a rollback without `to`, which is never a disabled version.
    pub fn find_rollback_target<'a>(&'a self, viewer: &'a Key) -> Option<&'a Arc<Skill>> {
        let current = self.find_current_version(viewer)?;
        self.list_released(viewer).find(|skill| {
            skill.version() < current
                && matches!(skill.status(), Status::Active | Status::Deprecated)
        })
    }
}

impl Edit<'_> {
    /// Optimistic concurrency: fails if the type `name` is not at `expected_revision`.
    fn require_revision(&self, name: &Name, expected_revision: Option<i64>) -> Result<()> {
        let task_type = self.catalog.task_type(name);
        match expected_revision.zip(task_type.map(|task_type| task_type.revision)) {
            Some((expected, actual)) if expected != actual => Err(Code::Conflict.because(format!(
                "{name} has changed since it was loaded (revision {actual}, expected {expected}): reload it and try again"
            ))),
            _ => Ok(()),
        }
    }

    /// An operator may steer any skill, and an author only its own.
    fn require_steward(&self, task_type: &Name) -> Result<()> {
        if self.caller.acts_as(Role::Operator) {
            return Ok(());
        }
        self.caller.require(Role::Author, "change a skill")?;
        self.catalog.require_owner(self.caller, task_type)
    }

    fn steered_type(&self, name: &Name) -> Result<Arc<TaskType>> {
        let visible = self.catalog.task_type(name).filter(|known| {
            known
                .skills
                .iter()
                .any(|skill| skill.is_visible_to(self.caller))
        });
        let task_type = visible.ok_or_else(|| {
            Code::NotFound.because(format!("there is no skill or task type named {name}"))
        })?;
        self.require_steward(name).map(|()| task_type.clone())
    }

    pub fn set_status(&mut self, skill: &mut SkillRecord, status: Status) -> Result<()> {
        let (id, before) = (skill.manifest.id(), skill.manifest.status);
        let by_operator = self.caller.acts_as(Role::Operator);
        if by_operator {
            skill.retired_by_operator = status.is_retired();
        }
        if status == before {
            return Ok(());
        }
        if skill.retired_by_operator && !by_operator {
            return Err(Code::Forbidden.because(format!(
                "an operator made {id} {before}, and only an operator can change that"
            )));
        }
        if skill.pruned && !status.is_retired() {
            return Err(Code::Conflict.because(format!(
                "the component of {id} was pruned: register that version again first"
            )));
        }
        // Only a version that was taking tasks has any to finish.
        let winds_down =
            status == Status::Deprecated && matches!(before, Status::Active | Status::Staged);
        skill.deprecated_at = winds_down.then(jiff::Timestamp::now);
        skill.manifest.status = status;
        self.log(
            Action::StatusChanged,
            id,
            json!({"from": before, "to": status}),
        );
        Ok(())
    }

    fn put_status(&mut self, skill: &Skill, status: Status) -> Result<Arc<Skill>> {
        let mut record = SkillRecord::clone(skill);
        self.set_status(&mut record, status)?;
        Ok(self.put(record))
    }

    /// A skill's name and its task type are two ways to ask for the same thing, so both move.
    fn make_default(&mut self, skill: &Skill) -> Result<()> {
        let major = skill.version().major;
        for name in skill.manifest.task_types() {
            self.require_steward(name)?;
            let mut before = None;
            self.change_type(name, |task_type| {
                before = task_type.default_major.replace(major)
            });
            if before != Some(major) {
                self.log(Action::Promoted, name, json!({"from": before, "to": major}));
            }
        }
        Ok(())
    }
}

impl Registry {
    /// Fails if a name in `allowed_agents` is not the name of a key.
    pub(crate) async fn require_known_keys(&self, allowed_agents: &[Name]) -> Result<()> {
        let keyring = self.keyring();
        let find_unknown = || {
            allowed_agents
                .iter()
                .find(|name| keyring.named(name).is_none())
        };
        // Another host of the cluster may have just created the key.
        if find_unknown().is_some() && self.0.store.is_shared() {
            keyring.follow().await?;
        }
        match find_unknown() {
            // An in-process host, such as that of `skillhost mcp DIR`, has no keys.
            Some(name) if !keyring.is_empty() => Err(Code::BadRequest.because(format!(
                "allowed_agents: there is no key named {name}; correct the name, or create the key first"
            ))),
            _ => Ok(()),
        }
    }

    /// In a cluster, loads other hosts' commits, since `expected_revision` may come from one of them.
    async fn refresh_catalog(&self, expected_revision: Option<i64>) -> Result<()> {
        if expected_revision.is_some() && self.0.store.is_shared() {
            self.follow().await?;
        }
        Ok(())
    }

    pub async fn change_status(
        &self,
        caller: &Key,
        name: Name,
        version: Version,
        change: StatusChange,
    ) -> Result<SkillSummary> {
        self.refresh_catalog(change.expected_revision).await?;
        let allowed_agents = change.allowed_agents.as_deref().unwrap_or_default();
        let key_check = self.require_known_keys(allowed_agents).await;
        self.edit(caller, |edit| {
            let staged = edit
                .catalog
                .skill(&name, version)
                .filter(|skill| skill.awaits_promotion_by(caller));
            let skill = staged
                .cloned()
                .map_or_else(|| edit.catalog.visible_skill(caller, &name, version), Ok)?;
            edit.require_steward(&name)?;
            // After authorization, so that other callers cannot test which keys exist.
            key_check.clone()?;
            edit.require_revision(&name, change.expected_revision)?;
            let mut record = SkillRecord::clone(&skill);
            edit.set_status(&mut record, change.status)?;
            if let Some(agents) = change
                .allowed_agents
                .as_ref()
                .filter(|agents| **agents != record.manifest.allowed_agents)
            {
                record.manifest.allowed_agents.clone_from(agents);
                edit.log(
                    Action::Updated,
                    record.manifest.id(),
                    json!({"allowed_agents": agents}),
                );
            }
            Ok(edit.put(record).summary())
        })
        .await
    }

    /// Makes `promotion.major` the one that callers get when they name no version.
    pub async fn set_default_major(
        &self,
        caller: &Key,
        name: Name,
        promotion: &Promotion,
    ) -> Result<()> {
        let major = promotion.major;
        self.refresh_catalog(promotion.expected_revision).await?;
        self.edit(caller, |edit| {
            let task_type = edit.steered_type(&name)?;
            edit.require_revision(&name, promotion.expected_revision)?;
            let newest = task_type
                .skills
                .iter()
                .find(|skill| skill.version().major == major && skill.status() == Status::Active);
            edit.make_default(newest.ok_or_else(|| {
                Code::Conflict.because(format!(
                    "{name} has no active version {major}.x: activate one first"
                ))
            })?)
        })
        .await
    }

    /// Gives callers an earlier version again. Later ones of its major are disabled; a later major
    /// stays for those who name it.
    pub async fn roll_back(
        &self,
        caller: &Key,
        name: Name,
        rollback: Rollback,
    ) -> Result<RolledBack> {
        self.refresh_catalog(rollback.expected_revision).await?;
        self.edit(caller, |edit| {
            let task_type = edit.steered_type(&name)?;
            edit.require_revision(&name, rollback.expected_revision)?;
            let released = || task_type.list_released(caller);
            let current = task_type.find_current_version(caller);
            let target = match rollback.to {
                Some(version) => released().find(|skill| skill.version() == version),
                None => task_type.find_rollback_target(caller),
            };
            let target = target.ok_or_else(|| {
                Code::Conflict.because(match rollback.to {
                    Some(version) => format!("{name} has no version {version} that was ever active"),
                    None => format!("{name} has no earlier version that is active or deprecated: name one, or set this one's status"),
                })
            })?;
            let (version, mut disabled) = (target.version(), Vec::new());
            let later = |skill: &&Arc<Skill>| skill.version() > version && skill.version().major == version.major;
            for skill in released().filter(later).filter(|skill| skill.status() == Status::Active) {
                disabled.push(edit.put_status(skill, Status::Disabled)?.version());
            }
            let target = edit.put_status(target, Status::Active)?;
            edit.make_default(&target)?;
            edit.log(Action::RolledBack, &name, json!({"from": current, "to": version}));
            Ok(RolledBack { version, disabled })
        })
        .await
    }

    /// Frees the components of retired versions, but for those that accepted tasks still need.
    pub async fn prune(
        &self,
        caller: &Key,
        prune: Prune,
        is_needed: impl Fn(&Skill) -> bool,
    ) -> Result<Pruned> {
        caller.require(Role::Operator, "prune")?;
        let decide = |edit: &mut Edit<'_>| {
            let held = edit
                .catalog
                .skills()
                .filter(|skill| skill.held_component().is_some())
                .cloned();
            let (doomed, kept): (Vec<_>, Vec<_>) =
                held.partition(|skill| skill.status().is_retired() && !is_needed(skill));
            let mut freed: foldhash::HashSet<Digest> =
                doomed.iter().filter_map(|skill| skill.component).collect();
            kept.iter()
                .filter_map(|skill| skill.component)
                .for_each(|digest| _ = freed.remove(&digest));
            for skill in &doomed {
                edit.put(SkillRecord {
                    pruned: true,
                    ..SkillRecord::clone(skill)
                });
                edit.log(
                    Action::Pruned,
                    skill.manifest.id(),
                    json!({"component": skill.component}),
                );
            }
            let mut versions: Vec<String> = doomed
                .iter()
                .filter(|skill| skill.is_visible_to(caller))
                .map(|skill| skill.manifest.id())
                .collect();
            versions.sort();
            Ok((versions, freed))
        };
        let (versions, freed) = if prune.dry_run {
            decide(&mut self.begin(caller))?
        } else {
            self.edit(caller, decide).await?
        };
        Ok(Pruned {
            dry_run: prune.dry_run,
            versions,
            components_freed: freed.len(),
        })
    }

    /// Ends when this version is disabled.
    pub async fn until_disabled(&self, skill: &Skill) {
        let mut changes = self.changes();
        while self
            .catalog()
            .skill(skill.name(), skill.version())
            .is_none_or(|now| now.status() != Status::Disabled)
        {
            // The sender lives as long as this registry does.
            changes.changed().await.ok();
        }
    }
}
