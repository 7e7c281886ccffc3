//! Batches, content negotiation, paths and trace context.

use reqwest::Method;
use serde_json::{Value, json};

use super::script::{progress, talker};
use super::{NUMBERS, call_with_numbers, host_with_echo, message, names, post};
use crate::harness::{Answer, Host, Upstream, guest};

pub fn make_batch() -> String {
    let others = json!([
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": "list", "method": "tools/list"},
        {"jsonrpc": "2.0", "id": "initialize", "method": "initialize"},
        7,
    ]);
    format!("[{},{}", call_with_numbers(), &others.to_string()[1..])
}

/// Checks the `response` to [`make_batch`].
pub fn check_batch_response(response: &str) {
    assert!(response.contains(NUMBERS), "{response}");
    let responses: Vec<Value> = serde_json::from_str(response).unwrap();
    let summary = responses
        .iter()
        .map(|response| json!([response["id"], response["error"]["code"]]));
    assert_eq!(
        Value::from_iter(summary),
        json!([
            [1, null],
            ["list", null],
            ["initialize", -32600],
            [null, -32600]
        ])
    );
    assert_eq!(names(&responses[1]["result"]["tools"]), ["echo"]);
}

#[tokio::test]
async fn a_batch_is_answered_in_revision_2025_03_26_and_rejected_in_later_ones() {
    let host = host_with_echo().await;
    let send = async |version: &str, batch: String| {
        let request = post(&host, "/mcp", batch).header("mcp-protocol-version", version);
        Answer::to(request).await.unwrap()
    };
    check_batch_response(&send("2025-03-26", make_batch()).await.text);
    check_batch_response(
        &Answer::to(post(&host, "/mcp", make_batch()))
            .await
            .unwrap()
            .text,
    );
    let notifications = json!([{"jsonrpc": "2.0", "method": "notifications/initialized"}]);
    let response = send("2025-03-26", notifications.to_string()).await;
    assert_eq!((response.status, response.text.as_str()), (202, ""));
    let too_many = json!(vec![message("ping", json!({})); 101]).to_string();
    for (version, batch, code) in [
        ("2025-06-18", make_batch(), -32600),
        ("2025-03-26", "[]".into(), -32600),
        ("2025-03-26", too_many, -32600),
        ("2025-03-26", "[{".into(), -32700),
    ] {
        let response = send(version, batch).await;
        assert_eq!(
            (response.status, &response.json["error"]["code"]),
            (400, &json!(code)),
            "{response:?}"
        );
    }
}

#[tokio::test]
async fn a_batch_whose_tool_reports_progress_is_an_event_stream() {
    let host = Host::start().await;
    let manifest = talker("reports", json!([progress(1)]));
    host.register(manifest, Some(&guest("mcp_talker")))
        .await
        .ok();
    let call = message(
        "tools/call",
        json!({"name": "reports", "_meta": {"progressToken": 7}}),
    );
    let batch = json!([call, {"jsonrpc": "2.0", "id": 2, "method": "ping"}]);
    let response = Answer::to(post(&host, "/mcp", batch)).await.unwrap();
    let events = response
        .text
        .lines()
        .filter_map(|line| line.strip_prefix("data: "));
    let events: Vec<Value> = events.map(|event| event.parse().unwrap()).collect();
    assert_eq!(events.len(), 2, "{response:?}");
    assert_eq!(events[0]["params"]["progressToken"], 7);
    assert_eq!(events[1][0]["result"]["isError"], false);
    assert_eq!(events[1][1]["id"], 2);
}

#[tokio::test]
async fn any_accept_header_that_allows_json_is_served_with_or_without_a_trailing_slash() {
    let host = host_with_echo().await;
    let list_tools = async |path: &str, accept: &str| {
        let request = host.request(Method::POST, path).header("accept", accept);
        Answer::to(request.json(&message("tools/list", json!({}))))
            .await
            .unwrap()
    };
    for path in ["/mcp", "/mcp/"] {
        for accept in ["*/*", "application/json", "application/*;q=0.5, text/html"] {
            assert_eq!(
                names(&list_tools(path, accept).await.ok()["result"]["tools"]),
                ["echo"]
            );
        }
        for accept in ["text/html", "*/*, application/json;q=0"] {
            assert_eq!(list_tools(path, accept).await.status, 406, "{accept}");
        }
    }
    let response = list_tools("/mcp/?tools=search", "*/*").await.ok();
    assert_eq!(
        names(&response["result"]["tools"]),
        ["search_tools", "call_tool"]
    );
    let foreign = post(&host, "/mcp/", call_with_numbers()).header("origin", "https://skills.test");
    Answer::to(foreign)
        .await
        .unwrap()
        .refused(403, "forbidden", "mcp.allowed_hosts");
}

#[tokio::test]
async fn a_valid_trace_context_in_meta_takes_precedence_over_the_headers() {
    let (host, agent) = (Host::start().await, Upstream::answering(json!({})).await);
    let node =
        json!({"node_id": "agent", "endpoint": agent.url, "capabilities": ["work"], "ttl": 3600});
    host.post("agents", node).await.ok();
    let make_traceparent = |trace_id: u8| format!("00-{trace_id:032x}-{:016x}-01", 1);
    for (in_meta, expected_trace_id, expected_state) in [
        (json!(make_traceparent(2)), 2, "from=meta"),
        (json!("malformed"), 1, "from=header"),
        (json!(7), 1, "from=header"),
    ] {
        let meta = json!({"traceparent": in_meta, "tracestate": "from=meta"});
        let call = message("tools/call", json!({"name": "work", "_meta": meta}));
        let request = post(&host, "/mcp", call)
            .header("traceparent", make_traceparent(1))
            .header("tracestate", "from=header");
        assert_eq!(
            Answer::to(request).await.unwrap().ok()["result"]["isError"],
            false
        );
        let headers = agent.seen().pop().unwrap().headers;
        let trace_id = headers["traceparent"].to_str().unwrap().split('-').nth(1);
        assert_eq!(trace_id.unwrap(), format!("{expected_trace_id:032x}"));
        assert_eq!(headers["tracestate"], expected_state);
    }
}
