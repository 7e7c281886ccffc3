//! The server's own life: its answers, logs, storage and end.

use std::sync::Arc;

use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::harness::{
    Answer, Host, PATIENCE, Setup, Upstream, manifest, patient, run, skillhost, until,
};

#[tokio::test]
async fn an_outcome_says_who_answered_and_what_it_used() {
    let host = Host::with_probe("", json!({"task_type": "probing"})).await;
    let outcome = host.invoke("probing", json!({"op": "context"})).await.ok();
    assert_eq!(
        outcome["route"],
        json!({"route_to": "local", "skill": "probe", "version": "1.0.0", "variant": null, "fallback": false, "canned": false})
    );
    assert_eq!(
        outcome["attempts"],
        json!([{"route_to": "local", "error": null}])
    );
    assert_eq!(outcome["result"]["task_id"], outcome["task_id"]);
    assert_eq!(outcome["result"]["caller"], "admin");
    for used in ["fuel", "memory_bytes", "duration_us"] {
        assert!(outcome["usage"][used].as_u64().unwrap() > 0, "{outcome}");
    }
    assert_eq!(
        host.metric("skillhost_task_duration_seconds_count").await,
        1.0
    );
}

#[tokio::test]
async fn sigterm_lets_a_call_in_flight_finish() {
    let release = Arc::new(Notify::new());
    let held = release.clone();
    let server = Upstream::start(move |_| held.clone().notified_owned()).await;
    let config = format!(
        "server.drain_ms = 600_000\nskills.probe.allowed_hosts = [{:?}]",
        server.url
    );
    let fields = json!({"runtime_constraints": {"network_access": true}});
    let mut host = Host::with_probe(patient(&config), fields).await;
    let call = host.start_probe(json!({"op": "fetch", "url": server.url}));
    until("the guest is waiting", async || server.seen().len() == 1).await;

    host.signal(Signal::TERM);
    until("the host drains", async || host.log().contains("draining")).await;
    release.notify_one();
    assert_eq!(call.await.unwrap().result()["status"], 200);
    assert!(host.exit().await.success());
}

#[tokio::test]
async fn draining_ends_at_its_limit() {
    let mut host = Host::with_probe(patient("server.drain_ms = 50"), json!({})).await;
    let body = json!({"task_type": "probe", "payload": {"op": "spin"}});
    let call = tokio::spawn(
        host.request(reqwest::Method::POST, "invoke")
            .json(&body)
            .send(),
    );
    host.until_running(1).await;
    host.signal(Signal::TERM);
    assert!(host.exit().await.success());
    assert!(call.await.unwrap().is_err());
    assert!(host.log().contains("server.drain_ms"));
}

#[tokio::test]
async fn memory_storage_keeps_nothing() {
    let mut host = Host::with(Setup {
        args: vec!["--storage".into(), "memory".into()],
        ..Setup::default()
    })
    .await;
    host.register(manifest("brief", json!({})), None).await.ok();
    host.get("skills/brief/1.0").await.ok();
    host.restart().await;
    host.get("skills/brief/1.0")
        .await
        .refused(404, "not_found", "");
}

#[tokio::test]
async fn a_guests_log_is_one_json_line_of_the_hosts() {
    let host = Host::with_probe("", json!({})).await;
    let text = "two\nlines";
    let outcome = host.probe(json!({"op": "log", "text": text})).await.ok();
    let log = host.log();
    let lines = Vec::from_iter(log.lines().map(|line| line.parse::<Value>().unwrap()));
    let line = lines.iter().find(|line| line["text"] == text).expect(&log);
    assert_eq!(line["level"], "WARN");
    assert_eq!(line["skill"], "probe@1.0.0");
    assert_eq!(line["task_id"], outcome["task_id"]);
}

#[tokio::test]
async fn it_listens_on_loopback_unless_told_otherwise() {
    let help = run(skillhost(&std::env::temp_dir()).args(["serve", "--help"])).await;
    assert!(help.ok().stdout.contains("127.0.0.1:8080"));
}

#[tokio::test]
async fn a_bad_configuration_stops_the_start_and_names_its_fault() {
    let folder = tempfile::tempdir().unwrap();
    let utf16 = "\u{feff}[pool]".encode_utf16().flat_map(u16::to_le_bytes);
    for (text, saying) in [
        (
            b"[pool]\nmax_cals = 1".to_vec(),
            "line 2: unknown field `max_cals`",
        ),
        (
            b"skills.a.allowed_hosts = ['a.example/v1']".to_vec(),
            "could never match",
        ),
        (b"skills.a.secrets.k.env = 'NOT_SET'".to_vec(), "NOT_SET"),
        (
            b"skills.a.directories.'/in/'.path = '.'".to_vec(),
            "absolute guest path",
        ),
        (
            b"limits.resources.max_output_mb = 0".to_vec(),
            "max_output_mb must be at least 1",
        ),
        (b"keys.a.max_fuel = '5'".to_vec(), "a whole number above 0"),
        (utf16.collect(), "save it as UTF-8"),
    ] {
        std::fs::write(folder.path().join("bad.toml"), text).unwrap();
        let serve = ["serve", "--listen", "127.0.0.1:0", "--config", "bad.toml"];
        timeout(PATIENCE, run(skillhost(folder.path()).args(serve)))
            .await
            .expect(saying)
            .failed(saying);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_memory_of_a_burst_goes_back_to_the_system() {
    let host = Host::with_config("queue.max_payload_mb = 1024").await;
    let resident_mb = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", host.pid())).unwrap();
        let mut words = status.split_whitespace().skip_while(|it| *it != "RssAnon:");
        words.nth(1).unwrap().parse::<u64>().unwrap() / 1024
    };
    let (body, mut ids) = (
        format!(
            r#"{{"task_type": "a.b", "payload": "{}"}}"#,
            "x".repeat(1 << 20)
        ),
        Vec::new(),
    );
    for _ in 0..100 {
        let publish = host
            .request(reqwest::Method::POST, "tasks")
            .body(body.clone());
        ids.push(Answer::to(publish).await.unwrap().ok()["task_id"].take());
    }
    let full = resident_mb();
    for id in ids {
        let cancel = format!("tasks/{}/cancel", id.as_str().unwrap());
        host.post(&cancel, json!({})).await.ok();
    }
    until("most of it is given back", async || {
        resident_mb() + 60 < full
    })
    .await;
}

#[tokio::test]
async fn a_direct_call_with_an_idempotency_key_is_rejected_and_does_not_run() {
    let (hub, agent) = (Host::start().await, Upstream::answering(json!({})).await);
    let node =
        json!({"node_id": "agent", "endpoint": agent.url, "capabilities": ["pay"], "ttl": 3600});
    hub.post("agents", node).await.ok();
    let edge = Host::with(Setup {
        args: vec!["--upstream".into(), hub.url.clone()],
        env: vec![("SKILLHOST_UPSTREAM_TOKEN".into(), hub.token.clone())],
        ..Setup::default()
    })
    .await;
    let tool_call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pay"}});
    for host in [&hub, &edge] {
        for (path, body) in [
            ("invoke", &json!({"task_type": "pay", "payload": {}})),
            ("tools/pay", &json!({})),
            ("/mcp", &tool_call),
        ] {
            let request = host.request(reqwest::Method::POST, path).json(body);
            let response = Answer::to(request.header("idempotency-key", "order-1")).await;
            response
                .unwrap()
                .refused(400, "bad_request", "POST /api/v1/tasks");
        }
    }
    assert_eq!(agent.seen().len(), 0);
}
