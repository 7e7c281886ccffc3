//! When the next provider is tried, and when it must not be.

use axum::Json;
use axum::http::StatusCode;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::stage::*;
use crate::harness::{Answer, Host, Seen, Upstream, until};

/// A host that tries `first`, and then a `spare` that works.
async fn with_spare(config: &str, first: &str, fields: Value) -> (Host, Upstream) {
    let (host, spare) = (Host::with_config(config).await, working().await);
    host.enrol("spare", &spare.url, json!({})).await;
    host.demote("spare").await;
    host.enrol("first", first, fields).await;
    (host, spare)
}

/// An agent that takes each request and hangs up.
async fn hanging_up() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            stream.read_u8().await.ok();
        }
    });
    url
}

#[tokio::test]
async fn the_next_provider_gets_the_same_task_id_marked_as_fallback() {
    let first = start_agent_with_status(503, "").await;
    let (host, spare) = with_spare("", &first.url, json!({})).await;
    let outcome = host.call(json!({})).await.ok();
    assert_eq!(route_of(&outcome), ["first", "spare"]);
    assert_eq!(outcome["route"]["fallback"], true);
    assert_eq!(outcome["attempts"][0]["error"]["code"], "skill_failed");
    for (agent, fallback) in [(&first, false), (&spare, true)] {
        let sent = received(agent, 0).await;
        assert_eq!(
            (&sent["task_id"], &sent["fallback"]),
            (&outcome["task_id"], &json!(fallback))
        );
    }
}

#[tokio::test]
async fn a_callers_own_fault_is_not_retried_degraded_or_held_against_the_agent() {
    let refusal = json!({"code": "invalid_input", "message": "no such account"});
    let first = Upstream::start(move |_| {
        std::future::ready((StatusCode::BAD_REQUEST, Json(refusal.clone())))
    })
    .await;
    let config = "[tasks.'work.do']\nescalate = {}\ndegraded_response = {}";
    let (host, spare) = with_spare(config, &first.url, json!({"idempotent": true})).await;
    for _ in 0..7 {
        host.call(json!({}))
            .await
            .refused(422, "invalid_input", "no such account");
    }
    let id = host.publish(json!({})).await;
    assert_eq!(
        host.reaches(&id, "failed").await["error"]["code"],
        "invalid_input"
    );
    assert!(spare.seen().is_empty());
}

#[tokio::test]
async fn max_retries_bounds_the_attempts() {
    let host = Host::start().await;
    for nth in 0..6 {
        host.enrol(&format!("n{nth}"), &dead_end(), json!({})).await;
    }
    for (fields, attempts) in [
        (json!({}), 3),
        (json!({"max_retries": 0}), 1),
        (json!({"max_retries": 4}), 5),
    ] {
        assert_eq!(
            route_of(
                &host
                    .call(fields.clone())
                    .await
                    .refused(502, "skill_failed", "")
            )
            .len(),
            attempts
        );
        // By default a stored task waits for providers that are only unavailable.
        if fields["max_retries"].is_number() {
            let id = host.publish(fields).await;
            assert_eq!(route_of(&host.reaches(&id, "failed").await).len(), attempts);
        }
    }
}

#[tokio::test]
async fn a_key_that_has_spent_its_retry_budget_gets_no_retries_and_others_do() {
    let host = Host::with_config("routing.retries_per_second = 1").await;
    for node in ["a", "b"] {
        host.enrol(node, &dead_end(), json!({})).await;
    }
    assert_eq!(route_of(&host.call(json!({})).await.json).len(), 2);
    until("the budget is spent", async || {
        route_of(&host.call(json!({})).await.json).len() == 1
    })
    .await;
    let other = host.key(json!({"name": "other", "role": "agent"})).await;
    assert_eq!(route_of(&other.call(json!({})).await.json).len(), 2);
}

#[tokio::test]
async fn a_lost_connection_is_retried_only_where_someone_says_idempotent() {
    let url = hanging_up().await;
    let (host, spare) = with_spare("tasks.'work.do'.degraded_response = {}", &url, json!({})).await;
    host.call(json!({}))
        .await
        .refused(502, "outcome_unknown", "not run again");
    assert!(spare.seen().is_empty());
    let (yes, no) = (json!({"idempotent": true}), json!({}));
    for (agent, request, skill) in [(&yes, &no, &no), (&no, &yes, &no), (&no, &no, &yes)] {
        let (host, _spare) = with_spare("", &url, agent.clone()).await;
        host.register(contract("1.0", &[], skill.clone()), None)
            .await
            .ok();
        assert_eq!(
            route_of(&host.call(request.clone()).await.ok()),
            ["first", "spare"]
        );
    }
}

#[tokio::test]
async fn work_that_was_done_and_badly_reported_is_done_again_only_if_idempotent() {
    let first = Upstream::answering(json!({"total": "many"})).await;
    let (host, spare) = with_spare("", &first.url, json!({})).await;
    host.register(contract("1.0", &[], json!({})), None)
        .await
        .ok();
    host.call(json!({}))
        .await
        .refused(502, "invalid_output", "not idempotent");
    assert!(spare.seen().is_empty());
    host.enrol("first", &first.url, json!({"idempotent": true}))
        .await;
    assert_eq!(
        route_of(&host.call(json!({})).await.ok()),
        ["first", "spare"]
    );
}

#[tokio::test]
async fn the_deadline_covers_every_attempt() {
    let first = hanging().await;
    let (host, spare) = with_spare("", &first.url, json!({"idempotent": true})).await;
    host.call(json!({"timeout_ms": 300}))
        .await
        .refused(504, "timeout", "time ran out");
    assert!(spare.seen().is_empty());
}

#[tokio::test]
async fn an_attempt_lasts_as_long_as_its_agents_heartbeats() {
    let first = hanging().await;
    let (host, spare) = with_spare("", &first.url, json!({"ttl": 3, "idempotent": true})).await;
    let (id, started) = (host.publish(json!({})).await, std::time::Instant::now());
    until("more than one ttl has passed", async || {
        host.beat("first", json!({})).await.ok();
        started.elapsed().as_secs() >= 4
    })
    .await;
    assert!(spare.seen().is_empty());
    let task = host.reaches(&id, "succeeded").await;
    assert_eq!(route_of(&task), ["first", "spare"]);
    assert!(
        task["attempts"][0]
            .to_string()
            .contains("heartbeats stopped")
    );
}

#[tokio::test]
async fn two_agents_that_call_each_other_stop_at_depth_five() {
    let host = Host::start().await;
    let mut agents = Vec::new();
    for (own, other) in [("game.ping", "game.pong"), ("game.pong", "game.ping")] {
        let api = (*host).clone();
        let agent = Upstream::start(move |seen: Seen| {
            let request = api
                .request(Method::POST, "invoke")
                .header("skillhost-chain", &seen.headers["skillhost-chain"]);
            async move {
                let answer = Answer::to(request.json(&task(json!({"task_type": other}))))
                    .await
                    .unwrap();
                (StatusCode::from_u16(answer.status).unwrap(), answer.text)
            }
        })
        .await;
        host.enrol(
            own,
            &agent.url,
            json!({"capabilities": [own], "idempotent": true}),
        )
        .await;
        agents.push(agent);
    }
    host.invoke("game.ping", json!({}))
        .await
        .refused(508, "max_depth_exceeded", "depth of 5");
    assert_eq!((agents[0].seen().len(), agents[1].seen().len()), (3, 2));
    assert_eq!(host.node("game.ping").await["breaker"], "closed");
}
