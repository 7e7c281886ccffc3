//! Two tools that stand for a catalog too large to show a model.

use std::cmp::Reverse;

use rmcp::model::{Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::to_raw_value;
use skillhost_contract::tool::Object;
use skillhost_contract::{Code, Json, Result};
use skillhost_router::Callable;

use super::Toolbox;
use super::outcome::ToolResult;
use super::toolbox::{Step, describe, no_arguments};

pub(super) const FIND: &str = "search_tools";
pub(super) const CALL: &str = "call_tool";

const MOST_FOUND: usize = 50;

/// Bounds the work of one search.
const MOST_WORDS: usize = 32;

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Search {
    /// Words to look for in names, tags and descriptions. With none, every tool matches.
    query: String,
    /// The most tools to return.
    #[schemars(range(min = 1, max = MOST_FOUND))]
    limit: usize,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            query: String::new(),
            limit: 10,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Call {
    /// A name that search_tools gave.
    name: String,
    /// Arguments that fit that tool's inputSchema.
    #[serde(default = "no_arguments")]
    #[schemars(with = "Object")]
    arguments: Json,
}

pub(super) fn tools() -> Vec<Tool> {
    let find = "Finds tools by keyword, the best match first, and gives their schemas. Run one with call_tool.";
    vec![
        Tool::new(FIND, find, Object::new())
            .with_input_schema::<Search>()
            .with_annotations(ToolAnnotations::new().read_only(true)),
        Tool::new(CALL, "Runs a tool that search_tools found.", Object::new())
            .with_input_schema::<Call>(),
    ]
}

pub(super) fn find(toolbox: &Toolbox, arguments: &Json) -> Result<ToolResult> {
    let Search { query, limit } = read(arguments)?;
    let query = query.to_lowercase();
    let words = query
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let words: Vec<&str> = words.take(MOST_WORDS).collect();
    let callables = toolbox.router.callables(&toolbox.caller, None);
    let mut found: Vec<_> = callables
        .iter()
        .map(|callable| (score(callable, &words), callable))
        .filter(|(score, _)| *score > 0 || words.is_empty())
        .collect();
    found.sort_by_key(|(score, _)| Reverse(*score));
    let best = found.iter().take(limit.clamp(1, MOST_FOUND));
    let tools: Vec<Tool> = best.map(|(_, callable)| describe(callable)).collect();
    let answer = to_raw_value(&json!({"tools": tools, "total": found.len()}));
    Ok(ToolResult::object(
        answer.map_err(|error| Code::Internal.because(error))?,
    ))
}

/// Models search in phrases, so a tool need not have every word.
fn score(callable: &Callable, words: &[&str]) -> usize {
    let tool = callable.tool();
    let tags = tool.manifest.map(|manifest| manifest.tags.join(" "));
    let description = tool
        .manifest
        .and_then(|manifest| manifest.description.as_deref());
    let hits = |text: Option<&str>| {
        let text = text.unwrap_or_default().to_lowercase();
        words.iter().filter(|word| text.contains(**word)).count()
    };
    3 * hits(Some(tool.task_type)) + 2 * hits(tags.as_deref()) + hits(description)
}

pub(super) fn call(toolbox: &Toolbox, arguments: &Json) -> Result<Step> {
    let Call { name, arguments } = read(arguments)?;
    let callable = toolbox.router.tool_named(&toolbox.caller, &name, None)?;
    Ok(Step::Run(callable, arguments))
}

fn read<T: DeserializeOwned>(arguments: &Json) -> Result<T> {
    serde_json::from_str(arguments.get()).map_err(|error| {
        Code::InvalidInput.because(format!(
            "the arguments are not valid: {:.1000}",
            error.to_string()
        ))
    })
}
