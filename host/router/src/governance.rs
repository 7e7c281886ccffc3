//! The registry's work that needs what only the router knows: its configuration and its tasks.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::Timestamp;
use skillhost_contract::release::{Prune, Pruned};
use skillhost_contract::{Key, Name, Result};
use skillhost_registry::Skill;

use crate::Router;

impl Router {
    /// Logs the grants that have changed, and deletes recordings that are no longer wanted.
    pub(crate) fn note_configuration(&self) {
        let (policy, store) = (self.policy.load(), self.registry.store());
        let grants: BTreeMap<_, _> = policy
            .config
            .skills
            .iter()
            .map(|(name, skill)| (name.clone(), skill.summary()))
            .collect();
        drop(store.audit_grants(grants));
        drop(store.keep_recordings_of(policy.recorders.keys().cloned().collect()));
    }

    /// Frees the components of retired versions that no accepted task is waiting for.
    pub async fn prune(&self, caller: &Key, prune: Prune) -> Result<Pruned> {
        let oldest: HashMap<Name, Timestamp> = self
            .registry
            .store()
            .oldest_tasks()
            .await?
            .into_iter()
            .collect();
        let is_needed = |skill: &Skill| {
            let accepted = skill
                .manifest
                .task_types()
                .filter_map(|name| oldest.get(name))
                .min();
            accepted
                .zip(skill.deprecated_at)
                .is_some_and(|(accepted, deprecated)| *accepted < deprecated)
        };
        self.registry.prune(caller, prune, is_needed).await
    }
}
