//! Stored tasks: publish, wait, list, cancel, callbacks, idempotency keys, bounds and retention.

use serde_json::{Value, json};

use super::stage::*;
use crate::harness::{Host, guest, manifest, until};

const LOOPBACK_CALLBACKS: &str = "agents.allowed_networks = ['127.0.0.0/8']";

#[tokio::test]
async fn publishing_answers_200_only_if_the_task_ends_within_the_wait() {
    let host = Host::start().await;
    let early = host
        .post("tasks?wait_ms=50", task(json!({"payload": 1})))
        .await;
    assert_eq!(
        (early.status, &early.json["status"]),
        (202, &json!("pending"))
    );
    host.register(manifest(WORK, json!({})), Some(&guest("echo")))
        .await
        .ok();
    let id = early.json["task_id"].as_str().unwrap();
    assert_eq!(
        host.get(&format!("tasks/{id}?wait_ms=60000"))
            .await
            .result(),
        1
    );
    let late = host
        .post("tasks?wait_ms=60000", task(json!({"payload": 2})))
        .await;
    assert_eq!((late.status, late.result()), (200, json!(2)));
}

#[tokio::test]
async fn a_task_waits_for_its_first_provider_until_its_deadline() {
    let (mut host, agent) = (Host::start().await, working().await);
    let (patient, hasty) = (
        host.publish(json!({})).await,
        host.publish(json!({"timeout_ms": 200})).await,
    );
    assert_eq!(
        host.reaches(&hasty, "failed").await["error"]["code"],
        "no_provider"
    );
    host.restart().await;
    host.enrol("a", &agent.url, json!({})).await;
    host.reaches(&patient, "succeeded").await;
    assert_eq!(agent.seen().len(), 1);
}

#[tokio::test]
async fn lists_filter_and_page_the_newest_first() {
    let (host, agent) = (Host::start().await, working().await);
    host.enrol("a", &agent.url, json!({})).await;
    let mut done = Vec::new();
    for _ in 0..3 {
        done.insert(0, host.publish(json!({})).await);
        host.reaches(&done[0], "succeeded").await;
    }
    done.sort_by(|a, b| b.cmp(a));
    let waiting = host.publish(json!({"task_type": "work.other"})).await;
    let list = async |query: &str| {
        let page = host.get(&format!("tasks?{query}")).await.ok();
        let ids: Value = page["tasks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|task| task["task_id"].clone())
            .collect();
        (ids, page["next"].clone())
    };
    assert_eq!(list("status=pending").await.0, json!([waiting]));
    assert_eq!(list("task_type=work.other").await.0, json!([waiting]));
    assert_eq!(
        list("status=succeeded&limit=2").await,
        (json!(done[..2]), json!(done[1]))
    );
    assert_eq!(
        list(&format!("status=succeeded&cursor={}", done[1])).await,
        (json!(done[2..]), Value::Null)
    );
}

#[tokio::test]
async fn a_cancelled_task_never_starts_and_takes_no_answer() {
    let mut host = Host::start().await;
    let running = host.publish(json!({})).await;
    let lease = host.poll(json!({})).await.ok();
    let waiting = host.publish(json!({})).await;
    for id in [&running, &waiting, &waiting] {
        assert_eq!(
            host.post(&format!("tasks/{id}/cancel"), json!({}))
                .await
                .ok()["status"],
            "cancelled"
        );
    }
    host.on_lease(&lease, "complete", json!({"result": 1}))
        .await
        .refused(409, "conflict", "lost");
    host.restart().await;
    let done = host.publish(json!({})).await;
    let lease = host.poll(json!({})).await.ok();
    assert_eq!(lease["task"]["task_id"], done);
    host.on_lease(&lease, "complete", json!({"result": 1}))
        .await
        .ok();
    host.post(&format!("tasks/{done}/cancel"), json!({}))
        .await
        .refused(409, "conflict", "succeeded");
    host.reaches(&running, "cancelled").await;
}

#[tokio::test]
async fn a_callback_is_retried_until_it_is_taken() {
    let (host, agent, hook) = (
        Host::with_config(LOOPBACK_CALLBACKS).await,
        working().await,
        flaky_hook().await,
    );
    host.enrol("a", &agent.url, json!({})).await;
    let id = host.publish(json!({"callback_url": hook.url})).await;
    assert_eq!(
        received(&hook, 1).await,
        host.reaches(&id, "succeeded").await
    );
    host.call(json!({"callback_url": hook.url}))
        .await
        .refused(400, "bad_request", "stored tasks");
}

#[tokio::test]
async fn a_callback_that_a_crash_cut_short_is_sent_again() {
    let (mut host, hook) = (Host::with_config(LOOPBACK_CALLBACKS).await, hanging().await);
    let id = host
        .publish(json!({"callback_url": hook.url, "timeout_ms": 1}))
        .await;
    received(&hook, 0).await;
    host.restart().await;
    assert_eq!(received(&hook, 1).await, host.reaches(&id, "failed").await);
}

#[tokio::test]
async fn an_idempotency_key_names_one_task_for_one_caller() {
    let (mut host, agent) = (Host::start().await, working().await);
    host.enrol("a", &agent.url, json!({})).await;
    let racing = (0..16).map(|_| host.publish_once("order-1", json!({})));
    let answers = futures_util::future::join_all(racing).await.into_iter();
    let ids: Vec<Value> = answers
        .map(|answer| answer.unwrap().ok()["task_id"].take())
        .collect();
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    host.reaches(ids[0].as_str().unwrap(), "succeeded").await;
    host.restart().await;
    assert_eq!(
        host.publish_once("order-1", json!({})).await.unwrap().ok()["task_id"],
        ids[0]
    );
    host.publish_once("order-1", json!({"payload": 2}))
        .await
        .unwrap()
        .refused(409, "conflict", "another body");
    assert_eq!(agent.seen().len(), 1);
    let other = host.key(json!({"name": "other", "role": "agent"})).await;
    assert_ne!(
        other.publish_once("order-1", json!({})).await.unwrap().ok()["task_id"],
        ids[0]
    );
}

#[tokio::test]
async fn the_queue_is_bounded_and_one_key_cannot_fill_it() {
    let host = Host::with_config("queue.max_tasks = 2").await;
    let (second, third) = (
        host.agent_key("second", "dev").await,
        host.agent_key("third", "dev").await,
    );
    let id = host.publish(json!({})).await;
    host.post("tasks", task(json!({})))
        .await
        .refused(503, "overloaded", "half");
    second.publish(json!({})).await;
    let refusal = third.post("tasks", task(json!({}))).await;
    assert!(refusal.headers.contains_key("retry-after"));
    refusal.refused(503, "overloaded", "full");
    host.post(&format!("tasks/{id}/cancel"), json!({}))
        .await
        .ok();
    until("there is room", async || {
        third.post("tasks", task(json!({}))).await.status == 202
    })
    .await;
}

#[tokio::test]
async fn one_provider_runs_no_more_than_max_running_at_once() {
    let (host, agent) = (
        Host::with_config("queue.max_running = 1").await,
        hanging().await,
    );
    host.enrol("a", &agent.url, json!({})).await;
    let first = host.publish(json!({})).await;
    received(&agent, 0).await;
    let (next, hasty) = (
        host.publish(json!({})).await,
        host.publish(json!({"timeout_ms": 300})).await,
    );
    assert_eq!(
        host.reaches(&hasty, "failed").await["error"]["code"],
        "timeout"
    );
    assert_eq!(agent.seen().len(), 1);
    host.post(&format!("tasks/{first}/cancel"), json!({}))
        .await
        .ok();
    assert_eq!(received(&agent, 1).await["task_id"], next);
}

#[tokio::test]
async fn only_ended_tasks_are_forgotten_after_the_retention_time() {
    let mut host = Host::with_config("queue.retention_ms = 100").await;
    let (waiting, ended) = (
        host.publish(json!({})).await,
        host.publish(json!({"timeout_ms": 1})).await,
    );
    until("it is forgotten", async || {
        host.get(&format!("tasks/{ended}")).await.status == 404
    })
    .await;
    host.restart().await;
    host.reaches(&waiting, "pending").await;
}
