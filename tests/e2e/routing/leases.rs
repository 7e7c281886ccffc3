//! Workers poll for tasks, and hold a lease on each.

use rustix::process::Signal;
use serde_json::json;

use super::stage::*;
use crate::harness::{Host, until};

#[tokio::test]
async fn a_worker_completes_a_stored_task_once() {
    let host = Host::start().await;
    assert_eq!(host.poll(json!({"wait_ms": 0})).await.status, 204);
    let id = host.publish(json!({"payload": {"n": 1}})).await;
    let lease = host.poll(json!({})).await.ok();
    assert_eq!(
        (&lease["task"]["task_id"], &lease["task"]["payload"]),
        (&json!(id), &json!({"n": 1}))
    );
    assert_eq!(
        host.poll(json!({"node_id": "rival", "wait_ms": 100}))
            .await
            .status,
        204
    );
    host.on_lease(&lease, "complete", json!({"result": 1}))
        .await
        .ok();
    host.on_lease(&lease, "complete", json!({"result": 2}))
        .await
        .refused(409, "conflict", "lost");
    assert_eq!(host.get(&format!("tasks/{id}")).await.result(), 1);
}

#[tokio::test]
async fn a_worker_serves_a_direct_call() {
    let host = Host::start().await;
    host.poll(json!({"wait_ms": 0})).await.ok();
    let work = async {
        let lease = host.poll(json!({})).await.ok();
        host.on_lease(&lease, "complete", json!({"result": null}))
            .await
            .ok();
    };
    assert_eq!(tokio::join!(host.answerer(json!({})), work).0, "worker");
}

#[tokio::test]
async fn an_extended_lease_outlasts_its_first_length() {
    let host = Host::start().await;
    let id = host.publish(json!({})).await;
    let lease = host.poll(json!({"lease_ms": 3000})).await.ok();
    let taken = std::time::Instant::now();
    until("its first length has passed", async || {
        host.on_lease(&lease, "extend", json!({})).await.ok();
        taken.elapsed().as_secs() >= 4
    })
    .await;
    host.on_lease(&lease, "complete", json!({"result": 1}))
        .await
        .ok();
    assert_eq!(route_of(&host.reaches(&id, "succeeded").await), ["worker"]);
}

#[tokio::test]
async fn late_result_from_an_expired_lease_is_refused() {
    let host = Host::start().await;
    let id = host.publish(json!({"idempotent": true})).await;
    let stale = host.poll(json!({"lease_ms": 50})).await.ok();
    let fresh = host.poll(json!({"node_id": "second"})).await.ok();
    assert_eq!(
        (&fresh["task"]["task_id"], &fresh["task"]["fallback"]),
        (&json!(id), &json!(true))
    );
    for (action, body) in [
        ("extend", json!({})),
        ("complete", json!({"result": "stale"})),
        ("fail", json!({"code": "x"})),
    ] {
        host.on_lease(&stale, action, body)
            .await
            .refused(409, "conflict", "lost");
    }
    host.on_lease(&fresh, "complete", json!({"result": "fresh"}))
        .await
        .ok();
    assert_eq!(host.reaches(&id, "succeeded").await["result"], "fresh");
}

#[tokio::test]
async fn a_lost_lease_on_a_task_that_is_not_idempotent_is_not_given_out_again() {
    let host = Host::start().await;
    let id = host.publish(json!({})).await;
    host.poll(json!({"lease_ms": 50})).await.ok();
    assert_eq!(
        host.reaches(&id, "failed").await["error"]["code"],
        "outcome_unknown"
    );
    assert_eq!(host.poll(json!({"wait_ms": 100})).await.status, 204);
}

#[tokio::test]
async fn a_retryable_failed_lease_goes_to_the_next_worker_unless_it_blames_the_caller() {
    let host = Host::start().await;
    for node in ["second", "third"] {
        host.poll(json!({"node_id": node, "wait_ms": 0})).await.ok();
    }
    let id = host.publish(json!({})).await;
    for (node, code) in [("worker", "out_of_paper"), ("second", "invalid_input")] {
        let lease = host.poll(json!({"node_id": node})).await.ok();
        host.on_lease(
            &lease,
            "fail",
            json!({"code": code, "message": "no", "retryable": true}),
        )
        .await
        .ok();
    }
    let task = host.reaches(&id, "failed").await;
    assert_eq!(route_of(&task), ["worker", "second"]);
    assert_eq!(task["error"]["code"], "invalid_input");
}

#[tokio::test]
async fn a_workers_result_is_held_to_the_contract() {
    let host = Host::start().await;
    host.register(contract("1.0", &[], json!({})), None)
        .await
        .ok();
    let id = host.publish(json!({})).await;
    let lease = host.poll(json!({})).await.ok();
    host.on_lease(&lease, "complete", json!({"result": {}}))
        .await
        .refused(502, "invalid_output", "total");
    assert_eq!(
        host.reaches(&id, "failed").await["error"]["code"],
        "invalid_output"
    );
}

#[tokio::test]
async fn polls_that_start_together_each_add_their_type_to_the_node() {
    let host = Host::start().await;
    let polls = (0..16)
        .map(|nth| host.poll(json!({"capabilities": [format!("work.n{nth}")], "wait_ms": 0})));
    futures_util::future::join_all(polls).await;
    assert_eq!(
        host.node("worker").await["capabilities"]
            .as_array()
            .unwrap()
            .len(),
        16
    );
}

#[tokio::test]
async fn a_shutdown_waits_for_a_lease_to_be_answered() {
    let mut host = Host::start().await;
    let id = host.publish(json!({})).await;
    let lease = host.poll(json!({})).await.ok();
    host.signal(Signal::TERM);
    until("it drains", async || host.log().contains("draining")).await;
    host.on_lease(&lease, "complete", json!({"result": 1}))
        .await
        .ok();
    assert!(host.exit().await.success());
    host.restart().await;
    assert_eq!(host.get(&format!("tasks/{id}")).await.result(), 1);
}

#[tokio::test]
async fn a_wait_that_begins_during_a_shutdown_is_told_to_back_off() {
    let host = Host::start().await;
    let (running, ended) = (
        host.publish(json!({})).await,
        host.publish(json!({"task_type": "work.other"})).await,
    );
    host.post(&format!("tasks/{ended}/cancel"), json!({}))
        .await
        .ok();
    host.poll(json!({})).await.ok();
    host.reaches(&running, "running").await;
    host.signal(Signal::TERM);
    until("it drains", async || host.get("/ready").await.status == 503).await;

    let wait = async |id, ms: u32| host.get(&format!("tasks/{id}?wait_ms={ms}")).await;
    for answer in [host.poll(json!({})).await, wait(&running, 60_000).await] {
        assert!(answer.headers.contains_key("retry-after"), "{answer:?}");
        answer.refused(503, "overloaded", "shutting down");
    }
    assert_eq!(host.poll(json!({"wait_ms": 0})).await.status, 204);
    assert_eq!(wait(&running, 0).await.ok()["status"], "running");
    assert_eq!(wait(&ended, 60_000).await.ok()["status"], "cancelled");
    let accepted = host.post("tasks?wait_ms=60000", task(json!({}))).await;
    assert!(accepted.status == 202 && accepted.json["task_id"].is_string());
}
