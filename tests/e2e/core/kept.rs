//! Whatever the host accepts and keeps, it can read again.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, Host, manifest};

fn nested(levels: usize) -> String {
    "[".repeat(levels) + &"]".repeat(levels)
}

/// A task, three kinds of node and a skill, each holding the JSON text `value`.
async fn send_everywhere(host: &Host, value: &str) -> [Answer; 5] {
    let fill = |body: String| body.replace(r#""HERE""#, value);
    let post = async |path, body: Value| {
        let request = host.request(Method::POST, path);
        Answer::to(request.body(fill(body.to_string())))
            .await
            .unwrap()
    };
    let constraints = json!({"x-a": "HERE"});
    let offer = json!([{"task_type": "a.offered", "constraints": constraints}]);
    let skill = manifest("a", json!({"runtime_constraints": constraints}));
    [
        post(
            "tasks",
            json!({"task_type": "a.wanted", "payload": 1, "constraints": constraints}),
        )
        .await,
        post(
            "agents",
            json!({"node_id": "one", "capabilities": ["a.offered"], "metadata": {"a": "HERE"}}),
        )
        .await,
        post("agents", json!({"node_id": "two", "capabilities": offer})).await,
        post(
            "leases",
            json!({"node_id": "three", "capabilities": offer, "wait_ms": 0}),
        )
        .await,
        host.register(fill(skill), None).await,
    ]
}

#[tokio::test]
async fn json_that_could_not_be_read_back_is_refused_and_the_host_starts_again() {
    let mut host = Host::start().await;
    let reserved = r#"{"z": 1, "$serde_json::private::RawValue": 1}"#;
    let [task, node, .., skill] = send_everywhere(&host, reserved).await;
    for answer in [task, node, skill] {
        assert!(answer.text.contains("is reserved"), "{}", answer.text);
    }
    for value in [64, 100, 123, 124, 125]
        .map(nested)
        .iter()
        .chain([&reserved.into()])
    {
        for answer in send_everywhere(&host, value).await {
            assert!((400..500).contains(&answer.status), "{}", answer.text);
        }
    }
    for answer in send_everywhere(&host, &nested(60)).await {
        answer.ok();
    }
    host.restart().await;
    for (list, count) in [("tasks", 1), ("agents", 3), ("skills", 1)] {
        let listed = host.get(list).await.ok();
        assert_eq!(listed[list].as_array().unwrap().len(), count, "{list}");
    }
}

#[tokio::test]
async fn a_tasks_settings_are_bounded_and_count_against_the_queue() {
    let host = Host::with_config("queue.max_payload_mb = 1").await;
    let publish = async |bytes| {
        let constraints = json!({"x-a": "x".repeat(bytes)});
        host.post(
            "tasks",
            json!({"task_type": "a.b", "payload": 1, "constraints": constraints}),
        )
        .await
    };
    publish(17_000)
        .await
        .refused(413, "too_large", "constraints");
    // One key may hold half of the queue.
    for _ in 0..33 {
        publish(16_000).await.ok();
    }
    publish(16_000)
        .await
        .refused(503, "overloaded", "max_payload_mb");
}
