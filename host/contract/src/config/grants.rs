//! What the operator gives to one skill or key.

use std::collections::BTreeMap;
use std::fmt;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::sync::Arc;

use http::HeaderName;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use serde_with::{DisplayFromStr, OneOrMany, serde_as};

use super::{CallLimits, Directory};
use crate::{HostRule, Name, Origin};

/// `[keys.NAME]`: ceilings and throttles. None is set by default.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub max_memory_mb: Option<NonZeroU32>,
    pub max_fuel: Option<NonZeroU64>,
    pub max_execution_time_ms: Option<NonZeroU64>,
    pub max_concurrent: Option<NonZeroU32>,
    /// A second's worth may come at once.
    pub rate_per_second: Option<NonZeroU32>,
}

impl Policy {
    pub fn ceilings(&self) -> CallLimits {
        let Self {
            max_memory_mb,
            max_fuel,
            max_execution_time_ms,
            ..
        } = *self;
        CallLimits {
            max_memory_mb,
            max_fuel,
            max_execution_time_ms,
        }
    }
}

/// `[skills.NAME]`: a skill gets what it asks for and is given here.
#[serde_as]
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SkillPolicy {
    /// The key or keys whose versions of the skill get these grants. Versions that an admin registered get
    /// them in any case. None, so that no author gets a grant by taking its name.
    #[serde_as(as = "OneOrMany<_>")]
    pub owner: Vec<Name>,
    pub allowed_hosts: Vec<HostRule>,
    #[serde(deserialize_with = "scalars_as_text")]
    pub config: BTreeMap<String, String>,
    #[serde(deserialize_with = "secret_sources")]
    pub secrets: BTreeMap<String, SecretSource>,
    /// By guest path.
    pub directories: BTreeMap<String, Directory>,
    /// For each group of callers.
    pub state_quota_mb: Option<NonZeroU32>,
    /// Task types that the skill may call for a caller that may call them itself.
    pub calls: Vec<Name>,
    /// Task types that the skill may call for any caller, whatever that caller's `may_call`.
    pub delegated_calls: Vec<Name>,
    /// How many real calls of each major to keep for the behaviour gate. 0: they hold callers' data.
    pub record_calls: u16,
    // Spelt out, as serde cannot both flatten and refuse unknown keys with a line number.
    max_memory_mb: Option<NonZeroU32>,
    max_fuel: Option<NonZeroU64>,
    max_execution_time_ms: Option<NonZeroU64>,
    max_concurrent: Option<NonZeroU32>,
    rate_per_second: Option<NonZeroU32>,
}

impl SkillPolicy {
    /// What it gives, for the audit log: names, and no value of `config` or `secrets`.
    pub fn summary(&self) -> Value {
        let secrets = self.secrets.iter().map(|(key, source)| {
            source
                .origin()
                .map_or(key.clone(), |origin| format!("{key} to {origin}"))
        });
        let directories = self.directories.iter().map(|(guest, directory)| {
            format!(
                "{guest} from {}, {}",
                directory.path.display(),
                directory.describe_access()
            )
        });
        let items = [
            ("owner", json!(self.owner)),
            ("allowed_hosts", json!(self.allowed_hosts)),
            ("config", Value::from_iter(self.config.keys().cloned())),
            ("secrets", Value::from_iter(secrets)),
            ("directories", Value::from_iter(directories)),
            ("state_quota_mb", json!(self.state_quota_mb)),
            ("calls", json!(self.calls)),
            ("delegated_calls", json!(self.delegated_calls)),
            ("record_calls", json!(self.record_calls)),
        ];
        items
            .into_iter()
            .filter(|(_, given)| ![Value::Null, json!([]), json!(0)].contains(given))
            .collect()
    }

    pub fn policy(&self) -> Policy {
        let Self {
            max_memory_mb,
            max_fuel,
            max_execution_time_ms,
            max_concurrent,
            rate_per_second,
            ..
        } = *self;
        Policy {
            max_memory_mb,
            max_fuel,
            max_execution_time_ms,
            max_concurrent,
            rate_per_second,
        }
    }
}

/// A value that must never be printed.
#[derive(Clone, Default)]
pub struct Secret(Arc<str>);

impl Secret {
    pub fn new(value: &str) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

/// Where a secret comes from and, with `header` and `host`, where the host sends it in the
/// guest's place.
#[serde_as]
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretSource {
    pub env: Option<String>,
    pub file: Option<PathBuf>,
    #[serde_as(as = "Option<DisplayFromStr>")]
    pub header: Option<HeaderName>,
    host: Option<HostRule>,
    /// Goes before the secret in the header, as `Bearer ` does.
    #[serde(default)]
    pub prefix: String,
    /// Filled in by whoever loads the file.
    #[serde(skip)]
    pub value: Secret,
}

impl SecretSource {
    /// The one origin that gets the header.
    pub fn origin(&self) -> Option<Origin> {
        self.host.as_ref()?.origin()
    }

    fn check(self) -> Result<Self, &'static str> {
        if self.env.is_some() == self.file.is_some() {
            return Err("give one of `env` and `file`");
        }
        if self.host.is_some() && self.origin().is_none() {
            return Err("`host` must name one host, not a wildcard or a range");
        }
        if self.header.is_some() != self.host.is_some()
            || (self.header.is_none() && !self.prefix.is_empty())
        {
            return Err("`header` and `host` go together, and `prefix` needs both");
        }
        Ok(self)
    }
}

const IN_PLACE: &str =
    "a secret is never written here: use { env = \"VARIABLE\" } or { file = \"PATH\" }";

/// Looks at the type first, since serde's own message would quote a secret written in place.
fn read_source(value: toml::Value) -> Result<SecretSource, String> {
    let toml::Value::Table(table) = value else {
        return Err(IN_PLACE.into());
    };
    let source: SecretSource = table
        .try_into()
        .map_err(|error| error.message().to_owned())?;
    Ok(source.check()?)
}

fn secret_sources<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, SecretSource>, D::Error> {
    let toml::Value::Table(table) = toml::Value::deserialize(deserializer)? else {
        return Err(D::Error::custom(IN_PLACE));
    };
    let read = |(key, value)| match read_source(value) {
        Ok(source) => Ok((key, source)),
        Err(reason) => Err(D::Error::custom(format!("secrets.{key}: {reason}"))),
    };
    table.into_iter().map(read).collect()
}

/// A secret that only the host uses.
pub(super) fn secret_source<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<SecretSource, D::Error> {
    match read_source(toml::Value::deserialize(deserializer)?).map_err(D::Error::custom)? {
        SecretSource {
            header: Some(_), ..
        } => Err(D::Error::custom("this secret takes no `header`")),
        source => Ok(source),
    }
}

/// wasi:config has only strings, but `retries = 3` is what people write.
fn scalars_as_text<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let text = |(key, value)| match value {
        toml::Value::String(text) => Ok((key, text)),
        toml::Value::Integer(_) | toml::Value::Float(_) | toml::Value::Boolean(_) => {
            Ok((key, value.to_string()))
        }
        _ => Err(D::Error::custom(format!(
            "config.{key} must be a string, a number or a boolean"
        ))),
    };
    toml::Table::deserialize(deserializer)?
        .into_iter()
        .map(text)
        .collect()
}
