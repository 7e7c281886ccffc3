//! Snapshots a component that has an init function, once for each time that cargo changes it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use skillhost_contract::{Digest, Manifest};

use crate::output::note;
use crate::progress::Progress;

/// The file that holds the snapshot of `built`, which is `built` itself if it has no init function.
pub fn of(built: PathBuf, manifest: &Manifest) -> Result<PathBuf> {
    let wasm = fs::read(&built).with_context(|| format!("cannot read {}", built.display()))?;
    if !skillhost_sandbox::has_init(&wasm) {
        return Ok(built);
    }
    let [kept, kept_of] = ["snapshot", "snapshot-of"].map(|ending| built.with_extension(ending));
    let limits = serde_json::to_string(&manifest.runtime_constraints)?;
    let source = format!(
        "{} {} {limits}",
        env!("CARGO_PKG_VERSION"),
        Digest::of(&wasm)
    );
    if kept.exists() && fs::read_to_string(&kept_of).is_ok_and(|old| old == source) {
        return Ok(kept);
    }
    fs::remove_file(&kept_of).ok();
    let snapshot = {
        let _progress = Progress::of("Running the init function");
        skillhost_sandbox::snapshot(&wasm, manifest)?
    };
    snapshot.log.lines().for_each(note);
    replace(&kept, &snapshot.wasm)?;
    replace(&kept_of, source.as_bytes())?;
    Ok(kept)
}

/// Writes a new file and renames it. `dev` may be reading the old one, and cargo's output is a hard
/// link to its cache.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut draft = path.as_os_str().to_owned();
        draft.push(format!(".{}.wasm", std::process::id()));
        fs::write(&draft, bytes)?;
        fs::rename(&draft, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
