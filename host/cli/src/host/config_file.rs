//! Reads `skillhost.toml`, and fetches the secrets that it names.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use skillhost_contract::Config;
use skillhost_contract::config::{Directory, Secret, SecretSource};

/// The file alone. With no file, every key has its default.
pub fn read_config(path: Option<&Path>) -> Result<Config> {
    let Some(path) = path else {
        return Ok(Config::default());
    };
    Config::parse(&read_text(path)?).map_err(|error| anyhow!("{}: {error}", path.display()))
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    String::from_utf8(bytes)
        .map_err(|_| anyhow!("{} is not UTF-8: save it as UTF-8", path.display()))
}

/// The file with its secrets, and with its paths taken from its own folder.
pub fn load_config(path: Option<&Path>) -> Result<Config> {
    let mut config = read_config(path)?;
    let Some(path) = path else { return Ok(config) };
    let folder = path.parent().unwrap_or(Path::new(""));
    for (name, skill) in &mut config.skills {
        for (key, source) in &mut skill.secrets {
            source.value = fetch(source, folder)
                .with_context(|| format!("{}: skills.{name}.secrets.{key}", path.display()))?;
        }
        for directory in skill.directories.values_mut() {
            directory.path = std::path::absolute(folder.join(&directory.path))?;
            if !directory.path.is_dir() {
                // It may be a mount that comes later. Until then the skill's calls say what is wrong.
                tracing::warn!(
                    skill = &**name,
                    "the granted directory {} does not exist",
                    directory.path.display()
                );
            } else if directory.is_per_group() && has_ungrouped_entries(&directory.path) {
                tracing::warn!(
                    skill = &**name,
                    "calls see only {0}/groups/GROUP, and not the other entries of {0}: move those \
                     to a group's directory, or set `shared = true`",
                    directory.path.display()
                );
            }
        }
    }
    let canonicalize = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    Directory::resolve_overlaps(&mut config.skills, canonicalize)
        .map_err(|error| anyhow!("{}: {error}", path.display()))?;
    if let Some(source) = &mut config.edge.token {
        source.value =
            fetch(source, folder).with_context(|| format!("{}: edge.token", path.display()))?;
    }
    for (name, source) in &mut config.git {
        source.secret.value = fetch(&source.secret, folder)
            .with_context(|| format!("{}: git.{name}.secret", path.display()))?;
    }
    Ok(config)
}

fn has_ungrouped_entries(path: &Path) -> bool {
    let mut entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    entries.any(|entry| {
        entry.file_name() != Directory::GROUPS_SUBDIRECTORY && entry.file_name() != "lost+found"
    })
}

fn fetch(source: &SecretSource, folder: &Path) -> Result<Secret> {
    let text = match (&source.env, &source.file) {
        // The error for a value that is not UTF-8 would quote it.
        (Some(variable), _) => std::env::var(variable)
            .ok()
            .with_context(|| format!("the variable {variable} is not set to UTF-8 text"))?,
        (_, file) => read_text(&folder.join(file.as_deref().unwrap_or(Path::new(""))))?,
    };
    // Editors and `echo` add these, and they are never part of a secret.
    let value = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\r', '\n']);
    ensure!(!value.is_empty(), "the secret is empty");
    ensure!(
        source.header.is_none() || !format!("{}{value}", source.prefix).contains(char::is_control),
        "a header cannot hold a line break"
    );
    Ok(Secret::new(value))
}
