//! The official SDKs, each in the last revision with `initialize` and in the stateless one.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;

use super::cancellation::Fixture;
use super::script::{elicit, grants, progress, sample, talker};
use super::{contract, fixture};
use crate::harness::{
    Host, Upstream, guest, manifest, node_client, patient, python_client, run, until,
};

/// Over HTTP, on stdio against the host, and on stdio with a folder.
async fn lists_and_calls(sdk: &mut Command) {
    let config = patient(&grants(["talks"]));
    let host = Host::with_config(&config).await;
    std::fs::write(host.path("folder.toml"), config).unwrap();
    let talks =
        json!([sample(), elicit(), {"info": "Nearly"}, progress(99), {"call": ["mcp.roots", {}]}]);
    let folder = host.path("skills");
    std::fs::create_dir(&folder).unwrap();
    let primes = json!({"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}});
    // A client that was given these as they stand would refuse the list, or the result.
    let awkward = json!({"type": "object", "properties": {
        "any": true,
        "day": {"type": "string", "format": "date", "pattern": "(?i)^MON"},
    }});
    let either = json!({"oneOf": [{"type": "string"}, {"type": "integer"}]});
    for (name, manifest, wasm) in [
        (
            "finance.analyze.v2",
            contract("finance.analyze.v2", awkward.clone(), awkward),
            "echo",
        ),
        ("either", contract("either", either.clone(), either), "echo"),
        ("talks", talker("talks", talks), "mcp_talker"),
        ("primes", fixture("primes", "array", primes), "mcp_fixture"),
        (
            "fails",
            fixture(
                "fails",
                "error",
                json!({"type": "object", "required": ["a"]}),
            ),
            "mcp_fixture",
        ),
    ] {
        host.register(&manifest, Some(&guest(wasm))).await.ok();
        std::fs::write(folder.join(format!("{name}.json")), manifest).unwrap();
        std::fs::write(folder.join(format!("{name}.wasm")), guest(wasm)).unwrap();
    }
    let stdio = |args: Value| json!({"command": env!("CARGO_BIN_EXE_skillhost"), "args": args, "env": {"XDG_CACHE_HOME": env!("CARGO_TARGET_TMPDIR")}});
    let plan = json!({
        "token": host.token,
        "servers": [
            {"url": format!("{}/mcp", host.url)},
            stdio(json!(["mcp", "--url", host.url, "--token", host.token])),
            stdio(json!(["mcp", folder, "--config", host.path("folder.toml")])),
        ],
        "calls": [
            {"name": "finance__analyze__v2", "arguments": {"day": "monday"}},
            {"name": "either", "arguments": {"input": 7}},
            {"name": "primes", "arguments": {}},
            {"name": "fails", "arguments": {}},
            {"name": "talks", "arguments": {"text": "Who?"}},
        ],
    });

    let seen = run(sdk.arg(plan.to_string())).await.json();
    let sessions = seen.as_array().unwrap();
    let versions: Vec<&Value> = sessions.iter().map(|session| &session["version"]).collect();
    assert_eq!(versions, ["2025-11-25", "2026-07-28"].repeat(3));
    for session in sessions {
        assert_eq!(
            session["tools"],
            json!(["either", "fails", "finance__analyze__v2", "primes", "talks"])
        );
        let results = session["results"].as_array().unwrap();
        let seen: Vec<Value> = results[..4]
            .iter()
            .map(|result| json!([result["isError"], result["structuredContent"]]))
            .collect();
        assert_eq!(
            json!(seen),
            json!([[false, {"day": "monday"}], [false, {"result": 7}], [false, {"result": [2, 3, 5]}], [true, null]])
        );
        let failure = results[3]["content"][0]["text"].as_str().unwrap();
        assert!(
            failure.starts_with("skill_failed") && failure.contains("on purpose"),
            "{failure}"
        );
        let answers = &results[4]["structuredContent"]["result"];
        assert_eq!(
            json!([
                answers[0]["content"]["text"],
                answers[1]["content"],
                answers[3]["roots"][0]["uri"]
            ]),
            json!(["Who?", {"name": "Who?"}, "file:///work"]),
            "{session}"
        );
        assert_eq!(session["logs"], json!(["Nearly"]));
        // A client may add reports of its own for its rounds of questions.
        let reports = session["progress"].as_array().unwrap();
        assert!(reports.iter().any(|done| *done == 99.0), "{session}");
    }
}

#[tokio::test]
async fn the_python_sdk_lists_and_calls_tools_over_both_transports() {
    lists_and_calls(python_client().arg("mcp_python.py")).await;
}

#[tokio::test]
async fn the_typescript_sdk_lists_and_calls_tools_over_both_transports() {
    lists_and_calls(node_client().arg("mcp_typescript.mjs")).await;
}

/// `mode` is the Python SDK's name for a revision.
async fn check_cancellation(sdk: &mut Command, mode: &str) {
    let fixture = Fixture::start().await;
    let mut plan = Fixture::make_params("reporting");
    plan["url"] = format!("{}/mcp", fixture.host.url).into();
    plan["token"] = fixture.host.token.clone().into();
    (plan["mode"], plan["cancel"]) = (mode.into(), true.into());
    let mut client = sdk
        .arg(plan.to_string())
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    until("the tool blocks", async || {
        fixture.count_calls("pause") == 1
    })
    .await;
    let mut stdin = client.stdin.take().unwrap();
    stdin.write_all(b"\n").await.unwrap();
    // The call's own timeout would also stop it, after 60 s.
    let stopped = timeout(Duration::from_secs(30), fixture.host.until_running(0));
    stopped.await.expect("the cancelled call still runs");
    drop(stdin);
    assert!(client.wait().await.unwrap().success());
    assert_eq!(fixture.count_calls("charge"), 0);
}

#[tokio::test]
async fn the_python_sdk_cancels_a_call_in_both_revisions() {
    for mode in ["legacy", "2026-07-28"] {
        check_cancellation(python_client().arg("mcp_call.py"), mode).await;
    }
}

#[tokio::test]
async fn the_typescript_sdk_cancels_a_call() {
    check_cancellation(node_client().arg("mcp_cancel.mjs"), "legacy").await;
}

#[tokio::test]
async fn the_python_sdk_reads_a_large_result_that_follows_progress() {
    let host = Host::with_config(patient("skills.reports.calls = ['generate']")).await;
    let text = "x".repeat(1_000_000);
    let agent = Upstream::answering(json!(text)).await;
    let node = json!({"node_id": "agent", "endpoint": agent.url, "capabilities": ["generate"], "ttl": 3600});
    host.post("agents", node).await.ok();
    let fields = json!({"calls": ["generate", "mcp.progress"], "contract": {"input_schema": {}, "output_schema": {"type": "array"}}});
    host.register(manifest("reports", fields), Some(&guest("mcp_talker")))
        .await
        .ok();
    for mode in ["legacy", "2026-07-28"] {
        let plan = json!({
            "url": format!("{}/mcp", host.url),
            "token": host.token,
            "mode": mode,
            "name": "reports",
            "arguments": {"steps": [progress(1), {"call": ["generate", {}]}]},
        });
        let result = run(python_client().arg("mcp_call.py").arg(plan.to_string()))
            .await
            .json();
        assert!(result["structuredContent"]["result"][1] == text, "{mode}");
        let note = result["content"][0]["text"].as_str().unwrap();
        assert!(note.contains("structuredContent"), "{note:.200}");
    }
}
