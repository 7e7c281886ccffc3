//! A task that cannot run yet keeps its place, and costs nothing until it is first.

use serde_json::{Value, json};

use super::stage::*;
use crate::harness::{Host, Setup, patient, until};

async fn publish_probe(host: &Host, priority: &str) -> String {
    host.publish(json!({"task_type": "probe", "payload": {"op": "count"}, "priority": priority}))
        .await
}

async fn attempts(host: &Host, outcome: &str) -> u64 {
    let (page, label) = (
        host.get("/metrics").await.text,
        format!("outcome=\"{outcome}\"}} "),
    );
    let lines = page
        .lines()
        .filter(|line| line.starts_with("skillhost_attempts_total"));
    lines
        .filter_map(|line| line.split_once(&label)?.1.parse::<u64>().ok())
        .sum()
}

/// Returns once the tasks that were published before it have had time to try.
async fn see_a_later_task_through(host: &Host) {
    let later = host
        .publish(json!({"task_type": "nobody.does", "timeout_ms": 1000}))
        .await;
    host.reaches(&later, "failed").await;
}

/// As text that sorts in the order of time.
async fn finished_at(host: &Host, id: &str) -> String {
    let task = host.reaches(id, "succeeded").await;
    task["finished_at"].as_str().unwrap().replace('Z', "")
}

#[tokio::test]
async fn tasks_wait_in_order_for_a_skills_rate() {
    let config = "queue.aging_ms = 600_000\nskills.probe.rate_per_second = 1";
    let host = Host::with_probe(config, json!({})).await;
    let mut low = Vec::new();
    for _ in 0..100 {
        low.push(publish_probe(&host, "low").await);
    }
    let high = publish_probe(&host, "high").await;
    finished_at(&host, &high).await;
    assert_eq!(attempts(&host, "rate_limited").await, 0);
    let last = host.get(&format!("tasks/{}", low[99])).await.ok();
    assert_eq!(last["status"], "pending");
}

#[tokio::test]
async fn tasks_wait_in_order_for_a_skills_concurrency_limit() {
    let config = patient("queue.aging_ms = 600_000\nskills.probe.max_concurrent = 1");
    let host = Host::with_probe(config, json!({})).await;
    let sleeper = host.start_sleeper();
    host.until_running(1).await;
    let mut ids = Vec::new();
    for _ in 0..20 {
        ids.push(publish_probe(&host, "low").await);
    }
    let high = publish_probe(&host, "high").await;
    see_a_later_task_through(&host).await;
    sleeper.abort();
    assert!(finished_at(&host, &high).await < finished_at(&host, &ids[19]).await);
    assert_eq!(attempts(&host, "rate_limited").await, 0);
}

#[tokio::test]
async fn only_the_first_in_line_try_a_pool_that_is_full() {
    let config = "queue.max_running = 1\npool = { max_calls = 1, max_waiting = 0 }";
    let host = Host::with_probe(patient(config), json!({})).await;
    let sleeper = host.start_sleeper();
    host.until_running(1).await;
    let mut ids = Vec::new();
    for _ in 0..50 {
        ids.push(publish_probe(&host, "normal").await);
    }
    see_a_later_task_through(&host).await;
    let (before, since) = (
        attempts(&host, "overloaded").await,
        std::time::Instant::now(),
    );
    see_a_later_task_through(&host).await;
    // A slower machine only makes fewer.
    let refused = attempts(&host, "overloaded").await - before;
    assert!(refused <= 5 * (since.elapsed().as_secs() + 1), "{refused}");
    sleeper.abort();
    for id in ids {
        host.reaches(&id, "succeeded").await;
    }
}

#[tokio::test]
async fn tasks_that_an_older_worker_cannot_take_share_a_line_and_hold_up_no_others() {
    const TASKS: usize = 100;
    let host = Host::with(Setup {
        env: vec![("RUST_LOG".into(), "info,skillhost_router=trace".into())],
        ..Setup::default()
    })
    .await;
    let worker = |version: &str| -> Value {
        json!({"node_id": format!("v{version}"), "capabilities": serving(version)["capabilities"]})
    };
    for (version, inputs) in [("1.0", &["a"][..]), ("1.1", &["a", "b"])] {
        host.register(contract(version, inputs, json!({})), None)
            .await
            .ok();
        let mut node = worker(version);
        node["ttl"] = 3600.into();
        host.post("agents", node).await.ok();
    }
    let mut ids = Vec::new();
    for _ in 0..TASKS {
        ids.push(host.publish(json!({"payload": {"b": 1}})).await);
    }
    let plain = host.publish(json!({"payload": {"a": 1}})).await;
    assert_eq!(
        host.poll(worker("1.0")).await.ok()["task"]["task_id"],
        plain
    );

    let looks = || {
        let log = host.log();
        let looks = log
            .lines()
            .filter(|line| line.contains("found no provider free"));
        looks.filter(|line| line.contains(&ids[TASKS - 1])).count()
    };
    until("the last has looked", async || looks() > 0).await;
    for _ in 0..TASKS / 2 {
        let lease = host.poll(worker("1.1")).await.ok();
        let result = json!({"result": {"total": 1}});
        host.on_lease(&lease, "complete", result).await.ok();
    }
    assert!(looks() < 5, "{}", looks());
}
