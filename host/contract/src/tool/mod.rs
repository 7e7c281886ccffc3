//! A task type as a tool for a model: over MCP, or in a model API's own format.

mod alias;
pub mod client;
mod name;
mod parameter_type;
mod portable;
mod schema;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use name::{is_hashed, name_of, spelt_by};
pub use schema::Object;

use crate::{Code, Json, Manifest, Name, Result, VersionRange};

/// The one argument of a tool whose payload is not a plain object.
const INPUT_FIELD: &str = "input";

/// The one field of a structured result that is not an object.
const RESULT_FIELD: &str = "result";

/// On an output schema, says that the result's `content` is a list of MCP content blocks.
const CONTENT_KEYWORD: &str = "x-mcp-content";

#[derive(Clone, Copy)]
pub struct Tool<'a> {
    pub task_type: &'a Name,
    /// `None` for a type that agents provide with no registered contract.
    pub manifest: Option<&'a Manifest>,
}

impl Tool<'_> {
    pub fn name(&self) -> String {
        name_of(self.task_type)
    }

    pub fn description(&self) -> String {
        let written = self
            .manifest
            .and_then(|manifest| manifest.description.clone());
        written
            .filter(|text| !text.trim().is_empty())
            .unwrap_or_else(|| format!("Runs the task {}.", self.task_type))
    }

    pub fn input_schema(&self) -> Object {
        schema::input(self.contract_input())
    }

    pub fn output_schema(&self) -> Option<Object> {
        schema::output(self.contract_output()).filter(|_| !self.gives_content())
    }

    pub fn gives_content(&self) -> bool {
        self.contract_output().get(CONTENT_KEYWORD) == Some(&Value::Bool(true))
    }

    /// Whether its skill may send anything to an MCP client before its result.
    pub fn talks(&self) -> bool {
        let mut calls = self.manifest.iter().flat_map(|manifest| &manifest.calls);
        calls.any(|task_type| client::ClientCall::of(task_type).is_some())
    }

    /// The payload that a call's arguments stand for, with every number as it was written.
    pub fn payload(&self, arguments: Json) -> Result<Json> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Wrapped {
            input: Json,
        }
        let arguments = match alias::restore_names(self.contract_input(), arguments.get()) {
            Some(restored) => {
                RawValue::from_string(restored).map_err(|error| Code::Internal.because(error))?
            }
            None => arguments,
        };
        if !schema::wraps_input(self.contract_input()) {
            return Ok(arguments);
        }
        match serde_json::from_str::<Wrapped>(arguments.get()) {
            Ok(wrapped) if is_object(&arguments) => Ok(wrapped.input),
            _ => Err(Code::InvalidInput.because(format!(
                "{} takes one argument, `{INPUT_FIELD}`, which holds the payload",
                self.name()
            ))),
        }
    }

    /// A result as the object that [`Self::output_schema`] describes.
    pub fn structured(&self, result: Json) -> Structured {
        match is_object(&result) && !schema::wraps_output(self.contract_output()) {
            true => Structured::Whole(result),
            false => Structured::Wrapped { result },
        }
    }

    pub fn definition(&self, format: ToolFormat) -> Value {
        let (name, description, schema) = (self.name(), self.description(), self.input_schema());
        match format {
            ToolFormat::Openai => json!({
                "type": "function",
                "function": {"name": name, "description": description, "parameters": schema},
            }),
            // This API is strict by default, and would then make every optional field required.
            ToolFormat::OpenaiResponses => json!({
                "type": "function", "name": name, "description": description,
                "parameters": schema, "strict": false,
            }),
            ToolFormat::Anthropic => {
                json!({"name": name, "description": description, "input_schema": schema})
            }
        }
    }

    fn contract_input(&self) -> &Value {
        let schema = self
            .manifest
            .and_then(|manifest| manifest.contract.input_schema.as_ref());
        schema.unwrap_or(&Value::Bool(true))
    }

    fn contract_output(&self) -> &Value {
        let schema = self
            .manifest
            .and_then(|manifest| manifest.contract.output_schema.as_ref());
        schema.unwrap_or(&Value::Bool(true))
    }
}

fn is_object(json: &Json) -> bool {
    json.get().trim_start().starts_with('{')
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Structured {
    Whole(Json),
    Wrapped { result: Json },
}

#[derive(
    Debug, Clone, Copy, Serialize, Deserialize, strum::EnumString, strum::VariantNames, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ToolFormat {
    /// OpenAI's Chat Completions API.
    Openai,
    /// OpenAI's Responses API.
    OpenaiResponses,
    /// Anthropic's Messages API.
    Anthropic,
}

impl ToolFormat {
    pub const NAMES: &[&str] = <Self as strum::VariantNames>::VARIANTS;
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolQuery {
    pub format: ToolFormat,
    /// Every type that the key may call, when there is none.
    #[serde(default)]
    pub task_type: Vec<Name>,
    /// Chooses the contract, as in a task.
    pub version: Option<VersionRange>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolList {
    /// Ready to send as a model request's `tools`.
    pub tools: Vec<Value>,
}
