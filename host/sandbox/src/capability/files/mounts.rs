//! Maps a grant's directories to host paths and quotas for the caller's group.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

use parking_lot::Mutex;
use skillhost_contract::config::Directory;
use skillhost_contract::{Error, Grant, Name, Result};

use super::quota::{DiskUsage, Quota, SharedDiskUsage};
use crate::internal_error::log_internal_error;

/// A host directory as one call sees it.
pub(crate) struct Mount {
    pub(super) guest_path: String,
    pub(super) host_path: PathBuf,
    /// `None` if it is read-only.
    pub(super) quota: Option<Quota>,
}

#[derive(Default)]
pub(crate) struct MountResolver {
    /// By canonical path, so that all calls and skills that write to a directory share its count.
    usage_by_path: Mutex<HashMap<PathBuf, SharedDiskUsage>>,
}

impl MountResolver {
    /// Creates the subdirectories of `group` where they are missing.
    pub fn resolve_mounts(&self, grant: &Grant, group: &Name) -> Result<Vec<Mount>> {
        let mut mounts = Vec::new();
        for (guest_path, directory) in &grant.directories {
            let host_path = resolve_host_path(directory, group).map_err(|error| {
                let source = format!("{}: {error}", directory.path.display());
                report_open_error(grant, guest_path, source)
            })?;
            let quota = directory.writable.then(|| {
                let mut usage_by_path = self.usage_by_path.lock();
                let usage = usage_by_path
                    .entry(host_path.clone())
                    .or_insert_with(|| DiskUsage::new_shared(host_path.clone()));
                Quota::new(
                    usage.clone(),
                    directory.get_quota_mb(&grant.resources),
                    guest_path,
                )
            });
            mounts.push(Mount {
                guest_path: guest_path.clone(),
                host_path,
                quota,
            });
        }
        Ok(mounts)
    }
}

pub(super) fn report_open_error(grant: &Grant, guest_path: &str, source: impl Display) -> Error {
    let summary = format!(
        "the directory granted to {} as {guest_path} cannot be opened",
        grant.id
    );
    log_internal_error(&summary, source)
}

fn resolve_host_path(directory: &Directory, group: &Name) -> io::Result<PathBuf> {
    if !directory.writable && !directory.is_per_group() {
        return Ok(directory.path.clone());
    }
    // The granted path itself is never created: it may be a file system that is not yet mounted.
    let mut path = fs::canonicalize(&directory.path)?;
    if directory.is_per_group() {
        for component in [Directory::GROUPS_SUBDIRECTORY, &**group] {
            path.push(component);
            ensure_directory(&path)?;
        }
    }
    Ok(path)
}

/// Refuses a symbolic link, which a guest with access to the parent could have renamed to `path`.
fn ensure_directory(path: &Path) -> io::Result<()> {
    match fs::create_dir(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            if fs::symlink_metadata(path)?.is_dir() {
                Ok(())
            } else {
                Err(io::Error::other(format!(
                    "{} is a file or a symbolic link, not a directory",
                    path.display()
                )))
            }
        }
        result => result,
    }
}
