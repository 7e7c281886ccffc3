//! A caller never gets an answer from a version that it did not mean.

use serde_json::json;

use super::stage::*;
use crate::harness::{Host, until};

#[tokio::test]
async fn a_bare_capability_keeps_its_major_and_fallback_never_leaves_one() {
    let (host, agent) = (Host::start().await, working().await);
    for version in ["1.0", "2.0"] {
        host.register(contract(version, &[], json!({})), None)
            .await
            .ok();
    }
    host.enrol("bare", &agent.url, json!({})).await;
    host.enrol("two", &dead_end(), serving("2.0")).await;
    assert_eq!(host.answerer(json!({})).await, "bare");
    host.put("skills/work/default-major", json!({"major": 2}))
        .await
        .ok();
    host.enrol("bare", &agent.url, json!({})).await;
    assert_eq!(
        route_of(
            &host
                .call(json!({}))
                .await
                .refused(502, "skill_failed", "two")
        ),
        ["two"]
    );
    assert!(
        host.why_not("bare", json!({}))
            .await
            .contains("major version 2")
    );
    assert_eq!(host.answerer(json!({"version": "^1"})).await, "bare");
    host.call(json!({"version": "^3"}))
        .await
        .refused(503, "no_provider", "contract");
}

#[tokio::test]
async fn a_stored_task_keeps_the_major_that_it_was_accepted_under() {
    let (mut host, agent) = (Host::start().await, working().await);
    for version in ["1.0", "2.0"] {
        host.register(contract(version, &[], json!({})), None)
            .await
            .ok();
    }
    let id = host.publish(json!({})).await;
    host.put("skills/work/default-major", json!({"major": 2}))
        .await
        .ok();
    host.enrol("two", &agent.url, serving("2.0")).await;
    host.restart().await;
    host.enrol("one", &agent.url, serving("1.0")).await;
    assert_eq!(route_of(&host.reaches(&id, "succeeded").await), ["one"]);
}

#[tokio::test]
async fn a_task_stored_before_its_type_exists_keeps_the_major_that_it_first_ran_on() {
    for version in [json!(null), json!(">=1")] {
        let (mut host, stuck, agent) = (Host::start().await, hanging().await, working().await);
        let id = host
            .publish(json!({"version": version, "idempotent": true}))
            .await;
        host.enrol("stuck", &stuck.url, serving("1.0")).await;
        received(&stuck, 0).await;
        host.register(contract("2.0", &[], json!({})), None)
            .await
            .ok();
        host.enrol("two", &agent.url, serving("2.0")).await;
        host.enrol("one", &agent.url, serving("1.0")).await;
        host.delete("agents/stuck").await.ok();
        host.restart().await;
        assert_eq!(
            host.reaches(&id, "succeeded").await["route"]["route_to"],
            "one"
        );
    }
}

#[tokio::test]
async fn a_task_that_ran_on_an_agent_with_no_version_stays_on_the_first_major() {
    let (mut host, stuck, agent) = (Host::start().await, hanging().await, working().await);
    host.enrol("stuck", &stuck.url, json!({})).await;
    let id = host.publish(json!({"idempotent": true})).await;
    received(&stuck, 0).await;
    for (node, version) in [("one", "1.0"), ("two", "2.0")] {
        host.register(contract(version, &[], json!({})), None)
            .await
            .ok();
        host.enrol(node, &agent.url, serving(version)).await;
    }
    host.put("skills/work/default-major", json!({"major": 2}))
        .await
        .ok();
    host.delete("agents/stuck").await.ok();
    host.restart().await;
    assert_eq!(
        host.reaches(&id, "succeeded").await["route"]["route_to"],
        "one"
    );
}

#[tokio::test]
async fn an_older_version_stands_in_only_if_it_declares_every_field() {
    let (host, agent) = (Host::start().await, working().await);
    host.register(contract("1.0", &["n"], json!({})), None)
        .await
        .ok();
    host.register(contract("1.1", &["n", "discount"], json!({})), None)
        .await
        .ok();
    host.enrol("old", &agent.url, serving("1.0")).await;
    host.enrol("new", &dead_end(), serving("1.1")).await;
    assert_eq!(
        route_of(&host.call(json!({"payload": {"n": 1}})).await.ok()),
        ["new", "old"]
    );
    let answer = host.call(json!({"payload": {"n": 1, "discount": 2}})).await;
    assert_eq!(
        route_of(&answer.refused(502, "skill_failed", "new")),
        ["new"]
    );
}

#[tokio::test]
async fn without_a_contract_the_first_major_stays_the_default_across_a_restart() {
    let (mut host, agent) = (Host::start().await, working().await);
    host.enrol("z", &agent.url, serving("1.0")).await;
    host.enrol("a", &agent.url, serving("2.0")).await;
    host.enrol("z", &agent.url, serving("1.0")).await;
    host.restart().await;
    assert_eq!(host.answerer(json!({})).await, "z");
    host.enrol("bare", &dead_end(), json!({})).await;
    assert_eq!(host.answerer(json!({})).await, "z");
}

#[tokio::test]
async fn the_newest_version_comes_first_in_a_large_pool_too() {
    let (host, agent) = (Host::start().await, working().await);
    for nth in 0..40 {
        host.enrol(
            &format!("n{nth}"),
            &agent.url,
            serving(if nth == 7 { "1.1" } else { "1.0" }),
        )
        .await;
    }
    for strategy in ["least_loaded", "round_robin", "random"].repeat(3) {
        assert_eq!(host.answerer(json!({"strategy": strategy})).await, "n7");
    }
}

#[tokio::test]
async fn a_poll_gets_only_the_version_that_it_asked_for() {
    let host = Host::start().await;
    let two = host.poll(serving("2.0"));
    let rest = async {
        until("it polls", async || !host.node("worker").await.is_null()).await;
        let one = host.publish(json!({"version": "^1"})).await;
        assert_eq!(host.poll(serving("1.0")).await.ok()["task"]["task_id"], one);
        host.publish(json!({"version": "^1"})).await;
        host.publish(json!({"version": "^2"})).await
    };
    let (lease, id) = tokio::join!(two, rest);
    assert_eq!(lease.ok()["task"]["task_id"], id);
}

/// Registers the probe as 1.0 with access to `url`, and as 1.1 without it.
async fn start_host_with_revoked_network(config: &str, url: &str) -> Host {
    let config = format!("skills.probe.allowed_hosts = ['{url}']\n{config}");
    let host = Host::with_probe(config, build_network_request(url, json!({}))).await;
    host.add_probe("probe", json!({"version": "1.1"})).await;
    host
}

#[tokio::test]
async fn older_version_does_not_run_after_a_failure_or_an_open_breaker_of_the_newer() {
    let server = working().await;
    let host = start_host_with_revoked_network("", &server.url).await;
    let fetch = json!({"op": "fetch", "url": server.url});
    for _ in 0..8 {
        let problem = host
            .probe(fetch.clone())
            .await
            .refused(502, "skill_failed", "1.1.0");
        assert_eq!(route_of(&problem), ["local"]);
    }
    assert!(server.seen().is_empty());
    host.probe_with(fetch, json!({"version": "=1.0.0"}))
        .await
        .result();
}

#[tokio::test]
async fn older_version_runs_after_a_failure_if_the_operator_asks_for_that() {
    let server = working().await;
    let config = "tasks.probe.fall_back_to_older_versions = true";
    let host = start_host_with_revoked_network(config, &server.url).await;
    let outcome = host
        .probe(json!({"op": "fetch", "url": server.url}))
        .await
        .ok();
    assert_eq!(outcome["route"]["version"], "1.0.0");
}

#[tokio::test]
async fn admin_can_call_the_active_version_while_a_newer_one_is_staged() {
    let (host, agent) = (Host::start().await, working().await);
    for (version, status) in [("1.0", "active"), ("1.1", "staged")] {
        host.register(contract(version, &[], json!({"status": status})), None)
            .await
            .ok();
    }
    host.enrol("bare", &agent.url, json!({})).await;
    let outcome = host.call(json!({"version": "=1.0.0"})).await.ok();
    assert_eq!(outcome["route"]["version"], "1.0.0");
}
