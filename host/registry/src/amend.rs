//! A version that is registered again.

use std::sync::Arc;

use serde_json::json;
use skillhost_contract::audit::Action;
use skillhost_contract::{Code, Result};
use skillhost_store::SkillRecord;

use crate::Skill;
use crate::edit::Edit;

impl Edit<'_> {
    /// Applies what may change in a version. `None` if nothing did.
    pub fn update(
        &mut self,
        old: &Skill,
        new: SkillRecord,
        restores: bool,
    ) -> Result<Option<Arc<Skill>>> {
        let changed = (old.component != new.component)
            .then_some("component")
            .or(old.manifest.fixed_field_changed_in(&new.manifest));
        if let Some(field) = changed {
            return Err(Code::Conflict.because(format!(
                "{} is already registered with a different `{field}`, and a version never changes: raise `version` in the manifest",
                old.manifest.id()
            )));
        }
        let mut record = SkillRecord {
            pruned: old.pruned && !restores,
            execution: new.execution,
            ..SkillRecord::clone(old)
        };
        if new.declared.allowed_agents != old.declared.allowed_agents {
            record.manifest.allowed_agents = new.manifest.allowed_agents;
        }
        record.manifest.description = new.manifest.description;
        record.manifest.owner = new.manifest.owner;
        record.manifest.tags = new.manifest.tags;
        if record != **old {
            let manifest = &record.manifest;
            let detail = json!({"owner": manifest.owner, "tags": manifest.tags, "allowed_agents": manifest.allowed_agents, "commit": new.commit});
            self.log(Action::Updated, manifest.id(), detail);
        }
        if new.declared.status != old.declared.status {
            self.set_status(&mut record, new.declared.status)?;
        }
        record.declared = new.declared;
        Ok((record != **old).then(|| {
            self.put(SkillRecord {
                commit: new.commit.or(record.commit.clone()),
                ..record
            })
        }))
    }
}
