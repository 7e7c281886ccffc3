//! A host directory that the operator grants to a skill.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{ResourceLimits, SkillPolicy};
use crate::Name;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Directory {
    /// Relative to the config file.
    pub path: PathBuf,
    #[serde(default)]
    pub writable: bool,
    /// Whether callers of every group see `path` itself. False: one group's files are its own.
    #[serde(default)]
    pub shared: bool,
    /// The most that a writable directory holds, for each group unless it is `shared`. The default
    /// is `limits.resources.max_file_write_mb`, which is what one call may write.
    pub quota_mb: Option<NonZeroU32>,
    /// Whether some grant writes to `path` per group. Set by [`Self::resolve_overlaps`].
    #[serde(skip)]
    has_per_group_writer: bool,
}

impl Directory {
    /// The subdirectory of `path` that holds one directory for each group.
    pub const GROUPS_SUBDIRECTORY: &str = "groups";

    /// Whether a call sees `path/groups/GROUP` instead of `path`.
    pub fn is_per_group(&self) -> bool {
        !self.shared && (self.writable || self.has_per_group_writer)
    }

    pub fn get_quota_mb(&self, resources: &ResourceLimits) -> u32 {
        self.quota_mb
            .map_or(resources.max_file_write_mb, NonZeroU32::get)
    }

    /// The access that it gives, for grant reports and the audit log.
    pub fn describe_access(&self) -> String {
        let mode = if self.writable {
            "writable"
        } else {
            "read-only"
        };
        let scope = match (self.is_per_group(), self.shared) {
            (true, _) => ", per group",
            (_, true) => ", shared",
            _ => "",
        };
        let quota = self.quota_mb.map(|quota_mb| format!(", {quota_mb} MB"));
        format!("{mode}{scope}{}", quota.unwrap_or_default())
    }

    /// Keeps read-only grants in `skills` from exposing per-group directories. A grant of the same
    /// path becomes per-group too, and a grant of an ancestor is an error unless it is `shared`.
    /// `canonicalize` gives the form in which paths are compared.
    pub fn resolve_overlaps(
        skills: &mut BTreeMap<Name, SkillPolicy>,
        canonicalize: impl Fn(&Path) -> PathBuf,
    ) -> Result<(), String> {
        let per_group_paths: Vec<PathBuf> = skills
            .values()
            .flat_map(|skill| skill.directories.values())
            .filter(|directory| directory.writable && !directory.shared)
            .map(|directory| canonicalize(&directory.path))
            .collect();
        for (skill_name, skill) in skills {
            for (guest_path, directory) in &mut skill.directories {
                let key = format!("skills.{skill_name}.directories.{guest_path:?}");
                if directory.quota_mb.is_some() && !directory.writable {
                    return Err(format!("{key}: `quota_mb` needs `writable = true`"));
                }
                let path = canonicalize(&directory.path);
                directory.has_per_group_writer = per_group_paths.contains(&path);
                if directory.shared || directory.is_per_group() {
                    continue;
                }
                if let Some(exposed) = per_group_paths
                    .iter()
                    .find(|other| other.starts_with(&path))
                {
                    return Err(format!(
                        "{key} contains {}, so callers could read other groups' files there: grant \
                         a path that does not contain it, or set `shared = true` to allow that",
                        exposed.display()
                    ));
                }
            }
        }
        Ok(())
    }
}
