//! `register`, `status` and `promote`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use skillhost_contract::{Name, Registration, Status, StatusChange};

use super::Remote;
use crate::author::Project;
use crate::input::SkillId;
use crate::output::{counted, note};
use crate::progress;

#[derive(Args)]
pub struct Register {
    /// A manifest, or a project's folder, which is built first
    #[arg(long, short, default_value = ".")]
    file: PathBuf,
    /// Register it although it answers otherwise than the version before, for this reason
    #[arg(long, value_name = "REASON")]
    accept_behavior_change: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

impl Register {
    pub async fn run(self) -> Result<()> {
        // Built first, as a host that was only just started may not have written its token yet.
        let (project, client) = (Project::ready(&self.file)?, self.remote.client()?);
        let component = project.component()?;
        let upload = client.register(project.text, component, self.accept_behavior_change);
        let registered =
            progress::during("Waiting for the host to compile and check it", upload).await;
        self.remote.format.show(registered, summarise)
    }
}

fn summarise(registration: &Registration) -> String {
    let Registration {
        skill,
        examples_passed,
        gate,
        ..
    } = registration;
    gate.iter()
        .filter(|gate| !gate.comparisons.is_empty())
        .for_each(note);
    note_what_is_not_granted(registration);
    let (name, version, status) = (&skill.name, skill.version, skill.status);
    match (registration.created, registration.updated) {
        (true, _) => {
            let examples = counted(*examples_passed, "example");
            format!("Registered {name}@{version} as {status}; {examples} passed")
        }
        (_, true) => format!("Updated {name}@{version}, which is {status}"),
        _ => format!("{name}@{version} was already registered, and is {status}"),
    }
}

pub(super) fn note_what_is_not_granted(
    Registration {
        skill, not_granted, ..
    }: &Registration,
) {
    for line in not_granted {
        note(format!(
            "not granted to {}: {} {} ({})",
            skill.name, line.item, line.value, line.source
        ));
    }
}

#[derive(Args)]
pub struct SetStatus {
    #[arg(value_name = "NAME@VERSION")]
    skill: SkillId,
    /// draft, staged, active, deprecated or disabled
    status: Status,
    /// The keys that may see and call it while it is staged
    #[arg(long = "allow", value_name = "KEY", value_delimiter = ',')]
    allowed_agents: Option<Vec<Name>>,
    #[command(flatten)]
    remote: Remote,
}

impl SetStatus {
    pub async fn run(self) -> Result<()> {
        let change = StatusChange {
            status: self.status,
            allowed_agents: self.allowed_agents,
            expected_revision: None,
        };
        let changed = self
            .remote
            .client()?
            .set_status(&self.skill.name, self.skill.version, &change)
            .await;
        self.remote.format.show(changed, |skill| {
            format!("{}@{} is {}", skill.name, skill.version, skill.status)
        })
    }
}

#[derive(Args)]
pub struct Promote {
    /// A skill's name or a task type
    name: Name,
    major: u32,
    #[command(flatten)]
    remote: Remote,
}

impl Promote {
    pub async fn run(self) -> Result<()> {
        let promoted = self
            .remote
            .client()?
            .set_default_major(&self.name, self.major)
            .await;
        self.remote.format.show(promoted, |default| {
            format!(
                "Callers of {} who name no version now get {}.x",
                self.name, default.major
            )
        })
    }
}
