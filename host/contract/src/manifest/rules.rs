//! What a well-formed manifest must also satisfy.

use super::{Manifest, SANDBOX};

/// Bounds the time that one registration can take.
const MOST_EXAMPLES: usize = 100;

pub(super) fn check(manifest: &Manifest) -> Result<(), String> {
    let asked = &manifest.runtime_constraints;
    if asked.is_sandboxed() && !(manifest.secrets.is_empty() && manifest.directories.is_empty()) {
        return Err("sandbox_compatible: true means no files or secrets: remove it, or `secrets` and `directories`".into());
    }
    if asked.network_access == Some(false) && asked.allowed_hosts.iter().flatten().next().is_some()
    {
        return Err("allowed_hosts can do nothing beside network_access: false: remove one".into());
    }
    for path in &manifest.directories {
        check_guest_path(path)?;
    }
    if let Some(key) = manifest
        .secrets
        .iter()
        .find(|key| manifest.config.contains(key))
    {
        return Err(format!(
            "`{key}` is in both `config` and `secrets`, which share one namespace"
        ));
    }
    for (name, variant) in &manifest.variants {
        let narrowed = &variant.runtime_constraints;
        if let Some(key) = asked.widened_by(narrowed) {
            return Err(format!(
                "variants.{name}: {key} allows more than runtime_constraints does, and a variant can only narrow"
            ));
        }
        if &**name == SANDBOX
            && (narrowed.asks_for_network() || narrowed.sandbox_compatible == Some(false))
        {
            return Err("variants.sandbox always has no network, files or secrets: give this variant another name".into());
        }
    }
    if manifest.examples.len() > MOST_EXAMPLES {
        return Err(format!(
            "a manifest may have at most {MOST_EXAMPLES} examples"
        ));
    }
    for (index, example) in manifest.examples.iter().enumerate() {
        example
            .check(manifest)
            .map_err(|reason| format!("{}: {reason}", example.label(index)))?;
    }
    Ok(())
}

/// A manifest's paths and the operator's are compared as text, so each has one spelling.
pub(crate) fn check_guest_path(path: &str) -> Result<(), String> {
    if is_plain_absolute(path) {
        return Ok(());
    }
    Err(format!(
        "directories: {path:?} must be an absolute guest path such as /templates, with no `..` or trailing slash"
    ))
}

fn is_plain_absolute(path: &str) -> bool {
    path == "/"
        || path
            .strip_prefix('/')
            .is_some_and(|rest| rest.split('/').all(|part| !matches!(part, "" | "." | "..")))
}
