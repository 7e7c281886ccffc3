//! `build`: compiles a project, and puts the component where its manifest says.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;

use super::script::{JS, PYTHON, Script};
use super::{Project, snapshot, toolchain};
use crate::output::note;

#[derive(Args)]
pub struct Build {
    /// The project's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
}

impl Build {
    pub fn run(self) -> Result<()> {
        let project = Project::open(&self.dir)?;
        ensure!(
            project.has_source(),
            "{} has no Cargo.toml, skill.py or skill.js, so there is nothing to build",
            project.directory.display()
        );
        note(format!("Built {}", project.build()?.display()));
        Ok(())
    }
}

/// A line of cargo's `--message-format json`.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

impl Project {
    pub fn has_source(&self) -> bool {
        self.is_rust() || self.script().is_some()
    }

    fn is_rust(&self) -> bool {
        self.directory.join("Cargo.toml").exists()
    }

    fn script(&self) -> Option<&'static Script> {
        let is_here = |script: &&Script| self.directory.join(script.main).exists();
        [&PYTHON, &JS].into_iter().find(is_here)
    }

    pub fn build(&self) -> Result<PathBuf> {
        let destination = self.component_path();
        let destination = destination.with_context(|| {
            format!(
                "the manifest has no `component`: add `component: {}.wasm`",
                self.manifest.name
            )
        })?;
        let built = match self.script() {
            Some(script) if !self.is_rust() => script.build(&self.directory)?,
            _ => snapshot::of(self.build_rust()?, &self.manifest)?,
        };
        let folder = destination.parent().unwrap_or(&self.directory);
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot write {}", destination.display()))?;
        let wasm = std::fs::read(built)?;
        if !std::fs::read(&destination).is_ok_and(|old| old == wasm) {
            snapshot::replace(&destination, &wasm)?;
        }
        Ok(destination)
    }

    fn build_rust(&self) -> Result<PathBuf> {
        let cargo_toml = self.directory.join("Cargo.toml").canonicalize()?;
        let settings: toml::Value = toml::from_str(&std::fs::read_to_string(&cargo_toml)?)
            .with_context(|| cargo_toml.display().to_string())?;
        let by_cargo_component = ["package", "metadata", "component"]
            .iter()
            .try_fold(&settings, |table, key| table.get(key))
            .is_some();
        let (subcommand, target) = if by_cargo_component {
            (&["component", "build"][..], "wasm32-wasip1")
        } else {
            (&["build"][..], toolchain::TARGET)
        };
        toolchain::require_target(target, &self.directory)?;
        let output = Command::new("cargo")
            .current_dir(&self.directory)
            .args(subcommand)
            .args([
                "--release",
                "--target",
                target,
                "--message-format",
                "json-render-diagnostics",
            ])
            .stderr(Stdio::inherit())
            .output()
            .context("cargo could not be run")?;
        ensure!(output.status.success(), "the skill did not build");
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
            .filter(|artifact| artifact.manifest_path.canonicalize().is_ok_and(|path| path == cargo_toml))
            .flat_map(|artifact| artifact.filenames)
            .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
            .context("cargo made no .wasm file: Cargo.toml needs `crate-type = [\"cdylib\"]` under [lib]")
    }
}
