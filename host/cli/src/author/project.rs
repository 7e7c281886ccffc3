//! A manifest on disk, and the component beside it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use skillhost_contract::{Manifest, Name, limits};

use crate::input;

pub const MANIFEST_NAMES: [&str; 3] = ["skill.yaml", "skill.yml", "skill.json"];

pub struct Project {
    pub directory: PathBuf,
    pub manifest: Manifest,
    /// The manifest as it was written.
    pub text: Vec<u8>,
}

impl Project {
    /// Takes a manifest, or a folder that has one. A folder with source code is built first, so
    /// that what runs is never older than what was written.
    pub fn ready(path: &Path) -> Result<Self> {
        let project = Self::open(path)?;
        if path.is_dir() && project.has_source() {
            project.build()?;
        }
        Ok(project)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let path = if path.is_dir() {
            manifest_in(path)?
        } else {
            path.to_owned()
        };
        let text = input::file(&path, "manifest", limits::MANIFEST_BYTES)?;
        let manifest = Manifest::parse(&text).map_err(|error| error.context(path.display()))?;
        let directory = path
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        Ok(Self {
            directory: directory.to_owned(),
            manifest,
            text,
        })
    }

    /// Whether a folder has a manifest.
    pub fn is_in(directory: &Path) -> bool {
        MANIFEST_NAMES
            .iter()
            .any(|name| directory.join(name).exists())
    }

    pub fn component_path(&self) -> Option<PathBuf> {
        Some(self.directory.join(self.manifest.component_path()?))
    }

    pub fn component(&self) -> Result<Option<Vec<u8>>> {
        let Some(path) = self.component_path() else {
            return Ok(None);
        };
        ensure!(
            path.exists(),
            "the component {} does not exist: make it with `skillhost build`",
            path.display()
        );
        input::file(&path, "component", limits::COMPONENT_BYTES).map(Some)
    }
}

/// A name for a component that has no manifest.
pub fn name_after(file: &Path) -> Name {
    let stem = file
        .file_stem()
        .and_then(|stem| stem.to_str()?.parse().ok());
    stem.unwrap_or(Name::fixed("skill"))
}

fn manifest_in(directory: &Path) -> Result<PathBuf> {
    let mut found = MANIFEST_NAMES
        .iter()
        .map(|name| directory.join(name))
        .filter(|path| path.exists());
    let first = found.next().with_context(|| {
        format!(
            "{} has no skill.yaml: start one with `skillhost new NAME`",
            directory.display()
        )
    })?;
    match found.next() {
        Some(second) => bail!(
            "there are both {} and {}: name the one to use",
            first.display(),
            second.display()
        ),
        None => Ok(first),
    }
}
