//! Where commands with no server keep compiled components.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

/// Each build of a Python or JavaScript skill adds 40 MB, and nothing says when it is obsolete.
const MOST_BYTES: u64 = 1 << 30;

pub fn user_cache_dir() -> Result<PathBuf> {
    match dirs::cache_dir() {
        Some(cache) => Ok(cache.join("skillhost")),
        None => Ok(super::default_data_dir()?.join("cache")),
    }
}

/// Removes the oldest components beyond the limit. One that is wanted again is compiled again.
pub fn trim(cache: &Path) {
    // It may hold a thousand files, and only a new one can take it past the limit.
    let stamp = cache.join("trimmed");
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    if modified(&stamp) > modified(cache) {
        return;
    }
    fs::write(stamp, "\n").ok();
    let entries = fs::read_dir(cache).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries
        .filter(|entry| {
            entry
                .path()
                .extension()
                .is_some_and(|ending| ending == "native")
        })
        .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
        .collect();
    files.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
    let mut total = 0;
    for (path, metadata) in files {
        total += metadata.len();
        if total > MOST_BYTES {
            fs::remove_file(path).ok();
        }
    }
}
