//! `audit`.

use anyhow::Result;
use clap::Args;
use skillhost_contract::Name;
use skillhost_contract::audit::{Action, AuditQuery};

use super::Remote;
use crate::output::{note, table};

#[derive(Args)]
pub struct Audit {
    /// A skill, a version, a key, a commit or a task's id
    subject: Option<String>,
    /// The name of the key that acted
    #[arg(long)]
    actor: Option<Name>,
    /// Such as registered, status_changed, promoted, granted or resolved
    #[arg(long)]
    action: Option<Action>,
    /// How many entries to list
    #[arg(long)]
    limit: Option<usize>,
    /// Go on from an earlier page
    #[arg(long)]
    cursor: Option<i64>,
    #[command(flatten)]
    remote: Remote,
}

impl Audit {
    pub async fn run(self) -> Result<()> {
        let Self {
            subject,
            actor,
            action,
            limit,
            cursor,
            remote,
        } = self;
        remote.format.show(
            remote
                .client()?
                .audit(&AuditQuery {
                    actor,
                    action,
                    subject,
                    limit,
                    cursor,
                })
                .await,
            |page| {
                page.next
                    .inspect(|next| note(format!("There are more: add --cursor {next}")));
                let rows = page.entries.iter().map(|entry| {
                    let actor = entry
                        .actor
                        .as_deref()
                        .unwrap_or("(the host's operator)")
                        .to_owned();
                    [
                        format!("{:.0}", entry.at),
                        actor,
                        entry.action.to_string(),
                        entry.subject.clone(),
                        entry.detail.to_string(),
                    ]
                });
                table(["WHEN", "WHO", "WHAT", "SUBJECT", "DETAIL"], rows)
            },
        )
    }
}
