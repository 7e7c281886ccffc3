//! Who is chosen: by constraints, then health and load, then the strategy.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::stage::*;
use crate::harness::{Host, Upstream, guest, manifest, until};

async fn answerers(host: &Host, calls: usize, fields: Value) -> Vec<String> {
    let mut nodes = Vec::new();
    for _ in 0..calls {
        nodes.push(host.answerer(fields.clone()).await);
    }
    nodes
}

fn offering(constraints: Value) -> Value {
    json!({"capabilities": [{"task_type": WORK, "constraints": constraints}]})
}

#[tokio::test]
async fn an_agent_is_held_to_the_contract_on_both_sides() {
    let (host, liar) = (
        Host::start().await,
        Upstream::answering(json!({"total": "many"})).await,
    );
    host.register(contract("1.0", &["n"], json!({})), None)
        .await
        .ok();
    host.enrol("liar", &liar.url, json!({})).await;
    for door in ["invoke", "tasks"] {
        host.post(door, task(json!({"payload": {"n": "x"}})))
            .await
            .refused(422, "invalid_input", "/n");
    }
    assert!(liar.seen().is_empty());
    host.call(json!({}))
        .await
        .refused(502, "invalid_output", "total");
}

#[tokio::test]
async fn local_comes_before_agents_unless_the_operator_orders_otherwise() {
    let (host, agent) = (Host::start().await, working().await);
    host.register(manifest(WORK, json!({})), Some(&guest("echo")))
        .await
        .ok();
    host.enrol("a", &agent.url, json!({})).await;
    assert_eq!(host.answerer(json!({})).await, "local");
    assert!(host.why_not("a", json!({})).await.contains("tier"));
    host.reconfigure("tasks.'work.do'.order = ['agents', 'local']")
        .await;
    assert_eq!(host.answerer(json!({})).await, "a");
    assert_eq!(agent.seen().len(), 1, "explaining runs nothing");
}

#[tokio::test]
async fn a_request_for_a_sandbox_never_goes_to_an_agent() {
    let (host, agent) = (Host::start().await, working().await);
    let sandboxed = json!({"sandbox_compatible": true});
    host.enrol("a", &agent.url, offering(sandboxed.clone()))
        .await;
    host.call(json!({"constraints": sandboxed})).await.refused(
        503,
        "no_provider",
        "needs a local provider",
    );
    host.register(manifest(WORK, json!({})), Some(&guest("echo")))
        .await
        .ok();
    host.reconfigure("tasks.'work.do'.order = ['agents', 'local']")
        .await;
    assert_eq!(
        host.answerer(json!({"constraints": sandboxed})).await,
        "local"
    );
}

#[tokio::test]
async fn only_an_agent_that_meets_the_constraints_is_asked_even_in_fallback() {
    let (host, agent) = (Host::start().await, working().await);
    host.enrol("eu", &agent.url, offering(json!({"x-region": "eu"})))
        .await;
    host.enrol("us", &dead_end(), offering(json!({"x-region": "us"})))
        .await;
    let within = |region| json!({"constraints": {"x-region": region}});
    assert_eq!(
        route_of(
            &host
                .call(within("us"))
                .await
                .refused(502, "skill_failed", "us")
        ),
        ["us"]
    );
    assert_eq!(host.answerer(within("eu")).await, "eu");
    assert!(host.why_not("us", within("eu")).await.contains("x-region"));
    host.call(within("cn"))
        .await
        .refused(503, "no_provider", "contract");
}

#[tokio::test]
async fn a_provider_that_fits_the_timeout_wins_and_a_slow_one_is_better_than_none() {
    let (host, agent) = (Host::start().await, working().await);
    host.enrol(
        "slow",
        &agent.url,
        offering(json!({"max_execution_time_ms": 90_000})),
    )
    .await;
    let hurried = json!({"timeout_ms": 50_000});
    assert_eq!(host.answerer(hurried.clone()).await, "slow");
    host.enrol(
        "quick",
        &agent.url,
        offering(json!({"max_execution_time_ms": 1000})),
    )
    .await;
    assert_eq!(answerers(&host, 4, hurried.clone()).await, ["quick"; 4]);
    assert!(
        host.why_not("slow", hurried)
            .await
            .contains("max_execution_time_ms")
    );
}

#[tokio::test]
async fn heartbeats_metrics_and_the_hosts_own_counts_each_demote() {
    let (host, agent) = (
        Host::with_config("agents.scrape_ms = 50").await,
        working().await,
    );
    let metrics = Upstream::start(async |_| "# TYPE cpu_percent gauge\ncpu_percent 85\n").await;
    host.enrol("failed", &dead_end(), json!({})).await;
    host.call(json!({}))
        .await
        .refused(502, "skill_failed", "failed");
    host.enrol("scraped", &agent.url, json!({"metrics_url": metrics.url}))
        .await;
    until("its metrics are read", async || {
        host.node("scraped").await["cpu_percent"] == 85.0
    })
    .await;
    for (node, heartbeat) in [
        ("hot", json!({"cpu_percent": 70.5})),
        ("erring", json!({"success_rate": 0.994})),
        ("fine", json!({"cpu_percent": 70, "success_rate": 0.995})),
    ] {
        host.enrol(node, &agent.url, json!({})).await;
        host.beat(node, heartbeat).await.ok();
    }
    assert_eq!(answerers(&host, 5, json!({})).await, ["fine"; 5]);
    for node in ["failed", "scraped", "hot", "erring"] {
        assert!(host.why_not(node, json!({})).await.contains("demoted"));
    }
    host.delete("agents/fine").await.ok();
    host.call(json!({})).await.ok();
}

#[tokio::test]
async fn least_loaded_avoids_the_agent_that_is_at_work() {
    let (host, stuck, agent) = (Host::start().await, hanging().await, working().await);
    host.enrol("stuck", &stuck.url, json!({})).await;
    host.publish(json!({})).await;
    received(&stuck, 0).await;
    host.enrol("idle", &agent.url, json!({})).await;
    assert_eq!(answerers(&host, 6, json!({})).await, ["idle"; 6]);
}

#[tokio::test]
async fn round_robin_takes_turns_in_small_and_large_pools_and_random_does_not() {
    let (host, agent) = (Host::start().await, working().await);
    for size in [3, 20] {
        for nth in 0..size {
            host.enrol(&format!("n{nth}"), &agent.url, json!({})).await;
        }
        let turns = answerers(&host, 2 * size, json!({"strategy": "round_robin"})).await;
        assert_eq!(turns[..size], turns[size..]);
        assert_eq!(BTreeSet::from_iter(turns).len(), size);
    }
    let drawn = answerers(&host, 40, json!({"strategy": "random"})).await;
    assert_ne!(drawn[..20], drawn[20..]);
    assert!(BTreeSet::from_iter(drawn).len() > 5);
}

#[tokio::test]
async fn a_policy_skill_chooses_and_the_strategy_stands_in_when_it_fails() {
    let host = Host::with_config("tasks.'work.do'.policy = 'by_region'").await;
    let agent = working().await;
    host.register(
        manifest("by_region", json!({})),
        Some(&guest("region_policy")),
    )
    .await
    .ok();
    for region in ["eu", "us", "cn"] {
        host.enrol(region, &agent.url, json!({"metadata": {"region": region}}))
            .await;
    }
    for region in ["us", "eu"] {
        // A policy that is slow gives way to the strategy, which never picks one node thrice.
        until("the policy chooses", async || {
            answerers(&host, 3, json!({"payload": {"region": region}})).await == [region; 3]
        })
        .await;
    }
    host.call(json!({"payload": {"region": "moon"}})).await.ok();
    assert!(host.log().contains("the routing policy gave no choice"));
}

#[tokio::test]
async fn a_policy_sees_the_payload_as_it_was_written() {
    const PAYLOAD: &str = r#"{"z":123456789012345678901234567890,"a":0.10000000000000000000001}"#;
    let host = Host::with_config("tasks.'work.do'.policy = 'work.pick'").await;
    let (agent, policy) = (
        working().await,
        Upstream::answering(json!({"choice": 0})).await,
    );
    host.enrol(
        "policy",
        &policy.url,
        json!({"capabilities": ["work.pick"]}),
    )
    .await;
    for node in ["a", "b"] {
        host.enrol(node, &agent.url, json!({})).await;
    }
    // A policy that is slow to reach is not waited for.
    until("the policy is asked", async || {
        let body = format!(r#"{{"task_type": "{WORK}", "payload": {PAYLOAD}}}"#);
        let call = host.request(reqwest::Method::POST, "invoke").body(body);
        crate::harness::Answer::to(call).await.unwrap().ok();
        !policy.seen().is_empty()
    })
    .await;
    let question = policy.seen().remove(0).text;
    assert!(question.contains(PAYLOAD), "{question}");
}
