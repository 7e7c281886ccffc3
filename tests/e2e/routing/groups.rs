//! What a key may call, provide, alter and read.

use serde_json::json;

use super::stage::*;
use crate::harness::Host;

#[tokio::test]
async fn groups_do_not_see_each_others_agents_or_tasks() {
    let (host, agent) = (Host::start().await, working().await);
    let (dev, prod) = (
        host.agent_key("d", "dev").await,
        host.agent_key("p", "prod").await,
    );
    let operator = host
        .key(json!({"name": "o", "role": "operator", "group": "dev"}))
        .await;
    dev.enrol("a", &agent.url, json!({})).await;
    prod.call(json!({}))
        .await
        .refused(503, "no_provider", "wrong group");
    assert_eq!(prod.get("agents").await.ok()["agents"], json!([]));
    prod.delete("agents/a")
        .await
        .refused(404, "not_found", "no node");
    let intruder = registration("b", &agent.url, json!({"group": "dev"}));
    prod.post("agents", intruder)
        .await
        .refused(403, "forbidden", "group");

    let id = prod.publish(json!({})).await;
    assert_eq!(dev.poll(json!({"wait_ms": 200})).await.status, 204);
    operator
        .get(&format!("tasks/{id}"))
        .await
        .refused(404, "not_found", &id);
    for list in ["tasks", "tasks?status=pending"] {
        assert_eq!(operator.get(list).await.ok()["tasks"], json!([]));
    }
    assert_eq!(prod.poll(json!({})).await.ok()["task"]["task_id"], id);
    assert!(agent.seen().is_empty());
}

#[tokio::test]
async fn a_key_cannot_touch_another_keys_node_task_or_lease() {
    let host = Host::start().await;
    let (own, other) = (
        host.agent_key("own", "dev").await,
        host.agent_key("other", "dev").await,
    );
    let id = own.publish(json!({})).await;
    let lease = own.poll(json!({})).await.ok();
    for answer in [
        other.beat("worker", json!({})).await,
        other.delete("agents/worker").await,
        other
            .post("agents", registration("worker", &dead_end(), json!({})))
            .await,
        other.poll(json!({})).await,
        other
            .on_lease(&lease, "complete", json!({"result": 1}))
            .await,
    ] {
        answer.refused(403, "forbidden", "another key");
    }
    other
        .get(&format!("tasks/{id}"))
        .await
        .refused(404, "not_found", &id);
    other
        .post(&format!("tasks/{id}/cancel"), json!({}))
        .await
        .refused(404, "not_found", &id);
    assert_eq!(other.get("tasks").await.ok()["tasks"], json!([]));
    own.reaches(&id, "running").await;
}

#[tokio::test]
async fn may_call_and_may_provide_bind_every_door() {
    let host = Host::start().await;
    let key = host
        .key(json!({"name": "k", "role": "agent", "may_call": ["other.*"]}))
        .await;
    for door in ["invoke", "tasks", "explain"] {
        key.post(door, task(json!({})))
            .await
            .refused(403, "forbidden", "may_call");
    }
    key.invoke("other.work", json!({}))
        .await
        .refused(503, "no_provider", "not registered");
    key.post("agents", registration("a", &dead_end(), json!({})))
        .await
        .refused(403, "forbidden", "may_provide");
    key.poll(json!({}))
        .await
        .refused(403, "forbidden", "may_provide");
}

#[tokio::test]
async fn revoking_a_key_removes_its_agents() {
    let host = Host::start().await;
    host.agent_key("own", "dev")
        .await
        .enrol("a", &dead_end(), json!({}))
        .await;
    assert_eq!(host.node("a").await["group"], "dev");
    host.delete("keys/own").await.ok();
    assert!(host.node("a").await.is_null());
}
