//! MCP over both transports.

mod cancellation;
mod conformance;
mod script;
mod sdks;
mod stdio;
mod talk;
mod tools;
mod transport;

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::harness::{Answer, Api, Host, guest, manifest};

fn contract(name: &str, input: Value, output: Value) -> String {
    let contract = json!({"input_schema": input, "output_schema": output});
    manifest(
        name,
        json!({"contract": contract, "component": format!("{name}.wasm")}),
    )
}

/// A manifest for the guest `mcp_fixture`, as a tool that needs no arguments.
fn fixture(name: &str, kind: &str, output: Value) -> String {
    let input = json!({"type": "object", "properties": {"kind": {"const": kind, "default": kind}}});
    contract(name, input, output)
}

async fn host_with_echo() -> Host {
    let host = Host::start().await;
    host.register(manifest("echo", json!({})), Some(&guest("echo")))
        .await
        .ok();
    host
}

fn message(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

fn post(api: &Api, path: &str, message: impl ToString) -> RequestBuilder {
    api.request(Method::POST, path)
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .body(message.to_string())
}

fn make_initialize() -> Value {
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}, "clientInfo": {"name": "test", "version": "1"}});
    message("initialize", params)
}

/// Returns the id of a new session in the last revision with `initialize`.
async fn open_session(api: &Api) -> String {
    let response = Answer::to(post(api, "/mcp", make_initialize()))
        .await
        .unwrap();
    response.headers["mcp-session-id"].to_str().unwrap().into()
}

async fn ask(api: &Api, path: &str, method: &str, params: Value) -> Value {
    Answer::to(post(api, path, message(method, params)))
        .await
        .unwrap()
        .ok()
}

async fn call(api: &Api, name: &str, arguments: Value) -> Value {
    ask(
        api,
        "/mcp",
        "tools/call",
        json!({"name": name, "arguments": arguments}),
    )
    .await
}

async fn list(api: &Api) -> Value {
    ask(api, "/mcp", "tools/list", json!({})).await["result"]["tools"].take()
}

fn names(tools: &Value) -> Vec<&str> {
    let tools = tools.as_array().unwrap().iter();
    tools.map(|tool| tool["name"].as_str().unwrap()).collect()
}

const NUMBERS: &str = r#"{"n":[123456789012345678901234567890,0.1000000000000000055,1.10]}"#;

fn call_with_numbers() -> String {
    let call = message("tools/call", json!({"name": "echo", "arguments": "HERE"}));
    call.to_string().replace(r#""HERE""#, NUMBERS)
}
