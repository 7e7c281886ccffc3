//! `invoke`, and the options that describe a task.

use anyhow::Result;
use clap::Args;
use skillhost_contract::{Constraints, Contender, Name, TaskRequest, VersionRange};

use super::Remote;
use crate::input;
use crate::output::{note, table};

#[derive(Args)]
pub(super) struct Request {
    task_type: Name,
    /// The payload: JSON, @FILE, or - for standard input
    #[arg(long, allow_hyphen_values = true)]
    input: String,
    /// A version or a range, such as 2.1 or ^2 [default: the default major]
    #[arg(long)]
    version: Option<VersionRange>,
    /// Run it as this variant, such as sandbox
    #[arg(long)]
    variant: Option<Name>,
    /// Run it locally with no network, files or secrets
    #[arg(long)]
    sandbox: bool,
    /// Covers waiting and all attempts
    #[arg(long)]
    timeout_ms: Option<u64>,
    /// Say that running it twice does no harm
    #[arg(long)]
    idempotent: bool,
}

impl Request {
    pub fn build(self) -> Result<TaskRequest> {
        Ok(TaskRequest {
            version: self.version,
            variant: self.variant,
            constraints: self.sandbox.then(|| {
                Constraints {
                    sandbox_compatible: Some(true),
                    ..Constraints::default()
                }
                .into()
            }),
            timeout_ms: self.timeout_ms,
            idempotent: self.idempotent.then_some(true),
            ..TaskRequest::new(self.task_type, input::json(&self.input)?)
        })
    }
}

#[derive(Args)]
pub struct Invoke {
    #[command(flatten)]
    request: Request,
    /// Run nothing: say who would take it, and why each other provider would not
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Invoke {
    pub async fn run(self) -> Result<()> {
        let (client, request) = (self.remote.client()?, self.request.build()?);
        if !self.explain {
            return self.remote.format.outcome(client.invoke(&request).await);
        }
        self.remote
            .format
            .show(client.explain(&request).await, |explanation| {
                explanation.detail.iter().for_each(note);
                let row = |mark: &str, contender: &Contender| {
                    let version = contender
                        .version
                        .map(|version| version.to_string())
                        .unwrap_or_default();
                    let [skill, variant] = [&contender.skill, &contender.variant]
                        .map(|name| name.as_deref().unwrap_or_default());
                    [
                        mark,
                        &contender.route_to,
                        skill,
                        &version,
                        variant,
                        &contender.reason,
                    ]
                    .map(str::to_owned)
                };
                let rows = explanation
                    .chosen
                    .iter()
                    .map(|chosen| row("yes", chosen))
                    .chain(explanation.others.iter().map(|other| row("no", other)));
                table(
                    ["CHOSEN", "PROVIDER", "SKILL", "VERSION", "VARIANT", "WHY"],
                    rows,
                )
            })
    }
}
