//! The Rust client and the command line, when the host's response to a task is lost.

use serde_json::{Value, json};
use skillhost_client::Client;
use skillhost_client::contract::{Code, Json, Name, TaskRequest};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};

use crate::harness::{Api, Host, Upstream, run, skillhost};

/// Returns the URL of a proxy for `host` that closes its first `loss_count` connections as soon
/// as the host responds.
async fn start_lossy_proxy(host: &Host, mut loss_count: usize) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let host_address = host.url.replace("http://", "");
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = TcpStream::connect(&host_address).await.unwrap();
            let is_lost = loss_count > 0;
            loss_count = loss_count.saturating_sub(1);
            tokio::spawn(async move {
                if !is_lost {
                    tokio::io::copy_bidirectional(&mut client, &mut server)
                        .await
                        .ok();
                    return;
                }
                let (mut from_server, mut to_server) = server.split();
                tokio::select! {
                    _ = tokio::io::copy(&mut client, &mut to_server) => {}
                    _ = from_server.read_u8() => {}
                }
            });
        }
    });
    url
}

fn build_task() -> TaskRequest {
    TaskRequest::new(Name::fixed("test.work"), Json::default())
}

async fn list_task_ids(api: &Api) -> Vec<Value> {
    let page = api.get("tasks").await.ok();
    let tasks = page["tasks"].as_array().unwrap().iter();
    tasks.map(|task| task["task_id"].clone()).collect()
}

#[tokio::test]
async fn publish_whose_response_is_lost_stores_one_task() {
    for idempotency_key in [None, Some("order-1")] {
        let host = Host::start().await;
        let client = Client::new(&start_lossy_proxy(&host, 2).await, &host.token).unwrap();
        let stored = client.publish(&build_task(), idempotency_key).await;
        assert_eq!(list_task_ids(&host).await, [json!(stored.unwrap().task_id)]);
    }
}

#[tokio::test]
async fn publish_command_with_every_response_lost_reports_the_task_id_to_publish_again_with() {
    let host = Host::start().await;
    let arguments = ["tasks", "publish", "test.work", "--input", "1", "--json"];
    let failed = run(skillhost(&host.path(""))
        .args(arguments)
        .env("SKILLHOST_URL", start_lossy_proxy(&host, usize::MAX).await)
        .env("SKILLHOST_TOKEN", &host.token))
    .await
    .failed("outcome_unknown");
    let problem: Value = serde_json::from_str(&failed.stdout).unwrap();
    let task_id = problem["task_id"].as_str().unwrap();
    assert!(failed.stderr.contains(task_id), "{}", failed.stderr);

    let arguments = [&arguments[..], &["--task-id", task_id]].concat();
    assert_eq!(host.cli(&arguments).await.json()["task_id"], task_id);
    assert_eq!(list_task_ids(&host).await, [task_id]);
}

#[tokio::test]
async fn direct_call_whose_response_is_lost_is_outcome_unknown_and_runs_once() {
    let (host, agent) = (Host::start().await, Upstream::answering(json!(1)).await);
    let node =
        json!({"node_id": "a", "endpoint": agent.url, "capabilities": ["test.work"], "ttl": 3600});
    host.post("agents", node).await.ok();
    let proxy_url = start_lossy_proxy(&host, 2).await;

    run(skillhost(&host.path(""))
        .args(["invoke", "test.work", "--input", "1"])
        .env("SKILLHOST_URL", &proxy_url)
        .env("SKILLHOST_TOKEN", &host.token))
    .await
    .failed("outcome_unknown");
    assert_eq!(agent.seen().len(), 1);

    let client = Client::new(&proxy_url, &host.token).unwrap();
    let error = client.invoke(&build_task()).await.unwrap_err();
    assert_eq!(error.code(), Some(Code::OutcomeUnknown), "{error}");
    assert!(error.has_possible_side_effects());
    assert_eq!(agent.seen().len(), 2);
}
