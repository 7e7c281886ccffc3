//! `backup` and `restore`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use skillhost_store::{Backup as Archive, RestoreReport};
use tempfile::NamedTempFile;

use super::Remote;
use crate::host::{Storage, default_data_dir};
use crate::output::print;

/// Where a store is.
#[derive(Args)]
struct Location {
    /// The host's data folder [default: SKILLHOST_DATA_DIR, or the user's data folder]
    #[arg(long)]
    data_dir: Option<PathBuf>,
    /// sqlite (in the data folder) or a postgres:// URL [default: SKILLHOST_STORAGE, or sqlite]
    #[arg(long)]
    storage: Option<String>,
}

impl Location {
    fn resolve(self) -> Result<(Storage, PathBuf)> {
        let storage = self
            .storage
            .or_else(|| std::env::var("SKILLHOST_STORAGE").ok());
        let storage = storage.as_deref().unwrap_or("sqlite");
        ensure!(
            storage != "memory",
            "a store in memory is inside its host: back it up with --url, and restore it to sqlite"
        );
        Ok((
            storage.into(),
            self.data_dir.map_or_else(default_data_dir, Ok)?,
        ))
    }
}

#[derive(Args)]
pub struct Backup {
    /// The file to write; an earlier backup there is replaced
    file: PathBuf,
    #[command(flatten)]
    location: Location,
    #[command(flatten)]
    remote: Remote,
}

impl Backup {
    pub async fn run(self) -> Result<()> {
        let Self {
            file,
            location,
            remote,
        } = self;
        let cannot_write = || format!("cannot write {}", file.display());
        let is_taken = file.metadata().is_ok_and(|old| {
            !old.is_file() || (old.len() > 0 && !Archive::is_at(&file).unwrap_or(false))
        });
        ensure!(
            !is_taken,
            "{} is not a backup, so it is not replaced: name another file",
            file.display()
        );
        let absolute = std::path::absolute(&file)?;
        let folder = absolute.parent().unwrap_or(Path::new("/"));
        // A temporary file has the mode 0600 from the start.
        let mut draft = NamedTempFile::new_in(folder).with_context(cannot_write)?;
        let names_a_store = location.data_dir.is_some() || location.storage.is_some();
        if !names_a_store && (remote.url.is_some() || remote.token.is_some()) {
            remote.client()?.backup(&mut draft).await?;
            Archive::open(draft.path()).context("the host's answer is not a sound backup")?;
        } else {
            let ((storage, data_dir), path) = (location.resolve()?, draft.path().to_owned());
            tokio::task::spawn_blocking(move || storage.back_up(&data_dir, &path)).await??;
        }
        draft.as_file().sync_all().with_context(cannot_write)?;
        let bytes = draft
            .persist(&file)
            .with_context(cannot_write)?
            .metadata()?
            .len();
        File::open(folder)?.sync_all()?;
        remote.format.show(
            anyhow::Ok(json!({"file": file.to_string_lossy(), "bytes": bytes})),
            |_| format!("Wrote {} ({bytes} bytes)", file.display()),
        )
    }
}

#[derive(Args)]
pub struct Restore {
    /// What `skillhost backup` wrote
    file: PathBuf,
    #[command(flatten)]
    location: Location,
}

impl Restore {
    pub async fn run(self) -> Result<()> {
        let (storage, data_dir) = self.location.resolve()?;
        // Before the store is opened, which would create it.
        let backup = Archive::open(&self.file)?;
        let report = storage.open(&data_dir).await?.restore(backup).await?;
        print(format!("Restored {}.", self.file.display()))?;
        print_review_items(&report)
    }
}

fn print_review_items(report: &RestoreReport) -> Result<()> {
    if !report.halted_tasks.is_empty() {
        print(
            "\nThese unfinished tasks may have run since the backup, and are not known to be idempotent.\n\
             They will not run again: each escalates, or fails with outcome_unknown.",
        )?;
    }
    for task in &report.halted_tasks {
        print(format!(
            "  {}  {}  from {}",
            task.id, task.task_type, task.caller
        ))?;
    }
    if !report.active_key_names.is_empty() {
        print(
            "\nThese keys are active, with the tokens that they had in the backup.\n\
             Revoke or rotate again any that were revoked or rotated since.",
        )?;
    }
    let mut names = report.active_key_names.iter();
    names.try_for_each(|name| print(format!("  {name}")))
}
