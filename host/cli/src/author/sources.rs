//! The files that a project is built from.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::project::MANIFEST_NAMES;

/// Folders that tools fill, and the operator's settings.
const NEVER: [&str; 3] = ["__pycache__", "node_modules", "skillhost.toml"];
const NEVER_ENDING: [&str; 5] = [".wasm", ".tar", ".log", ".md", "~"];

/// Every file that a build might read, in a fixed order. A script may read data as it loads, so
/// this goes by what a file cannot be.
pub fn of(project: &Path) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(project)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || may_be_source(entry))
        // What vanished or cannot be listed is for the build to miss.
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(DirEntry::into_path)
}

fn may_be_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let holds = |marker: &str| entry.file_type().is_dir() && entry.path().join(marker).exists();
    !(name.starts_with(['.', '#'])
        || NEVER.contains(&&*name)
        || NEVER_ENDING.iter().any(|ending| name.ends_with(ending))
        || (entry.depth() == 1 && (name == "target" || MANIFEST_NAMES.contains(&&*name)))
        || holds("pyvenv.cfg")
        || holds("CACHEDIR.TAG"))
}
