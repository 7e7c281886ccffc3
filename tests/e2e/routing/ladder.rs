//! The whole ladder: a component, an agent, a person, and the template.

use serde_json::{Value, json};

use super::stage::*;
use crate::harness::{Host, Upstream, guest};

/// A host whose sandboxed skill runs out of memory, and whose agent is down.
async fn broken(hook: &Upstream, wait_ms: u32) -> Host {
    let host = Host::with_config(format!(
        "[tasks.'work.do']\nescalate = {{ webhook = '{}/slack', wait_ms = {wait_ms} }}\ndegraded_response = {{ total = 'try later' }}",
        hook.url
    ))
    .await;
    let limits = json!({"runtime_constraints": {"sandbox_compatible": true, "max_memory_mb": 8}});
    host.register(
        contract("1.0", &["n"], limits),
        Some(&guest("memory_eater")),
    )
    .await
    .ok();
    host.enrol("down", &dead_end(), json!({})).await;
    host
}

fn assert_both_failed(task: &Value) {
    assert_eq!(route_of(task), ["local", "down"]);
    assert_eq!(
        [0, 1].map(|nth| &task["attempts"][nth]["error"]["code"]),
        ["memory_exceeded", "skill_failed"]
    );
    assert!(task.get("result").is_none(), "{task}");
}

#[tokio::test]
async fn a_person_answers_when_the_skill_and_the_agent_cannot() {
    let hook = flaky_hook().await;
    let mut host = broken(&hook, 600_000).await;
    let id = host
        .publish(json!({"payload": {"n": 4242, "note": "<!channel> & co"}}))
        .await;
    assert_both_failed(&host.reaches(&id, "escalated").await);
    let message = received(&hook, 1).await;
    let text = message["text"].as_str().unwrap();
    for part in [
        &id,
        "memory_exceeded",
        "skill_failed",
        "4242",
        "&lt;!channel&gt; &amp; co",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert_eq!(text.matches("skill_failed").count(), 1, "{text}");
    assert!(!message.to_string().contains("<!channel>"));

    host.restart().await;
    let resolve = format!("tasks/{id}/resolve");
    host.post(&resolve, json!({"result": {"total": "lots"}}))
        .await
        .refused(422, "invalid_input", "total");
    host.post(&resolve, json!({"result": {"total": 9}}))
        .await
        .ok();
    host.post(&resolve, json!({"result": {"total": 10}}))
        .await
        .refused(409, "conflict", "succeeded");
    let task = host.reaches(&id, "succeeded").await;
    assert_eq!(
        (&task["result"], &task["route"]["route_to"]),
        (&json!({"total": 9}), &json!("person"))
    );
}

#[tokio::test]
async fn with_nobody_answering_the_task_ends_degraded_and_has_no_result() {
    let hook = working().await;
    let host = broken(&hook, 3000).await;
    let id = host.publish(json!({})).await;
    assert!(received(&hook, 0).await.to_string().contains(&id));
    let task = host.reaches(&id, "degraded").await;
    assert_both_failed(&task);
    assert_eq!(task["degraded_response"], json!({"total": "try later"}));
    host.post(
        &format!("tasks/{id}/resolve"),
        json!({"result": {"total": 9}}),
    )
    .await
    .refused(409, "conflict", "degraded");
}

#[tokio::test]
async fn a_direct_call_degrades_without_waiting_for_a_person() {
    let hook = working().await;
    let host = broken(&hook, 600_000).await;
    let problem = host
        .call(json!({}))
        .await
        .refused(502, "degraded", "no provider answered");
    assert_both_failed(&problem);
    assert_eq!(problem["degraded_response"], json!({"total": "try later"}));
    assert!(hook.seen().is_empty());
}

#[tokio::test]
async fn a_caller_cannot_resolve_its_own_task() {
    let hook = working().await;
    let host = broken(&hook, 600_000).await;
    let caller = host.key(json!({"name": "caller", "role": "agent"})).await;
    let id = caller.publish(json!({})).await;
    caller.reaches(&id, "escalated").await;
    caller
        .post(
            &format!("tasks/{id}/resolve"),
            json!({"result": {"total": 9}}),
        )
        .await
        .refused(403, "forbidden", "resolve");
}

#[tokio::test]
async fn an_unknown_outcome_goes_to_a_person_and_not_to_another_run() {
    let (mut host, agent) = (
        Host::with_config("tasks.'work.do'.escalate = {}").await,
        hanging().await,
    );
    host.enrol("a", &agent.url, json!({})).await;
    let id = host.publish(json!({})).await;
    received(&agent, 0).await;
    host.restart().await;
    assert_eq!(
        host.reaches(&id, "escalated").await["error"]["code"],
        "outcome_unknown"
    );
    assert_eq!(agent.seen().len(), 1);
}
