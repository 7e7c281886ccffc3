//! A hub's catalog as an edge is given it, and as the edge keeps it.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_contract::{Digest, Key, Name, Result, Status, Version};
use skillhost_store::SkillRecord;

use crate::{Catalog, Registry};

/// Components are committed once this much has been fetched.
const BATCH_BYTES: usize = 64 << 20;

/// The versions that have been active, and that a key may call.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Mirror {
    /// Changes whenever the rest does.
    pub revision: String,
    /// Each type's first and default major.
    majors: BTreeMap<Name, [Option<u32>; 2]>,
    /// As the store keeps them.
    #[schemars(with = "Vec<serde_json::Value>")]
    skills: Vec<SkillRecord>,
}

impl Catalog {
    /// `None` if its revision is still `known`.
    pub fn mirror(&self, caller: &Key, known: Option<&str>) -> Option<Mirror> {
        let revisions: BTreeMap<_, _> = self
            .task_types()
            .map(|one| (&*one.name, one.revision))
            .collect();
        let revision = Digest::of(format!("{revisions:?}")).to_string();
        if known == Some(&revision) {
            return None;
        }
        let skills: Vec<SkillRecord> = self
            .skills()
            .filter(|skill| {
                skill.status() == Status::Active
                    || (skill.status().is_retired() && skill.was_active)
            })
            .filter(|skill| skill.is_listed_by(caller))
            .map(|skill| SkillRecord::clone(skill))
            .collect();
        let majors = skills
            .iter()
            .flat_map(|skill| skill.manifest.task_types())
            .filter_map(|name| self.task_type(name))
            .map(|one| (one.name.clone(), [one.first_major, one.default_major]))
            .collect();
        Some(Mirror {
            revision,
            majors,
            skills,
        })
    }
}

impl Registry {
    /// Makes the catalog the same as a hub's, whose gates these versions have passed already.
    pub async fn copy_hub<F: Future<Output = Result<Bytes>>>(
        &self,
        mirror: Mirror,
        fetch: impl Fn(Name, Version, Digest) -> F,
    ) -> Result<()> {
        let (catalog, hub) = (self.catalog().clone(), Key::first_admin());
        let listed: BTreeSet<_> = mirror
            .skills
            .iter()
            .map(|skill| skill.manifest.id())
            .collect();
        // Storing a pruned version deletes the components that no stored version holds, so it waits
        // for the last commit, by which every version that shares one is stored.
        let mut last = Vec::new();
        for gone in catalog.skills().filter(|skill| {
            skill.status() != Status::Disabled && !listed.contains(&skill.manifest.id())
        }) {
            let mut record = SkillRecord::clone(gone);
            (record.manifest.status, record.deprecated_at) = (Status::Disabled, None);
            last.push(record);
        }
        let mut at_hand: foldhash::HashSet<_> = catalog
            .skills()
            .filter_map(|skill| skill.held_component())
            .collect();
        let (mut batch, mut components, mut bytes) = (Vec::new(), Vec::new(), 0);
        let commit = async |skills: Vec<SkillRecord>, components: Vec<(Digest, Bytes)>| {
            self.edit(&hub, |edit| {
                edit.components.extend(components.clone());
                skills
                    .iter()
                    .for_each(|record| drop(edit.put(record.clone())));
                for (name, majors) in &mirror.majors {
                    if edit
                        .catalog
                        .task_type(name)
                        .is_some_and(|own| [own.first_major, own.default_major] != *majors)
                    {
                        edit.change_type(name, |own| {
                            [own.first_major, own.default_major] = *majors
                        });
                    }
                }
                Ok(())
            })
            .await
        };
        for mut record in mirror.skills {
            // A key here that has the name of one at the hub is not that key.
            record.owner_id = hub.id.clone();
            let (name, version) = (record.manifest.name.clone(), record.manifest.version);
            let own = catalog.skill(&name, version);
            let held = own.and_then(|own| own.held_component());
            if let Some(digest) = record
                .held_component()
                .filter(|digest| held != Some(*digest))
            {
                if record.manifest.status.is_retired() {
                    record.pruned = true;
                } else if at_hand.insert(digest) {
                    let wasm = fetch(name, version, digest).await?;
                    bytes += wasm.len();
                    components.push((digest, wasm));
                }
            }
            if own.is_none_or(|own| ***own != record) {
                match record.pruned {
                    true => last.push(record),
                    false => batch.push(record),
                }
            }
            if bytes > BATCH_BYTES {
                commit(std::mem::take(&mut batch), std::mem::take(&mut components)).await?;
                bytes = 0;
            }
        }
        last.append(&mut batch);
        commit(last, components).await
    }
}
