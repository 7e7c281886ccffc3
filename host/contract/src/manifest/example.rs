//! Examples: calls that a skill must answer as its manifest says.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CannedCall, CannedResponse, Manifest};
use crate::{Code, Error, Name};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Example {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub input: Value,
    /// Fields that the result must have; it may have others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Code>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<Name>,
    /// Stand-ins for the `config` and `secrets` that an operator would give.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub config: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub http_responses: Vec<CannedResponse>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub call_responses: Vec<CannedCall>,
}

impl Example {
    /// How a message refers to the example at `index`.
    pub fn label(&self, index: usize) -> String {
        match &self.name {
            Some(name) => format!("example {} ({name})", index + 1),
            None => format!("example {}", index + 1),
        }
    }

    pub(super) fn check(&self, manifest: &Manifest) -> Result<(), String> {
        if self.output.is_some() && self.error.is_some() {
            return Err("expect an `output` or an `error`, not both".into());
        }
        if let Some(name) = self
            .variant
            .as_ref()
            .filter(|name| manifest.variant(name).is_none())
        {
            return Err(format!("the manifest has no variant {name}"));
        }
        let asked = |key: &&String| manifest.config.contains(key) || manifest.secrets.contains(key);
        if let Some(key) = self.config.keys().find(|key| !asked(key)) {
            return Err(format!(
                "`{key}` is not in the manifest's `config` or `secrets`"
            ));
        }
        match self
            .call_responses
            .iter()
            .find(|call| !manifest.calls.contains(&call.task_type))
        {
            Some(call) => Err(format!(
                "{} is not in the manifest's `calls`",
                call.task_type
            )),
            None => Ok(()),
        }
    }

    /// Whether the two make the same call, whatever they expect of it.
    pub fn is_same_call(&self, other: &Self) -> bool {
        (&self.input, &self.variant, &self.config) == (&other.input, &other.variant, &other.config)
            && (&self.http_responses, &self.call_responses)
                == (&other.http_responses, &other.call_responses)
    }

    /// How an answer falls short of this example, if it does.
    pub fn judge(&self, answer: Result<&str, &Error>) -> Option<String> {
        match (answer, self.error) {
            (Err(error), Some(code)) if error.code == code => None,
            (Err(error), Some(code)) => Some(format!(
                "expected the error {code}, got {}: {error}",
                error.code
            )),
            (Err(error), None) => Some(format!("expected a result, got {}: {error}", error.code)),
            (Ok(_), Some(code)) => Some(format!("expected the error {code}, got a result")),
            (Ok(result), None) => match serde_json::from_str(result) {
                Ok(result) => first_difference(self.output.as_ref()?, Some(&result), ""),
                Err(error) => Some(error.to_string()),
            },
        }
    }
}

/// The first place where `found` lacks something that `expected` has. Extra fields are no
/// difference, and 2 equals 2.0.
pub fn first_difference(expected: &Value, found: Option<&Value>, pointer: &str) -> Option<String> {
    match (expected, found) {
        (Value::Object(expected), Some(Value::Object(found))) => {
            expected.iter().find_map(|(key, value)| {
                first_difference(value, found.get(key), &format!("{pointer}/{key}"))
            })
        }
        (Value::Array(expected), Some(Value::Array(found))) if expected.len() == found.len() => {
            expected
                .iter()
                .zip(found)
                .enumerate()
                .find_map(|(index, (value, found))| {
                    first_difference(value, Some(found), &format!("{pointer}/{index}"))
                })
        }
        (_, Some(found)) if jsonschema::json::cmp::equal(expected, found) => None,
        _ => {
            let place = if pointer.is_empty() {
                "the result"
            } else {
                pointer
            };
            let found = found.map_or("nothing".into(), Value::to_string);
            Some(format!(
                "{place}: expected {:.300}, got {found:.300}",
                expected.to_string()
            ))
        }
    }
}
