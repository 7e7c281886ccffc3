//! Calls share the machine: slots, memory, the queue and the processors.

use serde_json::json;

use crate::harness::{Host, patient, until};

#[tokio::test]
async fn a_client_that_hangs_up_frees_its_slot() {
    let host = Host::with_probe(patient("pool.max_calls = 1"), json!({})).await;
    // Repeated, as a loop is stopped at whatever point of its turn the client leaves.
    for op in ["sleep"].into_iter().chain(["spin"; 40]) {
        let call = host.start_probe(json!({"op": op, "ms": 3_600_000}));
        host.until_running(1).await;
        call.abort();
        host.until_running(0).await;
        assert_eq!(host.probe(json!({"op": "count"})).await.result(), 1);
    }
}

#[tokio::test]
async fn a_call_waits_for_a_slot_and_past_the_queue_is_overloaded() {
    let config = "pool = { max_calls = 1, max_waiting = 1, max_wait_ms = 600_000 }";
    let host = Host::with_probe(patient(config), json!({})).await;
    let sleeper = host.start_sleeper();
    host.until_running(1).await;
    let waiter = host.start_probe(json!({"op": "count"}));
    until("one call waits", async || {
        host.metric("skillhost_calls_waiting").await == 1.0
    })
    .await;

    let answer = host.probe(json!({"op": "count"})).await;
    assert!(answer.headers.contains_key("retry-after"));
    answer.refused(503, "overloaded", "pool.max_waiting");
    sleeper.abort();
    assert_eq!(waiter.await.unwrap().result(), 1);
}

#[tokio::test]
async fn once_a_wait_has_run_out_a_call_that_would_wait_in_vain_is_refused_without_waiting() {
    let config = "pool = { max_calls = 1, max_wait_ms = 500 }";
    let host = Host::with_probe(patient(config), json!({})).await;
    let sleeper = host.start_sleeper();
    host.until_running(1).await;
    let count = || host.probe(json!({"op": "count"}));
    until("the second of two calls does not wait", async || {
        let answers = <[_; 2]>::from(tokio::join!(count(), count()));
        let says = |words| answers.iter().any(|answer| answer.text.contains(words));
        says("none came free in time") && says("more calls wait than it has lately served")
    })
    .await;
    sleeper.abort();
    host.until_running(0).await;
    assert_eq!(count().await.result(), 1);
}

#[tokio::test]
async fn calls_together_stay_within_the_memory_budget() {
    let config = "pool = { memory_mb = 100, max_wait_ms = 20 }";
    let host = Host::with_probe(patient(config), json!({})).await;
    let _sleeper = host.start_sleeper();
    host.until_running(1).await;
    let count = json!({"op": "count"});
    host.probe(count.clone())
        .await
        .refused(503, "overloaded", "pool.max_wait_ms");
    let modest = json!({"constraints": {"max_memory_mb": 32}});
    assert_eq!(host.probe_with(count, modest).await.result(), 1);
}

#[tokio::test]
async fn quick_calls_are_answered_while_eight_guests_loop() {
    let host = Host::with_probe(patient(""), json!({})).await;
    let kinds = ["spin", "miss_caches", "call_the_host"].into_iter().cycle();
    let loops = Vec::from_iter(kinds.take(8).map(|op| host.start_probe(json!({"op": op}))));
    host.until_running(8).await;
    for _ in 0..20 {
        assert_eq!(host.get("/health").await.ok(), json!({"status": "ok"}));
        assert_eq!(host.probe(json!({"op": "count"})).await.result(), 1);
    }
    assert!(loops.iter().all(|call| !call.is_finished()));
    loops.iter().for_each(|call| call.abort());
    host.until_running(0).await;
}
