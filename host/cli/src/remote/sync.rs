//! `sync`.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::Args;
use skillhost_contract::Registration;
use skillhost_contract::release::{SyncEntry, SyncIndex, SyncReport};
use skillhost_registry::Repository;

use super::Remote;
use crate::output::note;

#[derive(Args)]
pub struct Sync {
    /// A folder of manifests, or a Git URL
    #[arg(value_name = "DIR|GIT_URL")]
    source: String,
    /// The branch or tag of a Git URL [default: its default branch]
    #[arg(long)]
    branch: Option<String>,
    /// Run every check, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Accept every behaviour change that the gate finds, for this reason
    #[arg(long, value_name = "REASON")]
    accept_behavior_change: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

impl Sync {
    pub async fn run(self) -> Result<()> {
        crate::host::start_error_log();
        let client = self.remote.client()?;
        let synced = async {
            let Repository { batch, skipped } = self.read().await?;
            skipped
                .iter()
                .for_each(|entry| note(format!("skipped {entry}")));
            let mut index = SyncIndex {
                commit: batch.commit,
                dry_run: self.dry_run,
                skills: Vec::new(),
            };
            let mut components = HashMap::new();
            for (path, mut upload) in batch.uploads {
                let manifest = &mut upload.manifest;
                manifest.accept_behavior_change = manifest
                    .accept_behavior_change
                    .take()
                    .or(self.accept_behavior_change.clone());
                index.skills.push(SyncEntry {
                    path,
                    manifest: serde_json::value::to_raw_value(manifest)?,
                    component: upload.digest,
                });
                components.extend(upload.digest.zip(upload.wasm));
            }
            anyhow::Ok(
                client
                    .sync(&index, components.into_values().map(Vec::from))
                    .await?,
            )
        };
        self.remote.format.show(synced.await, summarise)
    }

    async fn read(&self) -> Result<Repository> {
        let path = Path::new(&self.source);
        let is_bare_repository = path.join("HEAD").is_file() && path.join("objects").is_dir();
        if path.is_dir() && !is_bare_repository && self.branch.is_none() {
            return Ok(Repository::open(path).await?);
        }
        ensure!(
            path.is_dir() || self.source.contains(':'),
            "{} is not a folder or a Git URL",
            self.source
        );
        let url = path
            .canonicalize()
            .map_or_else(|_| self.source.clone(), |local| local.display().to_string());
        Ok(Repository::fetch(&url, self.branch.as_deref(), Path::new("")).await?)
    }
}

fn summarise(report: &SyncReport) -> String {
    let changed: Vec<&Registration> = report
        .skills
        .iter()
        .filter(|one| one.created || one.updated)
        .collect();
    let line = |one: &&Registration| {
        let gate = one
            .gate
            .as_ref()
            .filter(|gate| !gate.comparisons.is_empty());
        let gate = gate.map(|gate| {
            format!(
                "; behaviour {} ({} cases compared)",
                gate.behavior, gate.cases_compared
            )
        });
        super::lifecycle::note_what_is_not_granted(one);
        let (verb, skill) = (if one.created { "new" } else { "updated" }, &one.skill);
        format!(
            "{verb}: {}@{} ({}{})\n",
            skill.name,
            skill.version,
            skill.status,
            gate.unwrap_or_default()
        )
    };
    format!(
        "{}{} {}: {} changed, {} unchanged",
        changed.iter().map(line).collect::<String>(),
        if report.dry_run {
            "Would sync"
        } else {
            "Synced"
        },
        report.commit.as_deref().unwrap_or("the folder"),
        changed.len(),
        report.skills.len() - changed.len()
    )
}
