//! Keys and values that outlive a call.

use serde_json::{Value, json};

use crate::harness::{Host, patient};

async fn host(fields: Value) -> Host {
    let config = "skills.probe.state_quota_mb = 1\nskills.other.state_quota_mb = 1";
    Host::with_probe(patient(config), fields).await
}

fn get(key: &str) -> Value {
    json!({"op": "get", "key": key})
}

fn set(key: &str, text: &str) -> Value {
    json!({"op": "set", "key": key, "text": text})
}

#[tokio::test]
async fn state_outlives_kill_9_and_a_new_version() {
    let mut host = host(json!({"state": true})).await;
    host.probe(set("名字", "Ada")).await.result();
    host.restart().await;
    host.add_probe("probe", json!({"state": true, "version": "1.1"}))
        .await;
    assert_eq!(host.probe(get("名字")).await.result(), "Ada");
    assert_eq!(
        host.probe(json!({"op": "keys"})).await.result(),
        json!(["名字"])
    );
}

#[tokio::test]
async fn state_must_be_both_asked_for_and_given() {
    let host = host(json!({})).await;
    host.probe(get("k")).await.denied("state: true");
    host.add_probe("third", json!({"state": true})).await;
    host.invoke("third", get("k"))
        .await
        .denied("[skills.third]\n    state_quota_mb");
}

#[tokio::test]
async fn state_is_private_to_a_skill_and_its_callers_group() {
    let host = host(json!({"state": true})).await;
    host.add_probe("other", json!({"state": true})).await;
    let key = async |name: &str, group: &str| {
        host.key(json!({"name": name, "role": "agent", "group": group}))
            .await
    };
    let (ann, bob, eve) = (
        key("ann", "a").await,
        key("bob", "a").await,
        key("eve", "b").await,
    );
    ann.probe(set("k", "ours")).await.result();
    let look = json!({"op": "all", "ops": [get("k"), {"op": "keys"}]});
    assert_eq!(
        bob.probe(look.clone()).await.result(),
        json!(["ours", ["k"]])
    );
    assert_eq!(eve.probe(look.clone()).await.result(), json!([null, []]));
    assert_eq!(ann.invoke("other", look).await.result(), json!([null, []]));
}

#[tokio::test]
async fn the_quota_holds_across_restarts_and_deleting_frees_it() {
    let mut host = host(json!({"state": true})).await;
    let large = |key: &str| json!({"op": "set", "key": key, "text": "x", "times": 600_000});
    host.probe(large("a")).await.result();
    host.probe(large("a")).await.result();
    host.restart().await;
    host.probe(large("b"))
        .await
        .refused(502, "skill_failed", "state_quota_mb");
    host.probe(json!({"op": "delete", "key": "a"}))
        .await
        .result();
    host.probe(large("b")).await.result();
}

#[tokio::test]
async fn increments_at_once_lose_nothing() {
    let host = host(json!({"state": true})).await;
    let calls = (0..30).map(|_| host.probe(json!({"op": "increment", "key": "n"})));
    let answers = futures_util::future::join_all(calls).await;
    let mut sums = Vec::from_iter(answers.into_iter().map(|it| it.result().as_u64().unwrap()));
    sums.sort_unstable();
    assert_eq!(sums, Vec::from_iter(1..=30));
}

#[tokio::test]
async fn variants_drafts_and_examples_never_touch_the_live_state() {
    let host = host(json!({"state": true})).await;
    host.probe(set("k", "live")).await.result();
    let meddle = json!({"op": "all", "ops": [get("k"), set("k", "meddled"), get("k")]});
    let unseen = json!([null, null, "meddled"]);
    let examples = json!([{"input": meddle, "output": unseen}]);
    let draft = json!({"state": true, "version": "1.1", "status": "draft", "examples": examples});
    host.add_probe("probe", draft).await;
    for request in [
        json!({"variant": "sandbox", "version": "=1.0.0"}),
        json!({"version": "=1.1.0"}),
    ] {
        assert_eq!(
            host.probe_with(meddle.clone(), request).await.result(),
            unseen
        );
    }
    let live = host
        .probe_with(get("k"), json!({"version": "=1.0.0"}))
        .await;
    assert_eq!(live.result(), "live");
}
