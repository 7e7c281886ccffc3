//! A task that is not idempotent is attempted again only after an attempt that had no effect.

use std::time::{Duration, Instant};

use axum::response::Redirect;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::stage::*;
use crate::harness::{Host, Upstream, eventually, patient, until};

/// Lets all three versions of the probe be tried, so that only the retry policy stops them.
const OLDER_VERSIONS: &str = "tasks.probe.fall_back_to_older_versions = true";

async fn start_host_with_three_versions(config: &str, fields: Value) -> Host {
    let host = Host::with_config(config).await;
    for version in ["1.0", "1.1", "1.2"] {
        let mut fields = fields.clone();
        fields["version"] = version.into();
        host.add_probe("probe", fields).await;
    }
    host
}

async fn start_host_with_three_agents(config: &str, agent: &Upstream) -> Host {
    let host = Host::with_config(config).await;
    for node_id in ["a", "b", "c"] {
        host.enrol(node_id, &agent.url, json!({})).await;
    }
    host
}

#[tokio::test]
async fn guest_that_fails_after_a_post_is_not_run_again() {
    for config in ["", OLDER_VERSIONS] {
        let server = Upstream::start(async |_| build_truncated_response()).await;
        let config = format!("{config}\nskills.probe.allowed_hosts = ['{}']", server.url);
        let host =
            start_host_with_three_versions(&config, build_network_request(&server.url, json!({})))
                .await;
        let answer = host.probe(build_post_op(&server.url)).await;
        assert_eq!(server.seen().len(), 1);
        let problem = answer.refused(502, "skill_failed", "not idempotent");
        assert_eq!(problem["side_effects_possible"], true);
    }
}

#[tokio::test]
async fn guest_that_fails_after_a_nested_call_runs_again_only_if_that_had_no_effect() {
    for config in ["", OLDER_VERSIONS] {
        let agent = Upstream::start(async |_| build_truncated_response()).await;
        let config = format!("{config}\nskills.probe.calls = ['{WORK}']");
        let host = start_host_with_three_versions(&config, json!({"calls": [WORK]})).await;
        let call = json!({"op": "call", "task_type": WORK, "payload": {}});
        host.enrol("a", &agent.url, json!({})).await;
        host.probe(call.clone())
            .await
            .refused(502, "skill_failed", "outcome_unknown");
        assert_eq!(agent.seen().len(), 1);

        host.enrol("a", &dead_end(), json!({})).await;
        let problem = host
            .probe(call)
            .await
            .refused(502, "skill_failed", "could not connect");
        let expected_count = if config.starts_with(OLDER_VERSIONS) {
            3
        } else {
            1
        };
        assert_eq!(route_of(&problem).len(), expected_count);
        assert!(problem["side_effects_possible"].is_null(), "{problem}");
    }
}

#[tokio::test]
async fn agent_response_decides_whether_the_next_agent_gets_the_task() {
    for (status, body, expected_code, expected_deliveries) in [
        (500, "", "skill_failed", 1),
        (501, "", "skill_failed", 1),
        (502, "", "outcome_unknown", 1),
        (504, "", "outcome_unknown", 1),
        (303, "", "skill_failed", 1),
        (202, r#"{"status": "queued"}"#, "outcome_unknown", 1),
        (200, "<html>", "invalid_output", 1),
        (
            400,
            r#"{"code": "invalid_input", "message": "ab\ud83d"}"#,
            "invalid_input",
            1,
        ),
        (
            422,
            r#"{"code": "invalid_input", "detail": [{"loc": 1}]}"#,
            "invalid_input",
            1,
        ),
        (500, r#"{"retryable": true}"#, "skill_failed", 3),
        (404, "", "skill_failed", 3),
        (429, "", "skill_failed", 3),
        (503, "", "skill_failed", 3),
    ] {
        let agent = start_agent_with_status(status, body).await;
        let problem = start_host_with_three_agents("", &agent)
            .await
            .call(json!({}))
            .await
            .json;
        let actual = (problem["code"].as_str(), agent.seen().len());
        assert_eq!(
            actual,
            (Some(expected_code), expected_deliveries),
            "{status} {body}: {problem}"
        );
    }
}

#[tokio::test]
async fn failure_after_an_agents_redirect_reaches_no_other_agent() {
    let receipts = start_agent_with_status(405, "").await;
    for location in [receipts.url.clone(), dead_end()] {
        let agent =
            Upstream::start(move |_| std::future::ready(Redirect::temporary(&location))).await;
        let problem = start_host_with_three_agents("", &agent)
            .await
            .call(json!({}))
            .await
            .json;
        assert_eq!(
            (&problem["side_effects_possible"], agent.seen().len()),
            (&json!(true), 1),
            "{problem}"
        );
    }
}

#[tokio::test]
async fn agent_response_204_is_the_result_null() {
    let agent = start_agent_with_status(204, "").await;
    let host = start_host_with_three_agents("", &agent).await;
    assert_eq!(host.call(json!({})).await.result(), Value::Null);
}

#[tokio::test]
async fn lone_surrogate_in_an_agents_result_is_replaced() {
    let agent = start_agent_with_status(200, r#""ab\ud83d""#).await;
    let host = start_host_with_three_agents("", &agent).await;
    assert_eq!(host.call(json!({})).await.result(), "ab\u{fffd}");
}

#[tokio::test]
async fn worker_failure_that_is_not_retryable_reaches_no_other_worker() {
    let host = Host::start().await;
    host.poll(json!({"node_id": "second", "wait_ms": 0}))
        .await
        .ok();
    let id = host.publish(json!({})).await;
    let lease = host.poll(json!({})).await.ok();
    host.on_lease(&lease, "fail", json!({"code": "skill_failed"}))
        .await
        .ok();
    let second_poll = host
        .poll(json!({"node_id": "second", "wait_ms": 500}))
        .await;
    assert_eq!(second_poll.status, 204);
    assert_eq!(
        host.reaches(&id, "failed").await["error"]["side_effects_possible"],
        true
    );
}

#[tokio::test]
async fn possible_side_effect_gets_no_degraded_response() {
    let config = "tasks.'work.do'.degraded_response = { total = 'not charged' }";
    for (status, expected_code) in [(200, "invalid_output"), (500, "skill_failed")] {
        let agent = start_agent_with_status(status, r#"{"total": "many"}"#).await;
        let host = start_host_with_three_agents(config, &agent).await;
        host.register(contract("1.0", &[], json!({})), None)
            .await
            .ok();
        let problem = host.call(json!({})).await.refused(502, expected_code, "");
        let task = host.reaches(&host.publish(json!({})).await, "failed").await;
        assert_eq!(task["error"]["code"], expected_code);
        assert!(problem["degraded_response"].is_null() && task["degraded_response"].is_null());
        host.call(json!({"idempotent": true}))
            .await
            .refused(502, "degraded", "");
    }
}

#[tokio::test]
async fn operator_and_capability_can_declare_a_type_idempotent() {
    let agent = failing().await;
    let host = start_host_with_three_agents("tasks.'work.do'.idempotent = true", &agent).await;
    assert_eq!(route_of(&host.call(json!({})).await.json).len(), 3);

    let host = Host::start().await;
    let capabilities =
        json!({"capabilities": [{"task_type": WORK, "idempotent": true}, "work.once"]});
    for node_id in ["a", "b"] {
        host.enrol(node_id, &agent.url, capabilities.clone()).await;
    }
    assert_eq!(route_of(&host.call(json!({})).await.json).len(), 2);
    assert_eq!(
        route_of(&host.invoke("work.once", json!({})).await.json).len(),
        1
    );
}

#[tokio::test]
async fn idempotent_attempt_that_a_crash_interrupted_is_listed() {
    let server = hanging().await;
    let config = patient(&format!("skills.probe.allowed_hosts = ['{}']", server.url));
    let fields = build_network_request(&server.url, json!({"idempotent": true}));
    let mut host = Host::with_probe(config, fields).await;
    let id = host
        .publish(json!({"task_type": "probe", "payload": build_post_op(&server.url)}))
        .await;
    received(&server, 0).await;
    host.restart().await;
    received(&server, 1).await;
    let task = host.get(&format!("tasks/{id}/timeline")).await.ok();
    assert_eq!(
        task["task"]["attempts"][0]["error"]["code"], "outcome_unknown",
        "{task}"
    );
}

/// Otherwise a host that crashes repeatedly would fail every task that it starts.
#[tokio::test]
async fn crash_during_the_crash_backoff_does_not_skip_the_backoff() {
    const MIN_BACKOFF: Duration = Duration::from_millis(800);
    let (mut host, agent) = (Host::start().await, hanging().await);
    host.enrol("agent", &agent.url, json!({"idempotent": true}))
        .await;
    let id = host.publish(json!({})).await;
    for index in 0..3 {
        received(&agent, index).await;
        host.restart().await;
    }
    until("the third crash is recorded", async || {
        let task = host.get(&format!("tasks/{id}")).await.ok();
        task["attempts"].as_array().map(Vec::len) == Some(3)
    })
    .await;
    host.signal(Signal::KILL);
    let (start, request_count) = (Instant::now(), agent.seen().len());
    host.restart().await;
    received(&agent, request_count).await;
    assert!(start.elapsed() >= MIN_BACKOFF, "{:?}", start.elapsed());
}

#[tokio::test]
async fn task_that_is_running_at_five_crashes_fails() {
    let mut host = Host::with_probe(patient(""), json!({})).await;
    let id = host
        .publish(json!({"task_type": "probe", "payload": {"op": "sleep", "ms": 600_000}}))
        .await;
    // The first attempt of a component without grants is not on disk, so it is not counted.
    for _ in 0..6 {
        until("the task runs", async || {
            host.metric("skillhost_calls_running").await == 1.0
        })
        .await;
        host.restart().await;
    }
    let task = eventually("the task ends", async || {
        Some(host.get(&format!("tasks/{id}")).await.ok()).filter(|task| task["status"] == "failed")
    })
    .await;
    assert!(
        task["error"]["message"]
            .as_str()
            .unwrap()
            .contains("stopped 5 times"),
        "{task}"
    );
}
