//! A stored task waits for providers that are only unavailable.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;
use tokio::net::TcpSocket;

use super::stage::*;
use crate::harness::{Host, Upstream, guest, until};

/// Starts an agent whose first `failure_count` responses have `status` and `Retry-After: 1`.
async fn start_recovering_agent(status: StatusCode, failure_count: usize) -> Upstream {
    let request_count = Arc::new(AtomicUsize::new(0));
    Upstream::start(move |_| {
        std::future::ready(
            match request_count.fetch_add(1, Ordering::SeqCst) < failure_count {
                true => (status, [("retry-after", "1")]).into_response(),
                false => r#"{"total": 1}"#.into_response(),
            },
        )
    })
    .await
}

#[tokio::test]
async fn stored_tasks_outlast_an_outage_of_their_only_agent() {
    let host = Host::start().await;
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    host.enrol(
        "a",
        &format!("http://{}", socket.local_addr().unwrap()),
        json!({}),
    )
    .await;
    let publish = |index: usize| host.publish(json!({"idempotent": index.is_multiple_of(2)}));
    let ids = futures_util::future::join_all((0..100).map(publish)).await;
    for id in &ids {
        until("the task has found the agent down", async || {
            !route_of(&host.get(&format!("tasks/{id}")).await.ok()).is_empty()
        })
        .await;
    }
    let agent = axum::Router::new().fallback(async || "1");
    let server = tokio::spawn(axum::serve(socket.listen(1024).unwrap(), agent).into_future());
    for id in &ids {
        host.reaches(id, "succeeded").await;
    }
    server.abort();
}

#[tokio::test]
async fn stored_task_is_retried_after_the_delay_in_retry_after() {
    let (host, agent) = (
        Host::start().await,
        start_recovering_agent(StatusCode::TOO_MANY_REQUESTS, 1).await,
    );
    host.enrol("a", &agent.url, json!({})).await;
    let started = Instant::now();
    let task = host
        .reaches(&host.publish(json!({})).await, "succeeded")
        .await;
    assert_eq!(route_of(&task), ["a", "a"]);
    assert!(started.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn idempotent_stored_task_is_retried_on_the_same_agent_within_max_retries() {
    for (failure_count, expected_status) in [(2, "succeeded"), (3, "failed")] {
        let agent = start_recovering_agent(StatusCode::INTERNAL_SERVER_ERROR, failure_count).await;
        let host = Host::start().await;
        host.enrol("a", &agent.url, json!({"idempotent": true}))
            .await;
        host.reaches(&host.publish(json!({})).await, expected_status)
            .await;
        assert_eq!(agent.seen().len(), 3);
    }
}

#[tokio::test]
async fn stored_task_in_backoff_uses_a_provider_that_registers_meanwhile() {
    let (host, spare) = (Host::start().await, working().await);
    let busy =
        Upstream::start(async |_| (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "3000")]))
            .await;
    host.enrol("busy", &busy.url, json!({})).await;
    let id = host.publish(json!({})).await;
    until("the first attempt is over", async || {
        !route_of(&host.get(&format!("tasks/{id}")).await.ok()).is_empty()
    })
    .await;
    host.enrol("spare", &spare.url, json!({})).await;
    assert_eq!(
        route_of(&host.reaches(&id, "succeeded").await),
        ["busy", "spare"]
    );
}

#[tokio::test]
async fn stored_task_whose_component_failed_waits_for_an_unhealthy_agent() {
    let (host, agent) = (Host::start().await, working().await);
    let limits = json!({"runtime_constraints": {"max_memory_mb": 8}});
    host.register(contract("1.0", &[], limits), Some(&guest("memory_eater")))
        .await
        .ok();
    host.enrol("a", &agent.url, json!({})).await;
    host.beat("a", json!({"status": "unhealthy"})).await.ok();
    let id = host.publish(json!({})).await;
    until("the component has failed", async || {
        !route_of(&host.get(&format!("tasks/{id}")).await.ok()).is_empty()
    })
    .await;
    host.beat("a", json!({"status": "healthy"})).await.ok();
    assert_eq!(
        route_of(&host.reaches(&id, "succeeded").await),
        ["local", "a"]
    );
}

#[tokio::test]
async fn stored_task_fails_with_the_last_cause_at_its_deadline() {
    let host = Host::start().await;
    host.enrol("a", &dead_end(), json!({})).await;
    let task = host
        .reaches(&host.publish(json!({"timeout_ms": 2000})).await, "failed")
        .await;
    assert!(
        task["error"]["message"]
            .as_str()
            .unwrap()
            .contains("could not connect"),
        "{task}"
    );
    assert!(task["error"]["side_effects_possible"].is_null(), "{task}");
}

#[tokio::test]
async fn rejected_task_does_not_wait_behind_a_task_in_backoff() {
    let host = Host::start().await;
    let agent = Upstream::start(async |seen| match seen.json["payload"] == "later" {
        true => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "3000")]),
        false => (StatusCode::NOT_FOUND, [("retry-after", "0")]),
    })
    .await;
    host.enrol("a", &agent.url, json!({})).await;
    let waiting = host.publish(json!({"payload": "later"})).await;
    until("the first attempt is over", async || {
        !route_of(&host.get(&format!("tasks/{waiting}")).await.ok()).is_empty()
    })
    .await;
    host.reaches(&host.publish(json!({})).await, "failed").await;
}
