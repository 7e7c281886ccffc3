//! The manifest: what a skill is, what it promises and what it asks for.

mod canned;
mod example;
mod rules;
#[cfg(test)]
mod tests;
mod wording;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use canned::{CannedCall, CannedResponse, CannedUrl};
pub use example::{Example, first_difference};
pub(crate) use rules::check_guest_path;

use crate::{Code, Constraints, Name, Result, Version, limits};

/// The variant that has no network, files or secrets.
pub const SANDBOX: &str = "sandbox";

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// Seen and called only by admins and its author, with no operator grants.
    Draft,
    /// Also by its `allowed_agents`.
    Staged,
    #[default]
    Active,
    /// Gets no new tasks; accepted ones finish.
    Deprecated,
    /// Runs nothing.
    Disabled,
}

impl Status {
    pub fn is_retired(self) -> bool {
        matches!(self, Self::Deprecated | Self::Disabled)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: Name,
    pub version: Version,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// A second name to call it by, which other skills and agents may share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_type: Option<Name>,
    /// A path, relative to the manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<String>,
    /// `FUNCTION` or `INTERFACE#FUNCTION`, to call in place of `invoke`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub export: Option<String>,
    #[serde(default)]
    pub status: Status,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_agents: Vec<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(default)]
    pub contract: Contract,
    #[serde(default, skip_serializing_if = "Constraints::is_empty")]
    pub runtime_constraints: Constraints,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub idempotent: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub directories: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub state: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variants: BTreeMap<Name, Variant>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Example>,
    /// Why this version may answer otherwise than the one before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accept_behavior_change: Option<String>,
}

/// The schemas. One that a manifest leaves out is taken from the component.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// Whether `format` is validated. By default it is an annotation, as in draft 2020-12.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub assert_formats: bool,
}

/// The same component under a narrower grant.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Variant {
    #[serde(skip_serializing_if = "Constraints::is_empty")]
    pub runtime_constraints: Constraints,
    /// Top-level fields for a payload that leaves them out, added before the payload is checked.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub input_defaults: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub http_responses: Vec<CannedResponse>,
    /// A fixed clock and random seed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deterministic: bool,
}

impl Contract {
    /// Takes the schemas that it lacks from `other`.
    pub fn fill_from(&mut self, other: Self) {
        self.input_schema = self.input_schema.take().or(other.input_schema);
        self.output_schema = self.output_schema.take().or(other.output_schema);
    }
}

impl Manifest {
    /// Reads YAML or JSON, and checks all that can be checked without the component.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > limits::MANIFEST_BYTES {
            return Err(Code::TooLarge.because(format!(
                "a manifest may have at most {} bytes",
                limits::MANIFEST_BYTES
            )));
        }
        let options = serde_saphyr::options! {
            // An enum of `[yes, no]` or of country codes with `NO` is text.
            strict_booleans: true,
            // So is a postal code.
            leading_zero_numbers_as_strings: true,
        };
        let manifest: Self = serde_saphyr::from_reader_with_options(bytes, options)
            .map_err(|error| Code::InvalidManifest.because(wording::explain(&error, bytes)))?;
        rules::check(&manifest).map_err(|reason| Code::InvalidManifest.because(reason))?;
        Ok(manifest)
    }

    /// Whether a file's extension is one that a manifest may have, in any case.
    pub fn may_be_at(path: &Path) -> bool {
        path.extension().is_some_and(|own| {
            ["yaml", "yml", "json"]
                .iter()
                .any(|known| own.eq_ignore_ascii_case(known))
        })
    }

    /// `NAME@VERSION`.
    pub fn id(&self) -> String {
        format!("{}@{}", self.name, self.version)
    }

    /// A manifest written on Windows separates its folders with backslashes.
    pub fn component_path(&self) -> Option<String> {
        Some(self.component.as_ref()?.replace('\\', "/"))
    }

    pub fn task_type(&self) -> &Name {
        self.task_type.as_ref().unwrap_or(&self.name)
    }

    /// Every name that this skill answers to.
    pub fn task_types(&self) -> impl Iterator<Item = &Name> {
        std::iter::once(&self.name).chain(self.task_type.iter().filter(|own| **own != self.name))
    }

    /// A declared variant, or the derived `sandbox`.
    pub fn variant(&self, name: &str) -> Option<Cow<'_, Variant>> {
        let derivable =
            name == SANDBOX && self.runtime_constraints.sandbox_compatible != Some(false);
        let declared = self.variants.get(name).map(Cow::Borrowed);
        declared.or_else(|| derivable.then(|| Cow::Owned(Variant::default())))
    }

    /// What each variant narrows, the derived one among them.
    pub fn variant_constraints(&self) -> BTreeMap<Name, Constraints> {
        let names = self.variants.keys().cloned().chain([Name::fixed(SANDBOX)]);
        names
            .filter_map(|name| {
                let mut constraints = self.variant(&name)?.runtime_constraints.clone();
                if &*name == SANDBOX {
                    constraints.sandbox_compatible = Some(true);
                }
                Some((name, constraints))
            })
            .collect()
    }

    /// The first field that never changes in a version and that differs in `other`.
    pub fn fixed_field_changed_in(&self, other: &Self) -> Option<&'static str> {
        // Naming every field makes a new one a compile error until it is put on one side.
        let Self {
            name: _,
            version: _,
            component: _,
            status: _,
            allowed_agents: _,
            description: _,
            owner: _,
            tags: _,
            accept_behavior_change: _,
            task_type: _,
            export,
            contract,
            runtime_constraints,
            idempotent,
            calls,
            config,
            secrets,
            directories,
            state,
            variants,
            examples,
        } = self;
        [
            ("task_type", self.task_type() == other.task_type()),
            ("export", *export == other.export),
            ("contract", *contract == other.contract),
            (
                "runtime_constraints",
                *runtime_constraints == other.runtime_constraints,
            ),
            ("idempotent", *idempotent == other.idempotent),
            ("calls", *calls == other.calls),
            ("config", *config == other.config),
            ("secrets", *secrets == other.secrets),
            ("directories", *directories == other.directories),
            ("state", *state == other.state),
            ("variants", *variants == other.variants),
            ("examples", *examples == other.examples),
        ]
        .into_iter()
        .find_map(|(field, same)| (!same).then_some(field))
    }
}
