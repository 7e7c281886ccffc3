//! `skills`, `grants` and `pull`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use skillhost_client::Client;
use skillhost_contract::{Digest, Name, SkillPage, SkillQuery, Status, Version, VersionRange};

use super::Remote;
use crate::bundle::Bundle;
use crate::input::SkillId;
use crate::output::{joined, table};

#[derive(Args)]
pub struct Skills {
    /// Words to search for, or NAME@VERSION to show one version in full
    words: Vec<String>,
    /// A tag that it must have; may be repeated
    #[arg(long)]
    tag: Vec<String>,
    /// One of its runtime_constraints; may be repeated
    #[arg(long, value_name = "KEY:VALUE")]
    constraint: Vec<String>,
    /// The lowest version to show
    #[arg(long)]
    min_version: Option<Version>,
    /// A range, such as ^2
    #[arg(long)]
    version: Option<VersionRange>,
    /// The manifest's `owner`
    #[arg(long)]
    owner: Option<String>,
    /// draft, staged, active, deprecated or disabled
    #[arg(long)]
    status: Option<Status>,
    #[command(flatten)]
    remote: Remote,
}

impl Skills {
    pub async fn run(self) -> Result<()> {
        let (client, words) = (self.remote.client()?, self.words.join(" "));
        if let Ok(SkillId { name, version }) = words.parse() {
            return self
                .remote
                .format
                .show(client.skill(&name, version).await, |skill| {
                    serde_saphyr::to_string(&skill.manifest).unwrap_or_default()
                });
        }
        let query = SkillQuery {
            tag: self.tag,
            constraint: self.constraint,
            min_version: self.min_version,
            version: self.version,
            owner: self.owner,
            status: self.status,
            q: Some(words),
            ..SkillQuery::default()
        };
        self.remote
            .format
            .show(every_page(&client, query).await, |page| {
                let rows = page.skills.iter().map(|skill| {
                    let description = format!(
                        "{:.70}",
                        skill.description.lines().next().unwrap_or_default()
                    );
                    [
                        skill.name.to_string(),
                        skill.version.to_string(),
                        skill.status.to_string(),
                        skill.task_type.to_string(),
                        joined(skill.variants.keys()),
                        description,
                    ]
                });
                table(
                    [
                        "NAME",
                        "VERSION",
                        "STATUS",
                        "TASK TYPE",
                        "VARIANTS",
                        "DESCRIPTION",
                    ],
                    rows,
                )
            })
    }
}

async fn every_page(client: &Client, mut query: SkillQuery) -> Result<SkillPage> {
    query.limit = Some(usize::MAX);
    let mut all = client.skills(&query).await?;
    while let Some(cursor) = all.next.take() {
        let page = client
            .skills(&SkillQuery {
                cursor: Some(cursor),
                ..query.clone()
            })
            .await?;
        all.skills.extend(page.skills);
        all.next = page.next;
    }
    Ok(all)
}

#[derive(Args)]
pub struct Grants {
    #[arg(value_name = "NAME@VERSION")]
    skill: SkillId,
    /// Show the grant of this variant
    #[arg(long)]
    variant: Option<Name>,
    #[command(flatten)]
    remote: Remote,
}

impl Grants {
    pub async fn run(self) -> Result<()> {
        let report = self
            .remote
            .client()?
            .grant(&self.skill.name, self.skill.version, self.variant.as_ref())
            .await;
        self.remote.format.show(report, |report| {
            let rows = report.lines.iter().map(|line| {
                [
                    line.item.as_str(),
                    &line.value,
                    if line.granted { "yes" } else { "no" },
                    &line.source,
                ]
                .map(str::to_owned)
            });
            table(["ITEM", "VALUE", "AS ASKED", "FROM"], rows)
        })
    }
}

#[derive(Args)]
pub struct Pull {
    #[arg(value_name = "NAME@VERSION")]
    skill: SkillId,
    /// The only variant that the bundle will run as
    #[arg(long)]
    variant: Option<Name>,
    /// The file to write [default: NAME-VERSION[-VARIANT].skill]
    #[arg(long, short)]
    output: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

impl Pull {
    pub async fn run(self) -> Result<()> {
        let (client, SkillId { name, version }) = (self.remote.client()?, self.skill);
        let suffix = self
            .variant
            .as_ref()
            .map(|variant| format!("-{variant}"))
            .unwrap_or_default();
        let path = self
            .output
            .unwrap_or_else(|| format!("{name}-{version}{suffix}.skill").into());
        let pulled = async {
            let skill = client.skill(&name, version).await?;
            let wasm = client.component(&name, version).await?;
            let variants = &skill.summary.variants;
            if let Some(variant) = &self.variant {
                ensure!(
                    variants.contains_key(variant),
                    "{name}@{version} has no variant {variant}; it has: {}",
                    joined(variants.keys())
                );
            }
            ensure!(
                skill.summary.component == Some(Digest::of(&wasm)),
                "the component did not arrive whole: its hash differs"
            );
            Bundle {
                manifest: skill.manifest,
                wasm,
                variant: self.variant,
            }
            .write(&path)?;
            anyhow::Ok(
                json!({"path": path.to_string_lossy(), "component": skill.summary.component}),
            )
        };
        self.remote.format.show(pulled.await, |_| path.display())
    }
}
