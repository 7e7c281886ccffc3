//! A guest that misbehaves ends with its code, and harms no other call.

use serde_json::{Value, json};

use super::handmade;
use crate::harness::{Host, manifest, patient};

async fn stops(limits: Value, payload: Value, status: u16, code: &str, saying: &str) -> Value {
    let host = Host::with_probe(patient(""), json!({})).await;
    host.add_probe("limited", json!({"runtime_constraints": limits}))
        .await;
    let problem = host
        .invoke("limited", payload)
        .await
        .refused(status, code, saying);
    assert_eq!(host.metric("skillhost_memory_reserved_bytes").await, 0.0);
    // A limit of time could catch even a quick call on a busy machine.
    let next = match code {
        "timeout" => "probe",
        _ => "limited",
    };
    assert_eq!(host.invoke(next, json!({"op": "count"})).await.result(), 1);
    problem
}

async fn handmade_stops(wasm: Vec<u8>, memory_mb: u32, code: &str, saying: &str) {
    let config = "limits.ceiling.max_memory_mb = 2048";
    let host = Host::with_probe(config, json!({})).await;
    let fields = json!({"runtime_constraints": {"max_memory_mb": memory_mb}});
    host.register(manifest("odd", fields), Some(&wasm))
        .await
        .ok();
    host.invoke("odd", json!({}))
        .await
        .refused(502, code, saying);
    assert_eq!(host.probe(json!({"op": "count"})).await.result(), 1);
}

#[tokio::test]
async fn a_loop_runs_out_of_fuel() {
    let (limits, spin) = (json!({"max_fuel": 10_000_000}), json!({"op": "spin"}));
    let saying = "max_fuel, from the manifest";
    stops(limits, spin, 502, "fuel_exhausted", saying).await;
}

#[tokio::test]
async fn a_loop_or_a_sleep_runs_out_of_time() {
    for op in ["spin", "call_the_host", "sleep"] {
        let limits = json!({"max_execution_time_ms": 100});
        let payload = json!({"op": op, "ms": 3_600_000});
        stops(limits, payload, 504, "timeout", "more than 100 ms").await;
    }
}

#[tokio::test]
async fn endless_recursion_is_a_trap() {
    let payload = json!({"op": "recurse"});
    stops(json!({}), payload, 502, "skill_failed", "stack exhausted").await;
}

#[tokio::test]
async fn too_much_memory_is_named_as_that() {
    let limits = json!({"max_memory_mb": 8});
    let payload = json!({"op": "allocate", "mb": 9});
    stops(limits, payload, 502, "memory_exceeded", "more than 8 MB").await;
}

#[tokio::test]
async fn handles_without_end_count_as_memory() {
    let payload = json!({"op": "open_handles"});
    stops(json!({}), payload, 502, "memory_exceeded", "max_handles").await;
}

#[tokio::test]
async fn a_panic_fails_the_call_and_keeps_its_message() {
    let payload = json!({"op": "panic", "text": "出错了"});
    let problem = stops(json!({}), payload, 502, "skill_failed", "panicked").await;
    let stderr = problem["attempts"][0]["logs"]["stderr"].as_str().unwrap();
    assert!(stderr.contains("出错了"), "{stderr}");
}

#[tokio::test]
async fn an_exit_fails_the_call_even_with_status_0() {
    let payload = json!({"op": "exit"});
    stops(json!({}), payload, 502, "skill_failed", "exited").await;
}

#[tokio::test]
async fn several_memories_share_one_limit() {
    let six_mb_each =
        "(drop (memory.grow $a (i32.const 96))) (drop (memory.grow $b (i32.const 96)))";
    let wasm = handmade::skill("(memory $a 0) (memory $b 0)", six_mb_each, 0);
    handmade_stops(wasm, 8, "memory_exceeded", "more than 8 MB").await;
}

#[tokio::test]
async fn a_table_cannot_grow_without_end() {
    let grow = "(loop (drop (table.grow (ref.null func) (i32.const 10000))) (br 0))";
    let wasm = handmade::skill("(table 0 funcref)", grow, 0);
    handmade_stops(wasm, 8, "memory_exceeded", "").await;
}

#[tokio::test]
async fn a_result_that_is_not_json_is_invalid_output() {
    let wasm = handmade::skill("", "", 8);
    handmade_stops(wasm, 8, "invalid_output", "not JSON").await;
}

#[tokio::test]
async fn a_gigabyte_result_is_invalid_output() {
    let wasm = handmade::skill("", "(drop (memory.grow (i32.const 16384)))", 1 << 30);
    handmade_stops(wasm, 1100, "invalid_output", "max_output_mb").await;
}

#[tokio::test]
async fn flooded_stdout_is_only_cut_short() {
    let host = Host::with_probe(patient(""), json!({})).await;
    let outcome = host.probe(json!({"op": "flood"})).await.ok();
    let logs = &outcome["attempts"][0]["logs"];
    assert_eq!(outcome["result"], "done");
    assert_eq!(logs["stdout"].as_str().unwrap().len(), 64 * 1024);
    assert_eq!(logs["truncated"], true);
}

#[tokio::test]
async fn a_counter_in_a_global_always_answers_1() {
    let host = Host::with_probe("pool.max_calls = 1", json!({})).await;
    for _ in 0..20 {
        assert_eq!(host.probe(json!({"op": "count"})).await.result(), 1);
    }
    let twice = json!({"op": "all", "ops": [{"op": "count"}, {"op": "count"}]});
    assert_eq!(host.probe(twice).await.result(), json!([1, 2]));
}

#[tokio::test]
async fn a_run_of_failures_does_not_take_a_skill_from_the_next_call() {
    let host = Host::with_probe("", json!({})).await;
    let other = host.key(json!({"name": "other", "role": "agent"})).await;
    for _ in 0..10 {
        let answer = host.probe(json!({"op": "exit"})).await;
        assert_eq!(answer.status / 100, 5, "{}", answer.text);
    }
    assert_eq!(other.probe(json!({"op": "count"})).await.result(), 1);
}

#[tokio::test]
async fn a_limit_is_the_least_of_the_manifests_the_operators_and_the_requests() {
    let allocate = |mb: u32| json!({"op": "allocate", "mb": mb});
    let exceeded = async |host: &Host, skill: &str, mb, saying: &str| {
        let answer = host.invoke(skill, allocate(mb)).await;
        answer.refused(502, "memory_exceeded", saying);
    };
    let host = Host::with_probe("limits.ceiling.max_memory_mb = 80", json!({})).await;
    let greedy = json!({"runtime_constraints": {"max_memory_mb": 4000}});
    let registered = host.add_probe("greedy", greedy).await;
    assert_eq!(registered["not_granted"][0]["item"], "max_memory_mb");

    exceeded(
        &host,
        "probe",
        65,
        "64 MB (max_memory_mb, from [limits.default]",
    )
    .await;
    assert_eq!(host.invoke("greedy", allocate(65)).await.result(), 65);
    exceeded(
        &host,
        "greedy",
        81,
        "80 MB (max_memory_mb, from [limits.ceiling]",
    )
    .await;
    host.probe_with(allocate(5), json!({"constraints": {"max_memory_mb": 4}}))
        .await
        .refused(502, "memory_exceeded", "from the request");
}

#[tokio::test]
async fn a_guest_gets_nothing_of_the_hosts_environment() {
    let host = Host::with_probe("", json!({})).await;
    assert_eq!(
        host.probe(json!({"op": "environment"})).await.result(),
        json!({"variables": {}, "arguments": [], "input": ""})
    );
}

#[tokio::test]
async fn what_a_guest_prints_is_shown_to_its_author_and_not_to_callers() {
    let host = Host::start().await;
    let author = host.key(json!({"name": "ann", "role": "author"})).await;
    let agent = host.key(json!({"name": "bot", "role": "agent"})).await;
    author.add_probe("probe", json!({})).await;
    let print = json!({"op": "print", "text": "private"});
    let seen = author.probe(print.clone()).await.ok();
    assert_eq!(seen["attempts"][0]["logs"]["stdout"], "private\n");
    assert!(
        !agent
            .probe(print)
            .await
            .ok()
            .to_string()
            .contains("private")
    );
}
