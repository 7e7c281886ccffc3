//! Which tools a key has, and what calling them gives.

use serde_json::json;

use super::{
    NUMBERS, ask, call, call_with_numbers, contract, fixture, host_with_echo, list, message, names,
    post,
};
use crate::harness::{Answer, Api, Host, Upstream, guest, manifest};

#[tokio::test]
async fn numbers_keep_every_digit() {
    let host = host_with_echo().await;
    let answer = Answer::to(post(&host, "/mcp", call_with_numbers()))
        .await
        .unwrap();
    assert_eq!(answer.headers["content-type"], "application/json");
    assert!(
        answer
            .text
            .contains(&format!(r#""structuredContent":{NUMBERS}"#)),
        "{}",
        answer.text
    );
    assert_eq!(answer.json["result"]["content"][0]["text"], NUMBERS);
}

#[tokio::test]
async fn a_key_has_only_the_tools_that_it_may_call() {
    let host = host_with_echo().await;
    for (name, status) in [
        ("tax", "active"),
        ("tax_draft", "draft"),
        ("tax_old", "active"),
    ] {
        host.register(
            manifest(name, json!({"status": status})),
            Some(&guest("echo")),
        )
        .await
        .ok();
    }
    host.put("skills/tax_old/1.0/status", json!({"status": "deprecated"}))
        .await
        .ok();
    let key = host
        .key(json!({"name": "bot", "role": "agent", "may_call": ["tax*"]}))
        .await;
    assert_eq!(names(&list(&key).await), ["tax"]);
    for hidden in ["echo", "tax_draft", "tax_old", "tax_unknown"] {
        assert_eq!(
            call(&key, hidden, json!({})).await["error"]["code"],
            -32602,
            "{hidden}"
        );
    }
    let stranger = post(&Api::new(&host.url, "wrong"), "/mcp", call_with_numbers());
    Answer::to(stranger)
        .await
        .unwrap()
        .refused(401, "unauthorized", "token");
}

#[tokio::test]
async fn a_tool_has_the_contract_of_the_default_major() {
    let host = Host::start().await;
    for (version, field) in [("1.0", "old"), ("2.0", "new")] {
        let contract =
            json!({"input_schema": {"type": "object", "required": [field]}, "output_schema": {}});
        let fields = json!({"version": version, "contract": contract});
        host.register(manifest("tax", fields), Some(&guest("echo")))
            .await
            .ok();
    }
    assert_eq!(
        list(&host).await[0]["inputSchema"]["required"],
        json!(["old"])
    );
    host.put("skills/tax/default-major", json!({"major": 2}))
        .await
        .ok();
    assert_eq!(
        list(&host).await[0]["inputSchema"]["required"],
        json!(["new"])
    );
    let refused = call(&host, "tax", json!({"old": 1})).await["result"].take();
    assert_eq!(refused["isError"], true);
    assert_eq!(
        refused["_meta"]["skillhost/problem"]["code"],
        "invalid_input"
    );
}

#[tokio::test]
async fn look_alike_capabilities_are_separate_tools_in_their_own_group() {
    let host = Host::start().await;
    let agent = Upstream::start(async |seen: crate::harness::Seen| {
        axum::Json(seen.json["task_type"].clone())
    })
    .await;
    let capabilities = ["a.b", "a__b", "a:b", "a_b", &"long.".repeat(25)];
    let node =
        json!({"node_id": "node", "endpoint": agent.url, "capabilities": capabilities, "ttl": 600});
    host.post("agents", node).await.ok();
    let tools = list(&host).await;
    assert_eq!(names(&tools).len(), capabilities.len());
    for tool in tools.as_array().unwrap() {
        let answer = call(&host, tool["name"].as_str().unwrap(), json!({})).await;
        assert_eq!(
            answer["result"]["structuredContent"],
            json!({"result": tool["title"]}),
            "{answer}"
        );
    }
    let outsider = host
        .key(json!({"name": "bot", "role": "agent", "group": "other"}))
        .await;
    assert_eq!(list(&outsider).await, json!([]));
}

#[tokio::test]
async fn a_degraded_outcome_is_an_error_with_no_structured_content() {
    let host = Host::with_config("[tasks.fails]\ndegraded_response = { note = \"later\" }").await;
    host.register(
        fixture("fails", "error", json!({"type": "object"})),
        Some(&guest("mcp_fixture")),
    )
    .await
    .ok();
    let result = call(&host, "fails", json!({})).await["result"].take();
    assert_eq!(
        (&result["isError"], result.get("structuredContent")),
        (&json!(true), None)
    );
    let text = result["content"][0]["text"].as_str().unwrap();
    assert!(
        text.starts_with("degraded") && text.contains(r#"{"note":"later"}"#),
        "{text}"
    );
}

#[tokio::test]
async fn content_that_is_not_content_blocks_is_an_invalid_output() {
    let host = Host::start().await;
    host.register(
        contract("draws", json!({}), json!({"x-mcp-content": true})),
        Some(&guest("echo")),
    )
    .await
    .ok();
    let answer = call(&host, "draws", json!({"content": [{"type": "image"}]})).await;
    assert_eq!(
        answer["result"]["_meta"]["skillhost/problem"]["code"],
        "invalid_output"
    );
}

#[tokio::test]
async fn search_mode_has_two_tools_that_reach_all_the_others() {
    let host = host_with_echo().await;
    for (name, description) in [
        ("invoice", "Adds sales tax."),
        ("tax.income", "Works out what is owed."),
    ] {
        host.register(
            manifest(name, json!({"description": description})),
            Some(&guest("echo")),
        )
        .await
        .ok();
    }
    let path = "/mcp?tools=search";
    let listed = ask(&host, path, "tools/list", json!({})).await;
    assert_eq!(
        names(&listed["result"]["tools"]),
        ["search_tools", "call_tool"]
    );
    let call = async |name, arguments| {
        ask(
            &host,
            path,
            "tools/call",
            json!({"name": name, "arguments": arguments}),
        )
        .await["result"]
            .take()
    };
    let found = call("search_tools", json!({"query": "compute TAX"})).await;
    assert_eq!(
        names(&found["structuredContent"]["tools"]),
        ["tax__income", "invoice"]
    );
    let called = call(
        "call_tool",
        json!({"name": "tax__income", "arguments": {"a": 1}}),
    )
    .await;
    assert_eq!(called["structuredContent"], json!({"a": 1}));
    assert_eq!(
        call("call_tool", json!({"name": "nothing"})).await["isError"],
        true
    );
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused_until_it_is_allowed() {
    let host = host_with_echo().await;
    let foreign = [
        ("host", "skills.test:8080"),
        ("origin", "https://skills.test"),
    ];
    let send = async |(header, value), message: &str| {
        Answer::to(post(&host, "/mcp", message).header::<&str, &str>(header, value))
            .await
            .unwrap()
    };
    for message in [
        call_with_numbers(),
        message("tools/list", json!({})).to_string(),
    ] {
        for header in foreign
            .into_iter()
            .chain([("origin", "null"), ("host", "localhost.test")])
        {
            send(header, &message)
                .await
                .refused(403, "forbidden", "mcp.allowed_hosts");
        }
    }
    host.reconfigure("[mcp]\nallowed_hosts = [\"skills.test\"]")
        .await;
    for header in foreign {
        assert_eq!(
            send(header, &call_with_numbers()).await.ok()["result"]["isError"],
            false
        );
    }
}

#[tokio::test]
async fn a_call_is_refused_when_its_headers_and_body_disagree() {
    let host = host_with_echo().await;
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let message = message(
        "tools/call",
        json!({"name": "echo", "arguments": {"a": 1}, "_meta": meta}),
    );
    let send = async |version: &str, name: &str| {
        let request = post(&host, "/mcp", &message).header("mcp-method", "tools/call");
        Answer::to(
            request
                .header("mcp-protocol-version", version)
                .header("mcp-name", name),
        )
        .await
        .unwrap()
    };
    for (version, name) in [
        ("2026-07-28", "other"),
        ("2025-11-25", "echo"),
        ("1999-01-01", "echo"),
    ] {
        assert_eq!(send(version, name).await.status, 400, "{version} {name}");
    }
    // An encoded name is rare enough to be left to rmcp, and must give the same.
    for name in ["echo", "=?base64?ZWNobw==?="] {
        let result = send("2026-07-28", name).await.ok()["result"].take();
        assert_eq!(
            json!([result["resultType"], result["structuredContent"]]),
            json!(["complete", {"a": 1}])
        );
    }
}
