//! Direct calls that workers hold when the host gets SIGTERM.

use reqwest::Method;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::harness::{Answer, Api, Host, Postgres, Setup, Upstream, until};

const CONFIG: &str = "server.drain_ms = 600_000";

/// Posts `body` to `path` at `host`, and leases the resulting task at `worker_host`. Returns the
/// lease's path and the pending call.
async fn lease_call(
    host: &Api,
    worker_host: &Api,
    path: &'static str,
    body: Value,
) -> (String, JoinHandle<Answer>) {
    let node = json!({"node_id": "worker", "capabilities": ["work"], "ttl": 3600});
    worker_host.post("agents", node).await.ok();
    until("the host lists the worker", async || {
        host.get("agents").await.text.contains("\"worker\"")
    })
    .await;
    let caller = host.clone();
    let call = tokio::spawn(async move { caller.post(path, body).await });
    let poll = json!({"node_id": "worker", "wait_ms": 60_000, "lease_ms": 60_000});
    let lease = worker_host.post("leases", poll).await.ok();
    (
        format!("leases/{}", lease["lease_id"].as_str().unwrap()),
        call,
    )
}

/// Sends SIGTERM, and waits until `host` rejects new calls.
async fn begin_drain(host: &Host) {
    host.signal(Signal::TERM);
    until("new calls are rejected", async || {
        let response = host.invoke("absent", json!({})).await;
        response.text.contains("shutting down")
    })
    .await;
}

fn make_task() -> Value {
    json!({"task_type": "work", "payload": {}})
}

#[tokio::test]
async fn a_direct_calls_lease_can_be_extended_completed_and_failed_during_a_drain() {
    let mut host = Host::with_config(CONFIG).await;
    let agent = Upstream::answering(json!("nested")).await;
    let node =
        json!({"node_id": "agent", "endpoint": agent.url, "capabilities": ["helper"], "ttl": 3600});
    host.post("agents", node).await.ok();
    let tool_call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "work"}});
    let (completed_lease, completed_call) = lease_call(&host, &host, "invoke", make_task()).await;
    let (failed_lease, failed_call) = lease_call(&host, &host, "tools/work", json!({})).await;
    let (mcp_lease, mcp_call) = lease_call(&host, &host, "/mcp", tool_call).await;
    begin_drain(&host).await;

    let connect = || Api::new(&host.url, &host.token);
    assert_eq!(connect().get("/ready").await.status, 503);
    connect()
        .post(&format!("{completed_lease}/extend"), json!({}))
        .await
        .ok();
    let nested_call = connect()
        .request(Method::POST, "tools/helper")
        .header("skillhost-chain", "1");
    assert_eq!(Answer::to(nested_call).await.unwrap().result(), "nested");
    connect()
        .post(&format!("{completed_lease}/complete"), json!({"result": 1}))
        .await
        .ok();
    assert_eq!(completed_call.await.unwrap().result(), 1);
    let failure = json!({"code": "invalid_input", "message": "no such order"});
    connect()
        .post(&format!("{failed_lease}/fail"), failure)
        .await
        .ok();
    failed_call
        .await
        .unwrap()
        .refused(422, "invalid_input", "no such order");
    connect()
        .post(
            &format!("{mcp_lease}/complete"),
            json!({"result": {"a": 1}}),
        )
        .await
        .ok();
    assert_eq!(
        mcp_call.await.unwrap().ok()["result"]["structuredContent"],
        json!({"a": 1})
    );
    assert!(host.exit().await.success());
}

#[tokio::test]
async fn a_draining_hosts_lease_can_be_completed_through_another_host() {
    let database = Postgres::start();
    let setup = Setup {
        config: CONFIG.into(),
        args: vec!["--storage".into(), database.url.clone()],
        ..Setup::default()
    };
    let (mut host, other_host) = tokio::join!(Host::with(setup.clone()), Host::with(setup));
    let (lease, call) = lease_call(&host, &other_host, "invoke", make_task()).await;
    begin_drain(&host).await;
    other_host
        .post(&format!("{lease}/complete"), json!({"result": 1}))
        .await
        .ok();
    assert_eq!(call.await.unwrap().result(), 1);
    assert!(host.exit().await.success());
}

#[tokio::test]
async fn a_draining_edge_relays_the_result_of_a_lease_that_it_relayed() {
    let hub = Host::start().await;
    let mut edge = Host::with(Setup {
        config: CONFIG.into(),
        args: vec!["--upstream".into(), hub.url.clone()],
        env: vec![("SKILLHOST_UPSTREAM_TOKEN".into(), hub.token.clone())],
        ..Setup::default()
    })
    .await;
    let (lease, call) = lease_call(&hub, &edge, "invoke", make_task()).await;
    edge.signal(Signal::TERM);
    until("the edge drains", async || {
        edge.get("/ready").await.status == 503
    })
    .await;
    let worker = Api::new(&edge.url, &edge.token);
    worker
        .post(&format!("{lease}/extend"), json!({"lease_ms": 600_000}))
        .await
        .ok();
    worker
        .post(&format!("{lease}/complete"), json!({"result": 1}))
        .await
        .ok();
    assert_eq!(call.await.unwrap().result(), 1);
    assert!(edge.exit().await.success());
}
