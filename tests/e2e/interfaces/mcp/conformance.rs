//! The official conformance suite, with its fixtures written as skills.

use axum::body::Body;
use axum::http::Response;
use serde_json::{Value, json};

use super::fixture;
use super::script::{elicit, grants, progress, sample, talker};
use crate::harness::{Api, Host, Seen, Upstream, guest, node_client, patient, repository, run};

/// The suite's scenarios for what the host does not offer. It must pass every other one that a
/// revision requires.
const NOT_OFFERED: [&str; 6] = [
    "completion-",
    "prompts-",
    "resources-",
    "sep-2164-resource-",
    // These two ask for prompts as well as tools.
    "caching",
    "input-required-result-non-tool-request",
];

/// The suite cannot send a token, so this adds one. All else, `Host` too, passes as it came.
async fn with_token(api: Api) -> Upstream {
    Upstream::start(move |seen: Seen| {
        let request = api.request(seen.method.parse().unwrap(), &seen.path);
        let sent = request.headers(seen.headers).body(seen.text).send();
        async { Response::from(sent.await.unwrap()).map(Body::new) }
    })
    .await
}

fn scripts() -> Vec<(&'static str, Value)> {
    let form = |properties| json!({"message": "TEXT", "requestedSchema": {"type": "object", "properties": properties}});
    let ask_for = |properties| json!([{"call": ["mcp.elicitation", form(properties)]}]);
    let text = json!({"type": "string"});
    let titled =
        json!([{"const": "value1", "title": "First"}, {"const": "value2", "title": "Second"}]);
    let options = json!({"type": "string", "enum": ["option1", "option2", "option3"]});
    let name = json!({"method": "elicitation/create", "params": form(json!({"name": text}))});
    let greeting = json!({"method": "sampling/createMessage", "params": sample()["call"][1]});
    let roots = json!({"method": "roots/list", "params": {}});
    let together = |questions| json!([{"call": ["mcp.questions", questions]}]);
    let pause = json!({"sleep_ms": 50});
    vec![
        (
            "test_tool_with_logging",
            json!([
                {"info": "Tool execution started"}, pause, {"info": "Tool processing data"}, pause, {"info": "Tool execution completed"},
            ]),
        ),
        (
            "test_logging_tool",
            json!([{"warn": "Nobody asked for this"}]),
        ),
        (
            "test_tool_with_progress",
            json!([progress(0), pause, progress(50), pause, progress(100)]),
        ),
        ("test_sampling", json!([sample()])),
        ("test_missing_capability", json!([sample()])),
        (
            "test_elicitation",
            ask_for(json!({"username": text, "email": text})),
        ),
        ("test_streaming_elicitation", json!([elicit()])),
        (
            "test_elicitation_sep1034_defaults",
            ask_for(json!({
                "name": {"type": "string", "default": "John Doe"},
                "age": {"type": "integer", "default": 30},
                "score": {"type": "number", "default": 95.5},
                "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
                "verified": {"type": "boolean", "default": true},
            })),
        ),
        (
            "test_elicitation_sep1330_enums",
            ask_for(json!({
                "untitledSingle": options,
                "titledSingle": {"type": "string", "oneOf": titled},
                "legacyEnum": {"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
                "untitledMulti": {"type": "array", "items": options},
                "titledMulti": {"type": "array", "items": {"anyOf": titled}},
            })),
        ),
        (
            "test_input_required_result_elicitation",
            together(json!({"user_name": name})),
        ),
        ("test_input_required_result_sampling", json!([sample()])),
        (
            "test_input_required_result_list_roots",
            json!([{"call": ["mcp.roots", {}]}]),
        ),
        (
            "test_input_required_result_request_state",
            json!([elicit()]),
        ),
        (
            "test_input_required_result_multiple_inputs",
            together(json!({"user_name": name, "greeting": greeting, "client_roots": roots})),
        ),
        (
            "test_input_required_result_multi_round",
            json!([elicit(), elicit()]),
        ),
        (
            "test_input_required_result_tampered_state",
            json!([elicit()]),
        ),
        (
            "test_input_required_result_capabilities",
            json!([{"try": elicit()["call"]}, {"try": sample()["call"]}]),
        ),
    ]
}

async fn host_with_fixtures() -> Host {
    let scripts = scripts();
    // Several scenarios leave a question unanswered.
    let config = format!(
        "mcp.max_waiting = 32\n{}",
        grants(scripts.iter().map(|(name, _)| *name))
    );
    let host = Host::with_config(patient(&config)).await;
    let content = json!({"type": "object", "x-mcp-content": true});
    for (name, kind, output) in [
        ("test_simple_text", "text", &json!({"type": "string"})),
        ("test_image_content", "image", &content),
        ("test_audio_content", "audio", &content),
        ("test_embedded_resource", "resource", &content),
        ("test_multiple_content_types", "mixed", &content),
        ("test_error_handling", "error", &json!({})),
    ] {
        let manifest = fixture(name, kind, output.clone());
        host.register(manifest, Some(&guest("mcp_fixture")))
            .await
            .ok();
    }
    for (name, steps) in scripts {
        host.register(talker(name, steps), Some(&guest("mcp_talker")))
            .await
            .ok();
    }
    host
}

/// The server's scenarios in the suite's own list for a revision.
fn required_by(revision: &str) -> Vec<String> {
    let lists = repository()
        .join("tests/clients/node_modules/@modelcontextprotocol/conformance/requirements");
    let list = std::fs::read_to_string(lists.join(format!("{revision}.yaml"))).unwrap();
    let lines = list.lines().skip_while(|line| *line != "server:").skip(1);
    lines
        .map_while(|line| line.strip_prefix("  - "))
        .map(str::to_owned)
        .collect()
}

async fn conforms(revision: &str, beyond_required: &str) {
    let host = host_with_fixtures().await;
    let proxy = with_token(Api::clone(&host)).await;
    let mut scenarios = required_by(revision);
    scenarios.retain(|name| !NOT_OFFERED.iter().any(|start| name.starts_with(start)));
    assert!(
        scenarios
            .iter()
            .any(|name| name == "tools-call-with-progress"),
        "{scenarios:?}"
    );
    scenarios.push(beyond_required.into());
    let mut unmet = Vec::new();
    for scenario in scenarios {
        let reports = host.path(&scenario);
        let ran = run(node_client()
            .args(["node_modules/.bin/conformance", "server"])
            .args(["--timeout", "300000"])
            .args(["--url", &format!("{}/mcp", proxy.url)])
            .args(["--scenario", &scenario, "--spec-version", revision])
            .arg("--output-dir")
            .arg(&reports))
        .await;
        let report = reports
            .read_dir()
            .expect(&ran.stderr)
            .next()
            .unwrap()
            .unwrap();
        let checks = std::fs::read(report.path().join("checks.json")).unwrap();
        let checks: Vec<Value> = serde_json::from_slice(&checks).unwrap();
        let is_unmet =
            |check: &&Value| check["status"] == "FAILURE" || check["status"] == "WARNING";
        let before = unmet.len();
        unmet.extend(
            checks
                .iter()
                .filter(is_unmet)
                .map(|check| format!("{scenario}: {check:#}")),
        );
        let succeeded = checks.iter().any(|check| check["status"] == "SUCCESS");
        assert!(succeeded || unmet.len() > before, "{ran:#?}");
    }
    assert!(unmet.is_empty(), "{}", unmet.join("\n"));
}

#[tokio::test]
async fn lifecycle_tools_and_rebinding_conform_to_2025_11_25() {
    conforms("2025-11-25", "server-session-lifecycle").await;
}

#[tokio::test]
async fn lifecycle_tools_and_rebinding_conform_to_2026_07_28() {
    conforms("2026-07-28", "http-header-validation").await;
}
