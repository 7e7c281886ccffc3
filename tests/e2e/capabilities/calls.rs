//! Calls between skills.

use serde_json::{Value, json};

use super::fetch;
use crate::harness::{Host, Upstream, patient};

fn call(task_type: &str, payload: Value) -> Value {
    json!({"op": "call", "task_type": task_type, "payload": payload})
}

/// `probe` may call itself and `inner`.
async fn host(config: &str, mut outer: Value, inner: Value) -> Host {
    outer["calls"] = json!(["probe", "inner", "ungiven"]);
    let config = format!("skills.probe.calls = ['probe', 'inner', 'unasked']\n{config}");
    let host = Host::with_probe(patient(&config), outer).await;
    host.add_probe("inner", inner).await;
    host
}

fn chain(depth: usize) -> Value {
    (1..depth).fold(json!({"op": "count"}), |inner, _| call("probe", inner))
}

#[tokio::test]
async fn a_skill_calls_only_what_it_declares_and_is_given() {
    let host = host("", json!({}), json!({})).await;
    let count = |task_type| call(task_type, json!({"op": "count"}));
    assert_eq!(host.probe(count("inner")).await.result(), 1);
    host.probe(count("unasked"))
        .await
        .denied("calls: [unasked]");
    host.probe(count("ungiven"))
        .await
        .denied("[skills.probe]\n    calls = [");
}

#[tokio::test]
async fn nested_call_needs_the_callers_may_call_unless_the_operator_delegates_it() {
    let host = host("", json!({}), json!({})).await;
    let key = json!({"name": "bot", "role": "agent", "may_call": ["probe"]});
    let (bot, count) = (host.key(key).await, json!({"op": "count"}));
    bot.probe(call("inner", count.clone()))
        .await
        .denied("delegated_calls = [\"inner\"]");
    host.reconfigure("skills.probe.delegated_calls = ['inner']")
        .await;
    assert_eq!(bot.probe(call("inner", count.clone())).await.result(), 1);
    bot.invoke("inner", count)
        .await
        .refused(403, "forbidden", "may_call");
}

#[tokio::test]
async fn a_callees_contract_is_checked_too() {
    let contract = json!({"input_schema": {"required": ["id"]}, "output_schema": {}});
    let host = host("", json!({}), json!({"contract": contract})).await;
    host.probe(call("inner", json!({"op": "count"})))
        .await
        .refused(502, "skill_failed", "invalid_input");
}

#[tokio::test]
async fn depth_past_the_limit_is_refused_and_a_full_pool_does_not_deadlock() {
    let host = host("pool.max_calls = 1", json!({}), json!({})).await;
    assert_eq!(host.probe(chain(5)).await.result(), 1);
    host.probe(chain(6))
        .await
        .refused(508, "max_depth_exceeded", "");
    host.reconfigure("skills.probe.calls = ['probe']\nrouting.max_depth = 2")
        .await;
    host.probe(chain(3))
        .await
        .refused(508, "max_depth_exceeded", "");
}

#[tokio::test]
async fn a_nested_call_with_no_slot_fails_and_does_not_wait() {
    let pool = "pool = { max_calls = 1, nested_calls = 1, max_wait_ms = 600_000 }";
    let host = host(pool, json!({}), json!({})).await;
    host.probe(chain(3))
        .await
        .refused(502, "skill_failed", "never waits");
}

#[tokio::test]
async fn a_fan_out_is_capped() {
    let host = host(
        "limits.resources.max_nested_calls = 2",
        json!({}),
        json!({}),
    )
    .await;
    let three = json!({"op": "all", "ops": vec![chain(2); 3]});
    host.probe(three).await.denied("max_nested_calls");
}

#[tokio::test]
async fn the_callee_gets_what_is_left_of_the_deadline_and_the_requests_limits() {
    let host = host("", json!({}), json!({})).await;
    let ops = json!([{"op": "sleep", "ms": 100}, call("inner", json!({"op": "context"}))]);
    let request = json!({"timeout_ms": 50_000});
    let context = host
        .probe_with(json!({"op": "all", "ops": ops}), request)
        .await
        .result();
    assert!(context[1]["remaining_ms"].as_u64().unwrap() <= 49_900);

    let allocate = call("inner", json!({"op": "allocate", "mb": 9}));
    assert_eq!(host.probe(allocate.clone()).await.result(), 9);
    host.probe_with(allocate, json!({"constraints": {"max_memory_mb": 8}}))
        .await
        .refused(502, "skill_failed", "memory_exceeded");
}

#[tokio::test]
async fn a_callee_is_no_way_round_a_request_or_a_variant() {
    let (near, far) = (
        Upstream::answering(json!(1)).await,
        Upstream::answering(json!(2)).await,
    );
    let both = json!({"allowed_hosts": [near.url, far.url]});
    let variants = json!({
        "near": {"runtime_constraints": {"allowed_hosts": [near.url]}},
        "offline": {"runtime_constraints": {"network_access": false}},
    });
    let host = host(
        &format!("skills.inner.allowed_hosts = {}", both["allowed_hosts"]),
        json!({"runtime_constraints": both, "variants": variants}),
        json!({"runtime_constraints": both}),
    )
    .await;
    for request in [
        json!({"constraints": {"network_access": false}}),
        json!({"constraints": {"sandbox_compatible": true}}),
        json!({"variant": "offline"}),
        json!({"variant": "near"}),
        json!({"variant": "near", "constraints": both}),
    ] {
        let answer = host
            .probe_with(call("inner", fetch(&far.url)), request.clone())
            .await;
        assert_eq!((answer.status, far.connections()), (502, 0), "{request}");
    }
    let narrowed = json!({"variant": "near", "constraints": both});
    host.probe_with(call("inner", fetch(&near.url)), narrowed)
        .await
        .result();
    host.probe(call("inner", fetch(&far.url))).await.result();
}

#[tokio::test]
async fn a_canned_answer_in_a_callee_shows_in_the_route() {
    let canned = json!([{"url": "http://127.0.0.1:1/", "body": "canned"}]);
    let host = host(
        "",
        json!({}),
        json!({"variants": {"sandbox": {"http_responses": canned}}}),
    )
    .await;
    let payload = call("inner", fetch("http://127.0.0.1:1/"));
    let input = payload.to_string();
    for command in [&["invoke"][..], &["tasks", "publish", "--wait"]] {
        let task = ["probe", "--variant", "sandbox", "--input", &input];
        let ran = host.cli(&[command, &task].concat()).await.ok();
        assert!(ran.stderr.contains("used a canned answer"), "{ran:?}");
    }
    let outcome = host
        .probe_with(payload, json!({"variant": "sandbox"}))
        .await
        .ok();
    assert_eq!(outcome["result"]["body"], "canned");
    assert_eq!(outcome["route"]["canned"], true);
}

#[tokio::test]
async fn a_variants_callee_does_not_touch_live_state() {
    let outer = json!({"variants": {"trial": {}}});
    let host = host(
        "skills.inner.state_quota_mb = 1",
        outer,
        json!({"state": true}),
    )
    .await;
    let increment = call("inner", json!({"op": "increment", "key": "n"}));
    assert_eq!(host.probe(increment.clone()).await.result(), 1);
    assert_eq!(
        host.probe_with(increment.clone(), json!({"variant": "trial"}))
            .await
            .result(),
        1
    );
    assert_eq!(host.probe(increment).await.result(), 2);
}

#[tokio::test]
async fn a_nested_task_has_the_same_id_on_every_attempt_at_its_parent() {
    let host = host(
        "tasks.probe.fall_back_to_older_versions = true",
        json!({"idempotent": true}),
        json!({}),
    )
    .await;
    let newer = json!({"version": "1.1", "idempotent": true, "calls": ["inner"]});
    host.add_probe("probe", newer).await;
    let log = call("inner", json!({"op": "log", "text": "nested"}));
    let payload = json!({"op": "all", "ops": [log, log, {"op": "exit"}]});
    let problem = host.probe(payload).await.refused(502, "skill_failed", "");

    let log = host.log();
    let lines = log.lines().map(|line| line.parse::<Value>().unwrap());
    let nested = lines.filter(|line| line["text"] == "nested");
    let ids = Vec::from_iter(nested.map(|line| line["task_id"].clone()));
    assert_eq!(ids.len(), 4, "{problem}");
    assert_eq!(ids[..2], ids[2..]);
    assert!(ids[0] != ids[1] && !ids.contains(&problem["task_id"]));
}
