//! Manifests, grants and steps for the guest `mcp_talker`.

use serde_json::{Value, json};

use crate::harness::manifest;

const QUESTIONS: [&str; 3] = ["mcp.sampling", "mcp.elicitation", "mcp.roots"];

/// A tool that takes these steps unless its arguments have others.
pub fn talker(name: &str, steps: Value) -> String {
    let input =
        json!({"type": "object", "properties": {"steps": {"type": "array", "default": steps}}});
    let contract = json!({"input_schema": input, "output_schema": {"type": "array"}});
    let calls = [QUESTIONS, ["mcp.progress", "mcp.log", "mcp.questions"]].concat();
    manifest(
        name,
        json!({"contract": contract, "calls": calls, "component": format!("{name}.wasm")}),
    )
}

pub fn grants<'a>(skills: impl IntoIterator<Item = &'a str>) -> String {
    let line = |skill| format!("skills.{skill}.calls = {QUESTIONS:?}\n");
    skills.into_iter().map(line).collect()
}

pub fn progress(done: u32) -> Value {
    json!({"call": ["mcp.progress", {"progress": done, "total": 100}]})
}

pub fn sample() -> Value {
    let message = json!({"role": "user", "content": {"type": "text", "text": "TEXT"}});
    json!({"call": ["mcp.sampling", {"messages": [message], "maxTokens": 100}]})
}

pub fn elicit() -> Value {
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    json!({"call": ["mcp.elicitation", {"message": "TEXT", "requestedSchema": schema}]})
}
