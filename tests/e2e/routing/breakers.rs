//! A provider that keeps failing is cooled down, then removed, then let back.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use super::stage::*;
use crate::harness::{Api, Host, Seen, Upstream, guest, manifest, until};

/// Demotion would take a provider out of use before its breaker did.
const BREAKERS_ALONE: &str = "routing.demote_below_success_rate = 0\nbreakers.window_ms = 600000\n";

async fn fail_times(host: &Host, times: usize) {
    for _ in 0..times {
        host.call(json!({})).await.refused(502, "skill_failed", "");
    }
}

#[tokio::test]
async fn two_failed_connections_cool_a_provider_for_every_caller() {
    let host = Host::with_config(format!("{BREAKERS_ALONE}breakers.cool_ms = 600000")).await;
    let (agent, other) = (
        working().await,
        host.key(json!({"name": "other", "role": "agent"})).await,
    );
    host.enrol("down", &dead_end(), json!({})).await;
    for standing in ["closed", "cooling"] {
        fail_times(&host, 1).await;
        assert_eq!(other.node("down").await["breaker"], standing);
    }
    host.enrol("up", &agent.url, json!({})).await;
    assert!(
        other
            .why_not("down", json!({}))
            .await
            .contains("cooling down")
    );
    for _ in 0..4 {
        assert_eq!(route_of(&other.call(json!({})).await.ok()), ["up"]);
    }
}

#[tokio::test]
async fn one_callers_bad_payloads_do_not_take_a_provider_from_the_others() {
    let host = Host::with_config("breakers.window_ms = 600000").await;
    let agent = Upstream::start(
        async |seen: Seen| match seen.json["payload"]["n"].is_null() {
            true => (StatusCode::INTERNAL_SERVER_ERROR, ""),
            false => (StatusCode::OK, "{}"),
        },
    )
    .await;
    host.enrol("a", &agent.url, json!({})).await;
    fail_times(&host, 6).await;
    assert_eq!(host.node("a").await["breaker"], "removed");
    let careful = host.key(json!({"name": "careful", "role": "agent"})).await;
    assert_eq!(careful.node("a").await["breaker"], "closed");
    careful.call(json!({"payload": {"n": 1}})).await.ok();
}

#[tokio::test]
async fn a_sixth_failure_sends_one_alert_and_the_last_provider_is_still_tried() {
    let (hook, agent) = (working().await, failing().await);
    let host = Host::with_config(format!("{BREAKERS_ALONE}alerts.webhook = '{}'", hook.url)).await;
    host.enrol("broken", &agent.url, json!({})).await;
    fail_times(&host, 5).await;
    assert!(!host.log().contains("keeps failing"));
    fail_times(&host, 4).await;
    assert_eq!(
        (
            agent.seen().len(),
            host.log().matches("keeps failing").count()
        ),
        (9, 1)
    );
    let alert = received(&hook, 0).await;
    assert!(
        alert["text"].as_str().unwrap().contains("The agent broken"),
        "{alert}"
    );
    host.enrol("up", &hook.url, json!({})).await;
    assert!(host.why_not("broken", json!({})).await.contains("removed"));
}

#[tokio::test]
async fn a_probe_lets_a_removed_provider_back() {
    let host = Host::with_config(format!("{BREAKERS_ALONE}breakers.remove_ms = 500")).await;
    let mended = Arc::new(AtomicBool::new(false));
    let works = mended.clone();
    let agent = Upstream::start(move |_| {
        let status = if works.load(Ordering::SeqCst) {
            StatusCode::OK
        } else {
            StatusCode::INTERNAL_SERVER_ERROR
        };
        std::future::ready((status, "{}"))
    })
    .await;
    host.enrol("mended", &agent.url, json!({})).await;
    fail_times(&host, 6).await;
    assert!(host.log().contains("keeps failing"));
    let spare = working().await;
    host.enrol("spare", &spare.url, json!({})).await;
    mended.store(true, Ordering::SeqCst);
    until("it is probed", async || {
        host.answerer(json!({})).await == "mended"
    })
    .await;
    assert_eq!(host.node("mended").await["breaker"], "closed");
}

/// Starts a host that prefers the agent at `url`, and a second key that calls it.
async fn start_host_with_local_fallback(url: &str) -> (Host, Api) {
    let host = Host::with_config("tasks.'work.do'.order = ['agents', 'local']").await;
    host.register(manifest(WORK, json!({})), Some(&guest("echo")))
        .await
        .ok();
    host.enrol("preferred", url, json!({})).await;
    let other = host.key(json!({"name": "other", "role": "agent"})).await;
    (host, other)
}

#[tokio::test]
async fn payloads_that_crash_an_agent_open_only_their_callers_breaker() {
    let agent = Upstream::start(async |seen: Seen| match seen.json["payload"] == "poison" {
        true => build_truncated_response(),
        false => "{}".into_response(),
    })
    .await;
    let (host, other) = start_host_with_local_fallback(&agent.url).await;
    until("the caller's own breaker opens", async || {
        host.call(json!({"payload": "poison"})).await.status == 200
    })
    .await;
    assert_eq!(other.node("preferred").await["breaker"], "closed");
    assert_eq!(other.answerer(json!({})).await, "preferred");
}

#[tokio::test]
async fn one_callers_timeout_does_not_demote_an_agent_for_other_callers() {
    let agent = Upstream::start(async |seen: Seen| match seen.json["payload"] == "slow" {
        true => std::future::pending().await,
        false => "{}",
    })
    .await;
    let (host, other) = start_host_with_local_fallback(&agent.url).await;
    host.call(json!({"payload": "slow", "timeout_ms": 300}))
        .await
        .refused(502, "outcome_unknown", "");
    host.enrol("second", &agent.url, json!({})).await;
    let mut providers = BTreeSet::new();
    for _ in 0..4 {
        providers.insert(other.answerer(json!({"strategy": "round_robin"})).await);
        assert_eq!(
            host.answerer(json!({"strategy": "round_robin"})).await,
            "second"
        );
        providers.insert(other.answerer(json!({"strategy": "round_robin"})).await);
    }
    assert!(providers.contains("preferred"), "{providers:?}");
}
