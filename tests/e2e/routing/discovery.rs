//! Agents register, send heartbeats and leave, and know the host by its credential.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use reqwest::Method;
use ring::signature::{ED25519, UnparsedPublicKey};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::stage::*;
use crate::harness::{Answer, Host, until};

#[tokio::test]
async fn an_agent_gets_the_task_and_its_body_is_the_result() {
    let (host, agent) = (Host::start().await, working().await);
    host.enrol("a", &agent.url, json!({"protocol": "http"}))
        .await;
    let trace = "0af7651916cd43dd8448eb211c80319c";
    let request = host
        .request(Method::POST, "invoke")
        .header("traceparent", format!("00-{trace}-b7ad6b7169203331-01"));
    let request = request.json(&task(json!({"payload": {"n": 7}, "timeout_ms": 50_000})));
    let outcome = Answer::to(request).await.unwrap().ok();
    assert_eq!(outcome["result"], json!({"total": 1}));
    assert_eq!(outcome["route"]["route_to"], "a");

    let mut seen = agent.seen().remove(0);
    assert!((1..=50_000).contains(&seen.json["timeout_ms"].take().as_u64().unwrap()));
    assert_eq!(
        seen.json,
        json!({"task_id": outcome["task_id"], "task_type": WORK, "version": null, "payload": {"n": 7}, "fallback": false, "timeout_ms": null})
    );
    assert!(
        seen.headers["traceparent"]
            .to_str()
            .unwrap()
            .contains(trace)
    );
    assert_eq!(seen.headers["skillhost-chain"], "1");
}

#[tokio::test]
async fn a_silent_agent_is_kept_unhealthy_until_its_next_heartbeat() {
    let (host, agent) = (Host::start().await, working().await);
    host.enrol("a", &agent.url, json!({"ttl": 1})).await;
    until("its ttl lapses", async || {
        host.node("a").await["status"] == "unhealthy"
    })
    .await;
    host.call(json!({}))
        .await
        .refused(503, "no_provider", "unhealthy");
    until("it answers again", async || {
        host.beat("a", json!({"status": "healthy"})).await.ok();
        host.call(json!({})).await.status == 200
    })
    .await;
}

#[tokio::test]
async fn a_long_silent_agent_is_removed() {
    let host = Host::with_config("agents.remove_after_ms = 100").await;
    host.enrol("silent", &dead_end(), json!({"ttl": 0.1})).await;
    host.enrol("kept", &dead_end(), json!({})).await;
    until("it is removed", async || {
        host.node("silent").await.is_null()
    })
    .await;
    host.beat("silent", json!({}))
        .await
        .refused(404, "not_found", "register it again");
    assert_eq!(host.node("kept").await["status"], "healthy");
}

#[tokio::test]
async fn draining_and_unregistering_take_effect_at_once() {
    let (mut host, agent) = (Host::start().await, working().await);
    host.enrol("a", &agent.url, json!({})).await;
    host.beat("a", json!({"status": "draining"})).await.ok();
    host.call(json!({}))
        .await
        .refused(503, "no_provider", "draining");
    host.delete("agents/a").await.ok();
    host.call(json!({}))
        .await
        .refused(503, "no_provider", "not registered");
    host.restart().await;
    assert!(host.node("a").await.is_null() && agent.seen().is_empty());
}

#[tokio::test]
async fn a_live_nodes_name_is_taken_only_by_its_own_successor() {
    let host = Host::start().await;
    let (own, other) = (
        host.agent_key("own", "dev").await,
        host.agent_key("other", "dev").await,
    );
    let (here, named) = (dead_end(), json!({"name": "ledger"}));
    own.enrol("first", &here, named.clone()).await;
    // One that reports trouble is still alive.
    own.beat("first", json!({"status": "unhealthy"})).await.ok();
    for (key, endpoint) in [(&own, format!("{here}/elsewhere")), (&other, here.clone())] {
        let rival = registration("second", &endpoint, named.clone());
        key.post("agents", rival)
            .await
            .refused(409, "conflict", "ledger");
    }
    own.enrol("second", &here, json!({"name": "ledger", "ttl": 0.1}))
        .await;
    assert!(own.node("first").await.is_null());
    until("its ttl lapses", async || {
        own.node("second").await["status"] == "unhealthy"
    })
    .await;
    other.enrol("third", &here, named).await;
}

#[tokio::test]
async fn a_registration_survives_a_restart_with_one_ttl_of_grace() {
    let (mut host, agent) = (Host::start().await, working().await);
    host.enrol("a", &agent.url, json!({})).await;
    host.enrol(
        "brief",
        &agent.url,
        json!({"ttl": 2, "capabilities": ["other.work"]}),
    )
    .await;
    until("its ttl lapses", async || {
        host.node("brief").await["status"] == "unhealthy"
    })
    .await;
    let stopped = std::time::Instant::now();
    host.restart().await;
    let silent_ms = host.node("brief").await["heartbeat_age_ms"]
        .as_u64()
        .unwrap();
    assert!(u128::from(silent_ms) <= stopped.elapsed().as_millis());
    assert_eq!(host.answerer(json!({})).await, "a");
    until("the grace ends", async || {
        host.node("brief").await["status"] == "unhealthy"
    })
    .await;
}

#[tokio::test]
async fn heartbeats_are_answered_while_calls_hang_and_write_nothing() {
    let (host, agent) = (Host::start().await, hanging().await);
    host.enrol("a", &agent.url, json!({})).await;
    let files = || {
        ["", "-wal"]
            .map(|end| std::fs::read(host.path(&format!("data/skillhost.db{end}"))).unwrap())
    };
    let calls =
        futures_util::future::join_all((0..100).map(|_| host.call(json!({"timeout_ms": 600_000}))));
    let beats = async {
        received(&agent, 99).await;
        let before = files();
        for _ in 0..50 {
            host.beat("a", json!({"status": "healthy"})).await.ok();
        }
        assert!(files() == before);
    };
    tokio::select! {
        answers = calls => panic!("{answers:?}"),
        () = beats => {}
    }
}

#[tokio::test]
async fn an_odd_capability_gets_a_hint_and_a_near_miss_a_suggestion() {
    let host = Host::start().await;
    host.register(contract("1.0", &[], json!({})), None)
        .await
        .ok();
    let fine = json!({"capabilities": ["finance.analyze", "finance.report.v2", "work"]});
    assert_eq!(host.enrol("a", &dead_end(), fine).await["hints"], json!([]));
    host.invoke("finance_analyze", json!({})).await.refused(
        503,
        "no_provider",
        "Did you mean finance.analyze?",
    );
    let odd = host
        .enrol(
            "b",
            &dead_end(),
            json!({"capabilities": ["finance_analyze"]}),
        )
        .await;
    let hint = odd["hints"][0].as_str().unwrap();
    assert!(
        hint.contains("domain.action") && hint.contains("finance.analyze"),
        "{hint}"
    );
}

#[tokio::test]
async fn a_faulty_registration_is_refused_by_its_cause() {
    let host = Host::start().await;
    for (fields, cause) in [
        (json!({"node_id": "local"}), "reserved"),
        (json!({"ttl": 0}), "ttl"),
        (json!({"capabilities": []}), "capabilities"),
        (json!({"protocol": "pull"}), "no endpoint"),
        (json!({"tll": 5}), "tll"),
    ] {
        host.post("agents", registration("a", &dead_end(), fields))
            .await
            .refused(400, "bad_request", cause);
    }
}

#[tokio::test]
async fn the_credential_is_short_lived_and_signed_by_a_key_that_outlives_a_restart() {
    let (mut host, agent) = (Host::start().await, working().await);
    let key = host.agent_key("own", "dev").await;
    key.enrol("a", &agent.url, json!({})).await;
    let jwk = key.get("jwks").await.ok()["keys"][0].take();
    host.signal(Signal::TERM);
    host.exit().await;
    host.restart().await;
    crate::harness::Api::new(&host.url, &key.token)
        .call(json!({}))
        .await
        .ok();

    let seen = agent.seen().remove(0);
    let token = seen.headers["authorization"]
        .to_str()
        .unwrap()
        .strip_prefix("Bearer ")
        .unwrap();
    let (signed, signature) = token.rsplit_once('.').unwrap();
    let public =
        UnparsedPublicKey::new(&ED25519, BASE64.decode(jwk["x"].as_str().unwrap()).unwrap());
    public
        .verify(signed.as_bytes(), &BASE64.decode(signature).unwrap())
        .unwrap();
    let part = |text| serde_json::from_slice::<Value>(&BASE64.decode(text).unwrap()).unwrap();
    let (header, claims) = signed
        .split_once('.')
        .map(|(a, b)| (part(a), part(b)))
        .unwrap();
    assert_eq!(
        header,
        json!({"alg": "EdDSA", "typ": "JWT", "kid": jwk["kid"]})
    );
    let issued = claims["iat"].as_u64().unwrap();
    assert!(
        std::time::UNIX_EPOCH
            .elapsed()
            .unwrap()
            .as_secs()
            .abs_diff(issued)
            < 600
    );
    assert_eq!(
        claims,
        json!({"iss": "skillhost", "aud": "a", "group": "dev", "iat": issued, "exp": issued + 60})
    );
}
