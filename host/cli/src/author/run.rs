//! `run` and `test`: the real router and sandbox, in this process.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use skillhost_contract::{Code, Key, Manifest, Name, Schema, Status, TaskRequest};
use skillhost_registry::Upload;

use super::Project;
use super::project::name_after;
use crate::bundle::{self, Bundle};
use crate::output::{Format, note, print};
use crate::{host, input, progress};

#[derive(Args)]
pub struct Run {
    /// A project's folder, a manifest, a component, or a bundle from `skillhost pull`
    target: PathBuf,
    /// The payload: JSON, @FILE, or - for standard input
    #[arg(long, allow_hyphen_values = true)]
    input: String,
    /// Run it as this variant, such as sandbox
    #[arg(long)]
    variant: Option<Name>,
    /// Call this WIT function of the component: FUNCTION or INTERFACE#FUNCTION
    #[arg(long)]
    export: Option<String>,
    /// The operator's grants and limits; with none, the skill is granted nothing
    #[arg(long)]
    config: Option<PathBuf>,
    /// Write the call's HTTP answers as `http_responses`, to a new FILE or else to stderr
    #[arg(long, value_name = "FILE")]
    record: Option<Option<PathBuf>>,
    #[command(flatten)]
    format: Format,
}

impl Run {
    pub async fn run(self) -> Result<()> {
        let payload = input::json(&self.input)?;
        if let Some(Some(path)) = &self.record {
            ensure!(
                !path.exists(),
                "{} exists, and --record does not overwrite",
                path.display()
            );
        }
        let mut config = host::load_config(self.config.as_deref())?;
        // A ladder's other rungs would hide how this skill does.
        config.tasks.clear();
        // `admit` keeps no bytes from which to load it again.
        config.pool.unload_after_ms = NonZeroU32::MAX;
        // The host starts on another core, while this one reads the skill and builds the validator
        // of schemas, which the first compile of one does.
        let starting = tokio::spawn(host::in_process(config));
        let (mut upload, pinned) = load(&self.target)?;
        Schema::compile(&json!({})).ok();
        if let Some((pinned, asked)) = pinned.as_ref().zip(self.variant.as_ref()) {
            ensure!(
                pinned == asked,
                "this bundle was pulled as the variant {pinned}, and runs only as that"
            );
        }
        if let Some(export) = self.export {
            ensure!(
                upload.schemas_optional,
                "--export is for a bare component: with a manifest, set `export` there"
            );
            upload.manifest.export = Some(export);
        }
        // A status says who may call a registered version, and here there is only its author.
        upload.manifest.status = Status::Active;
        let request = TaskRequest {
            variant: pinned.or(self.variant),
            ..TaskRequest::new(upload.manifest.name.clone(), payload)
        };

        let (router, caller) = (starting.await??, Key::first_admin());
        let (registry, config) = (router.registry(), router.config());
        let candidate = registry.prepare(&caller, &config, upload);
        let candidate = progress::during(progress::COMPILING, candidate).await?;
        registry.admit(&caller, candidate).await?;
        let (outcome, recorded) = match &self.record {
            Some(_) => router.invoke_recording(caller.into(), request).await,
            None => (
                router
                    .invoke(caller.into(), request, Default::default())
                    .await,
                Vec::new(),
            ),
        };
        if let Some(destination) = self.record {
            let yaml = serde_saphyr::to_string(&json!({"http_responses": recorded}))?;
            match destination {
                Some(path) => std::fs::write(&path, yaml)
                    .with_context(|| format!("cannot write {}", path.display()))?,
                None => note(yaml),
            }
        }
        self.format.outcome(outcome)
    }
}

/// What to run, and the variant that a bundle is pinned to.
fn load(target: &Path) -> Result<(Upload, Option<Name>)> {
    if target.is_dir() || Manifest::may_be_at(target) {
        let project = Project::ready(target)?;
        let wasm = project.component()?.context("the manifest has no `component`: it is a contract for agents, with nothing to run here")?;
        return Ok((Upload::new(project.manifest, Some(wasm.into())), None));
    }
    let bytes = input::file(target, "component or bundle", bundle::MOST_BYTES)?;
    if Bundle::is_one(&bytes) {
        let bundle = Bundle::read(&bytes)
            .with_context(|| format!("the bundle {} is damaged", target.display()))?;
        return Ok((
            Upload::new(bundle.manifest, Some(bundle.wasm.into())),
            bundle.variant,
        ));
    }
    let manifest: Manifest =
        serde_json::from_value(json!({"name": name_after(target), "version": "1"}))?;
    Ok((
        Upload {
            schemas_optional: true,
            ..Upload::new(manifest, Some(bytes.into()))
        },
        None,
    ))
}

#[derive(Args)]
pub struct Test {
    /// A project's folder, or a manifest
    #[arg(default_value = ".")]
    pub(super) dir: PathBuf,
    /// The operator's limits; examples never get its grants
    #[arg(long)]
    pub(super) config: Option<PathBuf>,
}

impl Test {
    pub async fn run(&self) -> Result<()> {
        let project = Project::ready(&self.dir)?;
        let upload = Upload::new(
            project.manifest.clone(),
            project.component()?.map(Into::into),
        );
        let router = host::in_process(host::read_config(self.config.as_deref())?).await?;
        let (registry, config) = (router.registry(), router.config());
        let caller = Key::first_admin();
        let candidate = registry.prepare(&caller, &config, upload);
        let candidate = progress::during(progress::COMPILING, candidate).await?;
        let runs = registry.run_examples(&config, &candidate).await?;
        runs.iter().for_each(note);
        if runs.is_empty() {
            note("The manifest is sound, and has no `examples` to run.");
        }
        let failed = runs.iter().filter(|run| run.failure.is_some()).count();
        print(format!("{} passed, {failed} failed", runs.len() - failed))?;
        ensure!(
            failed == 0,
            Code::InvalidManifest.because(format!(
                "{} does not pass its examples",
                project.manifest.id()
            ))
        );
        Ok(())
    }
}
