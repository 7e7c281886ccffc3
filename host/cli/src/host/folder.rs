//! Builds and registers the skills of a directory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use skillhost_contract::{Key, Manifest};
use skillhost_registry::Upload;
use skillhost_router::Router;

use crate::author::Project;
use crate::output::note;

/// A skill that cannot be loaded is named on stderr, and the others still serve.
pub async fn register_directory(router: &Router, folder: &Path) -> Result<()> {
    let mut projects = Vec::new();
    let skip = |path: &Path, error| {
        note(format!(
            "warning: {} is left out: {error:#}",
            path.display()
        ))
    };
    for path in candidates(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        match Project::ready(&path) {
            Ok(project) => projects.push((path, project)),
            Err(error) => skip(&path, error),
        }
    }
    // Each version is checked against the one before it.
    projects.sort_by_key(|(_, project)| project.manifest.version);
    for (path, project) in projects {
        if let Err(error) = register(router, project).await {
            skip(&path, error);
        }
    }
    ensure!(
        router.registry().catalog().skills().next().is_some(),
        "{} has no skill to serve: name a project, or a folder of projects or manifests",
        folder.display()
    );
    Ok(())
}

async fn register(router: &Router, project: Project) -> Result<()> {
    let wasm = project
        .component()?
        .context("it is a contract for agents, with nothing to run here")?;
    let upload = Upload::new(project.manifest, Some(wasm.into()));
    router
        .registry()
        .register(&Key::first_admin(), &router.config(), upload)
        .await?;
    Ok(())
}

fn candidates(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let is_skill = |path: &Path| match path.is_dir() {
        true => Project::is_in(path),
        false => Manifest::may_be_at(path),
    };
    if is_skill(folder) {
        return Ok(vec![folder.to_owned()]);
    }
    let entries = folder.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| is_skill(path));
    paths.sort();
    Ok(paths)
}
