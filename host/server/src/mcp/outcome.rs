//! A task's outcome as a tool's result.

use rmcp::model::{ContentBlock, ResultType};
use serde::{Deserialize, Serialize};
use skillhost_contract::tool::{Structured, Tool};
use skillhost_contract::{Code, Error, Json, Outcome, Route, TaskId};

use super::message::count_json_bytes;

/// As rmcp's `CallToolResult`, but it keeps the result as the text that the provider wrote.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result_type: Option<ResultType>,
    content: Vec<ContentBlock>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<Structured>,
    is_error: bool,
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    meta: Option<Meta>,
}

#[derive(Serialize)]
enum Meta {
    #[serde(rename = "skillhost/outcome")]
    Outcome { task_id: TaskId, route: Route },
    #[serde(rename = "skillhost/problem")]
    Problem(Error),
}

impl ToolResult {
    pub fn of(tool: Tool<'_>, outcome: Outcome) -> Result<Self, Error> {
        let Outcome {
            task_id,
            result,
            route,
            ..
        } = outcome;
        let (mut content, structured_content) = match tool.gives_content() {
            true => (own_content(&result)?, None),
            false => (vec![text(&result)], Some(tool.structured(result))),
        };
        // A model is shown the content and not `_meta`.
        if route.canned {
            content.push(ContentBlock::text(
                "Note: this result used a canned answer, not live data.",
            ));
        }
        let meta = Some(Meta::Outcome { task_id, route });
        Ok(Self {
            content,
            structured_content,
            meta,
            ..Self::default()
        })
    }

    pub fn object(object: Json) -> Self {
        Self {
            content: vec![text(&object)],
            structured_content: Some(Structured::Whole(object)),
            ..Self::default()
        }
    }

    /// Replaces the text copy of the structured content with a note, if that and nothing less
    /// brings the result's JSON within `max_bytes`.
    pub fn shrink_to_fit(&mut self, max_bytes: usize) {
        if self.structured_content.is_none() || count_json_bytes(self) <= max_bytes {
            return;
        }
        let note = ContentBlock::text(
            "The tool succeeded. Its result is only in structuredContent: it is too large to repeat as text.",
        );
        let text_copy = std::mem::replace(&mut self.content[0], note);
        if count_json_bytes(self) > max_bytes {
            self.content[0] = text_copy;
        }
    }

    /// It has no structured content, which a client would check against the output schema.
    pub fn failure(error: Error) -> Self {
        let mut lines = vec![format!("{}: {error}", error.code)];
        let denials = error.attempts.iter().flat_map(|attempt| &attempt.denials);
        lines.extend(denials.map(|denial| format!("denied: {denial}")));
        let template = error.degraded_response.iter();
        lines.extend(template.map(|template| format!("degraded response: {template}")));
        Self {
            content: vec![ContentBlock::text(lines.join("\n"))],
            is_error: true,
            meta: Some(Meta::Problem(error)),
            ..Self::default()
        }
    }
}

/// A string is shown as it reads, and anything else as JSON.
fn text(result: &Json) -> ContentBlock {
    let json = result.get();
    let string = json
        .starts_with('"')
        .then(|| serde_json::from_str::<String>(json).ok());
    ContentBlock::text(string.flatten().unwrap_or_else(|| json.to_owned()))
}

fn own_content(result: &Json) -> Result<Vec<ContentBlock>, Error> {
    #[derive(Deserialize)]
    struct Blocks {
        content: Vec<ContentBlock>,
    }
    let blocks = serde_json::from_str::<Blocks>(result.get()).map_err(|error| {
        Code::InvalidOutput.because(format!(
            "the output schema has x-mcp-content, but the result's `content` is not a list of MCP content blocks: {error}"
        ))
    })?;
    Ok(blocks.content)
}
