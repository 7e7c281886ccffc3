//! What becomes of a key's tasks, and of all that is kept by its name, when it is revoked.

use serde_json::json;

use super::stage::*;
use crate::harness::{Host, until};

#[tokio::test]
async fn a_revoked_keys_tasks_fail_wherever_they_wait() {
    let host = Host::with_config("tasks.'work.review'.escalate.wait_ms = 600_000").await;
    let key = host.key(json!({"name": "gone", "role": "agent"})).await;
    let retried = key.publish(json!({"idempotent": true})).await;
    host.poll(json!({"lease_ms": 1})).await.ok();
    let escalated = key
        .publish(json!({"task_type": "work.review", "timeout_ms": 1}))
        .await;
    host.reaches(&escalated, "escalated").await;
    until("the lease is lost", async || {
        !host.get(&format!("tasks/{retried}")).await.ok()["attempts"][0].is_null()
    })
    .await;
    let anothers = host.publish(json!({})).await;
    let behind = key.publish(json!({})).await;

    host.delete("keys/gone").await.ok();
    for id in [retried, escalated, behind] {
        let error = host.reaches(&id, "failed").await["error"].take();
        assert_eq!(error["code"], "forbidden");
        assert!(error.to_string().contains("has been revoked"), "{error}");
    }
    assert_eq!(host.poll(json!({})).await.ok()["task"]["task_id"], anothers);
}

#[tokio::test]
async fn a_revoked_keys_breaker_is_forgotten() {
    let config = "breakers.cool_ms = 600_000\nagents.remove_after_ms = 100";
    let (host, agent) = (Host::with_config(config).await, failing().await);
    let key = host.key(json!({"name": "gone", "role": "agent"})).await;
    host.enrol("a", &agent.url, json!({})).await;
    for _ in 0..2 {
        key.call(json!({})).await;
    }
    assert_eq!(host.node("a").await["breaker"], "cooling");
    host.delete("keys/gone").await.ok();
    until("it is closed", async || {
        host.node("a").await["breaker"] == "closed"
    })
    .await;
}

#[tokio::test]
async fn the_metrics_of_a_key_and_a_task_type_go_after_they_do() {
    let (host, agent) = (
        Host::with_config("agents.remove_after_ms = 100").await,
        working().await,
    );
    host.enrol("a", &agent.url, json!({})).await;
    let key = host
        .key(json!({"name": "gone", "role": "agent", "may_provide": ["*"]}))
        .await;
    key.enrol("b", &agent.url, json!({"capabilities": ["work.brief"]}))
        .await;
    for task_type in [WORK, "work.brief"] {
        host.invoke(task_type, json!({})).await.ok();
    }
    let shown = async || {
        let page = host.get("/metrics").await.text;
        [WORK, "work.brief", "gone"].map(|name| page.contains(&format!("\"{name}\"")))
    };
    assert_eq!(shown().await, [true; 3]);
    host.delete("keys/gone").await.ok();
    until("they are gone", async || {
        shown().await == [true, false, false]
    })
    .await;
}
