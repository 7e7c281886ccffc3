//! The order in which waiting tasks are served.

use serde_json::{Value, json};

use super::stage::*;
use crate::harness::{Host, until};

/// Publishes the tasks, and gives their places in the order that one worker gets them.
async fn served(host: &Host, tasks: &[Value]) -> Vec<usize> {
    let poll = json!({"node_id": "worker", "capabilities": [{"task_type": WORK, "version": "1.0"}, "work.other"]});
    host.post("agents", poll.clone()).await.ok();
    let mut ids = Vec::new();
    for task in tasks {
        ids.push(host.publish(task.clone()).await);
    }
    // A task joins its line just after it is acknowledged, so a later one is seen through first.
    let later = host.publish(json!({"timeout_ms": 200})).await;
    host.reaches(&later, "failed").await;
    let mut order = Vec::new();
    for _ in tasks {
        let lease = host.poll(poll.clone()).await.ok();
        order.push(
            ids.iter()
                .position(|id| lease["task"]["task_id"] == *id)
                .unwrap(),
        );
        host.on_lease(&lease, "complete", json!({"result": 1}))
            .await
            .ok();
    }
    order
}

#[tokio::test]
async fn higher_priorities_go_first_and_equals_in_turn() {
    let host = Host::with_config("queue.aging_ms = 600000").await;
    let tasks =
        ["low", "normal", "high", "normal", "high"].map(|priority| json!({"priority": priority}));
    assert_eq!(served(&host, &tasks).await, [2, 4, 1, 3, 0]);
}

#[tokio::test]
async fn priority_holds_across_a_workers_types_and_version_ranges() {
    let host = Host::with_config("queue.aging_ms = 600000").await;
    let tasks = [
        json!({"priority": "low"}),
        json!({"priority": "low", "task_type": "work.other"}),
        json!({"version": "^1"}),
        json!({"priority": "high", "task_type": "work.other"}),
        json!({"priority": "high"}),
        json!({"task_type": "work.other"}),
    ];
    assert_eq!(served(&host, &tasks).await, [3, 4, 2, 5, 0, 1]);
}

#[tokio::test]
async fn direct_calls_do_not_starve_stored_tasks() {
    let (host, agent) = (
        Host::with_config("queue.max_running = 1").await,
        hanging().await,
    );
    host.enrol("a", &agent.url, json!({})).await;
    let stored = async {
        received(&agent, 0).await;
        let id = host.publish(json!({})).await;
        assert_eq!(received(&agent, 1).await["task_id"], id);
    };
    tokio::select! {
        answer = host.call(json!({"timeout_ms": 600_000})) => panic!("{answer:?}"),
        () = stored => {}
    }
}

#[tokio::test]
async fn a_low_priority_task_is_not_starved_by_a_backlog_of_high_ones() {
    let host = Host::with_config("queue.aging_ms = 200").await;
    let low = host.publish(json!({"priority": "low"})).await;
    host.publish(json!({"priority": "high"})).await;
    until("the low one is served", async || {
        host.publish(json!({"priority": "high"})).await;
        host.poll(json!({})).await.ok()["task"]["task_id"] == low
    })
    .await;
}
