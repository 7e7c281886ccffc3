//! Repositories that a webhook makes the host apply.

use std::path::PathBuf;

use serde::Deserialize;

use super::SecretSource;
use crate::Name;

/// `[git.NAME]`, whose webhook is `POST /api/v1/git/NAME`. What a webhook sends only says that it
/// is time to look: the address and the branch are always these.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitSource {
    pub url: String,
    /// `main`.
    #[serde(default = "default_branch")]
    pub branch: String,
    /// The folder of manifests. The whole repository.
    #[serde(default)]
    pub path: PathBuf,
    /// The API key whose rights and name the sync has.
    pub key: Name,
    /// What GitHub signs with, or GitLab sends.
    #[serde(deserialize_with = "super::grants::secret_source")]
    pub secret: SecretSource,
}

fn default_branch() -> String {
    "main".into()
}
