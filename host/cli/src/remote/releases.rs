//! `rollback` and `prune`.

use anyhow::Result;
use clap::Args;
use skillhost_contract::{Name, Version, release};

use super::Remote;
use crate::output::{counted, joined};

#[derive(Args)]
pub struct Rollback {
    /// A skill's name or a task type
    name: Name,
    /// The version that callers should get [default: the one before today's]
    #[arg(long, value_name = "VERSION")]
    to: Option<Version>,
    #[command(flatten)]
    remote: Remote,
}

impl Rollback {
    pub async fn run(self) -> Result<()> {
        let done = self
            .remote
            .client()?
            .roll_back(
                &self.name,
                &release::Rollback {
                    to: self.to,
                    expected_revision: None,
                },
            )
            .await;
        self.remote.format.show(done, |done| {
            let disabled = if done.disabled.is_empty() {
                String::new()
            } else {
                format!("; disabled {}", joined(&done.disabled))
            };
            format!(
                "Callers of {} now get {}{disabled}",
                self.name, done.version
            )
        })
    }
}

#[derive(Args)]
pub struct Prune {
    /// Say what would be freed, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Prune {
    pub async fn run(self) -> Result<()> {
        let pruned = self
            .remote
            .client()?
            .prune(&release::Prune {
                dry_run: self.dry_run,
            })
            .await;
        self.remote.format.show(pruned, |pruned| {
            let versions: String = pruned.versions.iter().map(|id| format!("{id}\n")).collect();
            format!(
                "{versions}{} {} that no other version uses",
                if pruned.dry_run {
                    "Would free"
                } else {
                    "Freed"
                },
                counted(pruned.components_freed, "component")
            )
        })
    }
}
