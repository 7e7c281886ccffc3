//! One version, set against the one before it and against its limits.

use skillhost_contract::overview::{Review, VariantUsage};
use skillhost_contract::{Key, Name, Result, Role, Version, compat};
use skillhost_registry::Skill;

use super::timeline::limits_of;
use crate::Router;

impl Router {
    pub fn review(&self, viewer: &Key, name: &Name, version: Version) -> Result<Review> {
        let catalog = self.registry.catalog();
        let (skill, task_type) = (
            catalog.visible_skill(viewer, name, version)?,
            catalog.task_type(name),
        );
        let previous = catalog
            .versions(name)
            .find(|other| other.version() < version && other.is_visible_to(viewer));
        // Large schemas take a while to compare.
        let compare = |previous: &Skill| {
            tokio::task::block_in_place(|| {
                compat::compare(&previous.manifest.contract, &skill.manifest.contract)
            })
        };
        let owns = task_type.is_some_and(|known| known.owner.id == viewer.id);
        Ok(Review {
            default_major: task_type.and_then(|known| known.default_major),
            revision: task_type.map_or(0, |known| known.revision),
            rollback_target: task_type
                .and_then(|known| known.find_rollback_target(viewer))
                .map(|target| target.version()),
            may_steer: viewer.acts_as(Role::Operator) || (viewer.acts_as(Role::Author) && owns),
            previous: previous.map(|previous| previous.version()),
            changes: previous
                .map(|previous| compare(previous).changes)
                .unwrap_or_default(),
            usage: match skill.component.is_some() && skill.is_looked_after_by(viewer) {
                true => self.usage_of(&skill),
                false => Vec::new(),
            },
        })
    }

    fn usage_of(&self, skill: &Skill) -> Vec<VariantUsage> {
        let config = self.config();
        let of_variant = |variant: Option<Name>| {
            let grant = skill.grant(&config, variant.as_ref())?;
            let used = self
                .local_health
                .of(skill.name(), skill.version(), variant.as_ref())
                .usage();
            Some(VariantUsage {
                variant,
                calls: used.calls,
                mean: used.mean(),
                peak: used.peak(),
                limits: limits_of(&grant),
            })
        };
        let variants = skill.manifest.variant_constraints().into_keys().map(Some);
        [None]
            .into_iter()
            .chain(variants)
            .filter_map(of_variant)
            .collect()
    }
}
