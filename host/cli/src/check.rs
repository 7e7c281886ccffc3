//! `check`: the gates, with no server, for CI.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use skillhost_contract::gate::GateReport;
use skillhost_contract::{Code, Config, Key};
use skillhost_registry::{Candidate, Registry, Upload};

use crate::author::Project;
use crate::host;
use crate::output::{self, Format, note};

const REFUSED: u8 = 1;
const COULD_NOT_CHECK: u8 = 2;

#[derive(Args)]
pub struct Check {
    /// The manifest that callers rely on
    old: PathBuf,
    /// The manifest that would follow it
    new: PathBuf,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Verdict {
    allowed: bool,
    code: Option<Code>,
    #[serde(flatten)]
    gate: GateReport,
    #[serde(skip)]
    text: String,
}

impl Check {
    pub async fn run(self) -> ExitCode {
        let verdict = self.judge().await;
        let allowed = verdict.as_ref().is_ok_and(|verdict| verdict.allowed);
        match self.format.show(verdict, |verdict| verdict.text.clone()) {
            Ok(()) if allowed => ExitCode::SUCCESS,
            Ok(()) => REFUSED.into(),
            Err(error) => {
                output::report(&error);
                COULD_NOT_CHECK.into()
            }
        }
    }

    async fn judge(&self) -> Result<Verdict> {
        let router = host::in_process(Config::default()).await?;
        let (registry, config) = (router.registry(), router.config());
        let (old, new) = (
            load(registry, &config, &self.old).await?,
            load(registry, &config, &self.new).await?,
        );
        let gate = registry
            .check_gates(&Key::first_admin(), &config, &old, &new)
            .await?;
        let id = new.skill.manifest.id();
        if id == old.skill.manifest.id() {
            note(format!(
                "note: both are {id}. A registered version never changes, so the new one is judged as the next patch."
            ));
        }
        let refusal = gate.refusal(&id);
        let text = refusal.as_ref().map_or_else(
            || format!("Allowed: {id}\n{gate}"),
            |error| format!("Refused ({}): {error}", error.code),
        );
        Ok(Verdict {
            allowed: refusal.is_none(),
            code: refusal.map(|error| error.code),
            gate,
            text,
        })
    }
}

/// A manifest that states its schemas can be checked by contract even when its component is absent.
async fn load(registry: &Registry, config: &Config, path: &Path) -> Result<Candidate> {
    let mut project = Project::ready(path)?;
    let contract = &project.manifest.contract;
    let states_schemas = contract.input_schema.is_some() && contract.output_schema.is_some();
    if let Some(absent) = project
        .component_path()
        .filter(|component| states_schemas && !component.exists())
    {
        note(format!(
            "note: {} does not exist, so only the contracts and their defaults are compared",
            absent.display()
        ));
        project.manifest.component = None;
    }
    let upload = Upload::new(
        project.manifest.clone(),
        project.component()?.map(Into::into),
    );
    Ok(registry
        .prepare(&Key::first_admin(), config, upload)
        .await
        .map_err(|error| error.context(path.display()))?)
}
