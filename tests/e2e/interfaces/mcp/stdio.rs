//! `skillhost mcp`, line by line.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::time::timeout;

use super::cancellation::Fixture;
use super::transport::{check_batch_response, make_batch};
use super::{
    NUMBERS, call_with_numbers, contract, host_with_echo, make_initialize, message, names, post,
};
use crate::harness::{Answer, Host, PATIENCE, Ran, Upstream, guest, run, skillhost};

async fn converse(host: &Host, args: &[&str], lines: &[String]) -> Ran {
    fs::write(host.path("lines"), lines.join("\n")).unwrap();
    let lines = fs::File::open(host.path("lines")).unwrap();
    let mut command = skillhost(&host.path(""));
    command
        .env("SKILLHOST_URL", &host.url)
        .env("SKILLHOST_TOKEN", &host.token);
    run(command.arg("mcp").args(args).stdin(lines)).await
}

fn list_tools() -> [String; 1] {
    [message("tools/list", json!({})).to_string()]
}

#[tokio::test]
async fn a_bad_line_is_answered_and_the_next_keeps_its_digits() {
    let host = host_with_echo().await;
    let ran = converse(&host, &[], &["{".into(), call_with_numbers()])
        .await
        .ok();
    let (first, second) = ran.stdout.split_once('\n').unwrap();
    assert_eq!(first.parse::<Value>().unwrap()["error"]["code"], -32700);
    assert!(second.contains(NUMBERS), "{second}");
}

#[tokio::test]
async fn an_array_is_never_read_as_the_fields_of_a_request() {
    let host = host_with_echo().await;
    let arguments = json!({"said": "it ran"});
    // An array is a batch, and each of its elements is an invalid message.
    let is_rejected = |response: &Value| match response.as_array() {
        Some(responses) => responses.iter().all(|one| one["error"].is_object()),
        None => response["error"].is_object(),
    };
    for line in [
        json!(["2.0", 1, "tools/call", {"name": "echo", "arguments": arguments}]),
        message("tools/call", json!(["echo", arguments])),
    ] {
        let on_stdio = converse(&host, &[], &[line.to_string()]).await.json();
        assert!(is_rejected(&on_stdio), "{on_stdio}");
        let on_http = Answer::to(post(&host, "/mcp", &line)).await.unwrap();
        assert!(
            on_http.status >= 400 || is_rejected(&on_http.json),
            "{}",
            on_http.text
        );
    }
    host.post("prune", json!([true]))
        .await
        .refused(400, "bad_request", "a JSON object");
}

#[tokio::test]
async fn null_params_read_as_none() {
    let host = host_with_echo().await;
    for params in [json!(null), json!({"_meta": null})] {
        let ran = converse(&host, &[], &[message("tools/list", params).to_string()]).await;
        assert_eq!(names(&ran.json()["result"]["tools"]), ["echo"]);
    }
}

#[tokio::test]
async fn a_refusal_by_the_host_reaches_the_client_as_an_error() {
    let host = Host::start().await;
    let answer = converse(&host, &["--token", "wrong"], &list_tools())
        .await
        .json();
    assert_eq!(
        (&answer["id"], &answer["error"]["message"]),
        (&json!(1), &json!("the token is unknown or revoked"))
    );
}

#[tokio::test]
async fn an_indented_result_is_one_line_and_a_cancelled_call_gets_no_answer() {
    let host = Host::start().await;
    let agent = Upstream::start(async |seen: crate::harness::Seen| {
        if seen.json["task_type"] == "hangs" {
            std::future::pending::<()>().await;
        }
        "{\n  \"a\": 1\r\n}"
    })
    .await;
    let node = json!({"node_id": "node", "endpoint": agent.url, "capabilities": ["hangs", "indents"], "ttl": 600});
    host.post("agents", node).await.ok();
    let lines = [
        json!({"jsonrpc": "2.0", "id": "slow", "method": "tools/call", "params": {"name": "hangs"}}),
        message("tools/call", json!({"name": "indents"})),
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "slow"}}),
    ];
    let ran = converse(&host, &[], &lines.map(|line| line.to_string())).await;
    assert_eq!(ran.stdout.lines().count(), 1, "{ran:?}");
    assert_eq!(ran.json()["result"]["structuredContent"], json!({"a": 1}));
}

#[tokio::test]
async fn a_folder_serves_its_sound_skills_and_names_the_others() {
    let host = Host::start().await;
    for name in ["sound", "unbuilt"] {
        let project = host.path("skills").join(name);
        fs::create_dir_all(&project).unwrap();
        fs::write(
            project.join("skill.yaml"),
            contract(name, json!({}), json!({})),
        )
        .unwrap();
    }
    fs::write(host.path("skills/sound/sound.wasm"), guest("echo")).unwrap();
    let ran = converse(&host, &["skills"], &list_tools()).await;
    assert!(ran.stderr.contains("unbuilt is left out"), "{ran:?}");
    assert_eq!(names(&ran.json()["result"]["tools"]), ["sound"]);
    let searching = converse(&host, &["skills/sound", "--search"], &list_tools()).await;
    assert_eq!(
        names(&searching.json()["result"]["tools"]),
        ["search_tools", "call_tool"]
    );
    converse(&host, &["skills/unbuilt"], &[])
        .await
        .failed("no skill to serve");
}

#[tokio::test]
async fn a_folder_serves_manifests_whatever_the_case_of_their_extensions() {
    let host = Host::start().await;
    let folder = host.path("skills");
    fs::create_dir(&folder).unwrap();
    for (name, file) in [("a", "A.YAML"), ("b", "b.Yml"), ("c", "c.json")] {
        fs::write(folder.join(file), contract(name, json!({}), json!({}))).unwrap();
        fs::write(folder.join(format!("{name}.wasm")), guest("echo")).unwrap();
    }
    let ran = converse(&host, &["skills"], &list_tools()).await;
    assert_eq!(names(&ran.json()["result"]["tools"]), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_batch_is_answered_in_one_line_and_one_of_notifications_in_none() {
    let host = host_with_echo().await;
    let notifications = json!([{"jsonrpc": "2.0", "method": "notifications/initialized"}]);
    let ran = converse(&host, &[], &[notifications.to_string(), make_batch()])
        .await
        .ok();
    assert_eq!(ran.stdout.lines().count(), 1, "{ran:?}");
    check_batch_response(&ran.stdout);
}

#[tokio::test]
async fn a_cancellation_on_stdio_stops_the_call_at_the_host_alone_or_in_a_batch() {
    let fixture = Fixture::start().await;
    let host = &fixture.host;
    let arguments = ["mcp", "--url", &host.url, "--token", &host.token];
    let mut relay = skillhost(&host.path(""))
        .args(arguments)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = relay.stdin.take().unwrap();
    let call = message("tools/call", Fixture::make_params("quiet"));
    let cancellation =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    for line in [call.clone(), json!([call])] {
        stdin
            .write_all(format!("{line}\n").as_bytes())
            .await
            .unwrap();
        host.until_running(1).await;
        stdin
            .write_all(format!("{cancellation}\n").as_bytes())
            .await
            .unwrap();
        // The call's own timeout would also stop it, after 60 s.
        let stopped = timeout(Duration::from_secs(30), host.until_running(0));
        stopped.await.expect("the cancelled call still runs");
    }
}

#[tokio::test]
async fn a_directory_answers_initialize_before_its_skills_are_loaded_and_lists_them_after() {
    let directory = tempfile::tempdir().unwrap();
    let project = directory.path().join("slow");
    fs::create_dir(&project).unwrap();
    // Reading a FIFO blocks until the test writes to it, as a long build would.
    let manifest_path = project.join("skill.yaml");
    run(Command::new("mkfifo").arg(&manifest_path)).await.ok();
    fs::write(project.join("slow.wasm"), guest("echo")).unwrap();
    let mut command = skillhost(directory.path());
    command
        .args(["mcp", "slow"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut server = command.spawn().unwrap();
    let mut stdin = server.stdin.take().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut read_response = async || {
        let line = timeout(PATIENCE, lines.next_line())
            .await
            .expect("no response");
        line.unwrap().unwrap().parse::<Value>().unwrap()
    };

    let list = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"});
    let requests = format!("{}\n{list}\n", make_initialize());
    stdin.write_all(requests.as_bytes()).await.unwrap();
    assert_eq!(
        read_response().await["result"]["protocolVersion"],
        "2025-11-25"
    );
    let manifest = contract("slow", json!({}), json!({}));
    tokio::fs::write(manifest_path, manifest).await.unwrap();
    assert_eq!(names(&read_response().await["result"]["tools"]), ["slow"]);
}
