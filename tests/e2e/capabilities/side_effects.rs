//! Which guest operations count as side effects, and so prevent a fallback after a failure.

use std::fs;

use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpSocket};

use super::{allow, raw_request};
use crate::harness::{Host, Setup, Upstream, patient};

/// A host on which a failed `probe` call falls back to an agent, unless it had a side effect.
struct Fixture {
    host: Host,
    agent: Upstream,
}

impl Fixture {
    async fn start(config: &str, manifest_fields: Value) -> Self {
        let config = format!("breakers = {{ cool_after = 1000, remove_above = 1000 }}\n{config}");
        let host = Host::with(Setup {
            config: patient(&config),
            files: vec![("out/existing".into(), "text".into())],
            ..Setup::default()
        })
        .await;
        host.add_probe("probe", manifest_fields).await;
        let agent = Upstream::answering(json!("fallback")).await;
        let registration = json!({"node_id": "agent", "endpoint": agent.url, "capabilities": ["probe"], "ttl": 3600});
        host.post("agents", registration).await.ok();
        Self { host, agent }
    }

    /// Runs `operation` and then panics, whatever its result.
    async fn assert_side_effect(&self, operation: Value, expected: bool) {
        let payload = json!({"op": "panic_after", "operation": operation});
        let delivery_count = self.agent.seen().len();
        let response = self.host.probe(payload).await;
        let first_attempt = &response.json["attempts"][0];
        assert_eq!(first_attempt["route_to"], "local", "{}", response.text);
        assert!(
            first_attempt
                .to_string()
                .contains("panic after the operation"),
            "{}",
            response.text
        );
        let fell_back = self.agent.seen().len() > delivery_count;
        assert_eq!(!fell_back, expected, "{operation}: {}", response.text);
    }
}

#[tokio::test]
async fn only_an_unsafe_request_that_may_have_been_sent_is_a_side_effect() {
    let server = Upstream::answering(json!(1)).await;
    let silent_server = Upstream::start(|_| std::future::pending::<()>()).await;
    let ungranted_server = Upstream::answering(json!(1)).await;
    let closed_socket = TcpSocket::new_v4().unwrap();
    closed_socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let refusing_url = format!("http://{}", closed_socket.local_addr().unwrap());
    let idle_listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let no_handshake_url = format!("https://{}", idle_listener.local_addr().unwrap());
    let config = allow(&[
        &server.url,
        &silent_server.url,
        &refusing_url,
        &no_handshake_url,
    ]);
    let fixture = Fixture::start(&config, super::networked()).await;

    for (method, expected) in [
        ("GET", false),
        ("HEAD", false),
        ("OPTIONS", false),
        ("POST", true),
        ("PUT", true),
        ("PATCH", true),
        ("DELETE", true),
        ("PURGE", true),
    ] {
        let request = raw_request(method, &server.url, json!({}));
        fixture.assert_side_effect(request, expected).await;
        assert_eq!(server.seen().last().unwrap().method, method);
    }
    let post = |url: &str, options| raw_request("POST", url, options);
    let refused_post = post(&refusing_url, json!({}));
    for (operation, expected) in [
        (post(&ungranted_server.url, json!({})), false),
        (refused_post.clone(), false),
        (
            post(&no_handshake_url, json!({"connect_timeout_ms": 100})),
            false,
        ),
        (
            post(&silent_server.url, json!({"first_byte_timeout_ms": 100})),
            true,
        ),
        (
            json!({"op": "all", "ops": [post(&server.url, json!({})), refused_post]}),
            true,
        ),
    ] {
        fixture.assert_side_effect(operation, expected).await;
    }
}

#[tokio::test]
async fn only_a_file_operation_that_changes_something_is_a_side_effect() {
    let config = "skills.probe.directories.'/out' = { path = 'out', writable = true }";
    let fixture = Fixture::start(config, json!({"directories": ["/out"]})).await;
    let file_operation = |op: &str, name: &str| json!({"op": op, "path": format!("/out/{name}"), "to": format!("/out/{name}-{op}"), "text": "x", "bytes": 1, "offset": 0});
    for (op, name, expected) in [
        ("read", "missing", false),
        ("remove", "missing", false),
        ("rename", "missing", false),
        ("write", "missing/file", false),
        ("open_for_writing", "file", true),
        ("open_for_writing", "file", false),
        ("append", "file", true),
        ("read", "file", false),
        ("write_at", "file", true),
        ("set_length", "file", true),
        ("truncate", "file", true),
        ("set_modified", "file", true),
        ("link", "file", true),
        ("rename", "file", true),
        ("remove", "file-rename", true),
        ("create_directory", "directory", true),
        ("create_directory", "directory", false),
        ("remove_directory", "directory", true),
    ] {
        fixture
            .assert_side_effect(file_operation(op, name), expected)
            .await;
    }
    let group_directory = fixture.host.path("out/groups/default");
    fs::write(group_directory.join("full"), vec![0; 64 << 20]).unwrap();
    let oversized =
        json!({"op": "write_at", "path": "/out/full", "offset": 128 << 20, "text": "x"});
    fixture.assert_side_effect(oversized, false).await;
}

#[tokio::test]
async fn only_an_accepted_write_to_live_state_is_a_side_effect() {
    let fixture = Fixture::start("skills.probe.state_quota_mb = 1", json!({"state": true})).await;
    for (operation, expected) in [
        (json!({"op": "get", "key": "k"}), false),
        (json!({"op": "keys"}), false),
        (
            json!({"op": "set", "key": "k", "text": "x", "times": 2 << 20}),
            false,
        ),
        (json!({"op": "set", "key": "k", "text": "x"}), true),
        (json!({"op": "increment", "key": "counter"}), true),
        (json!({"op": "delete", "key": "k"}), true),
    ] {
        fixture.assert_side_effect(operation, expected).await;
    }
}

#[tokio::test]
async fn stubbed_responses_and_ephemeral_state_are_not_side_effects() {
    let server = Upstream::answering(json!(1)).await;
    let config = "skills.probe.state_quota_mb = 1\ntasks.probe.order = ['local:stubbed', 'agents']";
    let stub = json!({"url": format!("{}/", server.url), "method": "POST", "status": 201});
    let fields = json!({"state": true, "variants": {"stubbed": {"http_responses": [stub]}}});
    let fixture = Fixture::start(config, fields).await;
    let operations = [
        raw_request("POST", &server.url, json!({})),
        json!({"op": "set", "key": "k", "text": "x"}),
    ];
    let operation = json!({"op": "all", "ops": operations});
    assert_eq!(
        fixture.host.probe(operation.clone()).await.result()[0]["status"],
        201
    );
    fixture.assert_side_effect(operation, false).await;
}
