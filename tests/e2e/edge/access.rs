//! The hub's one key for an edge gives no caller more than its own key allows.

use reqwest::Method;
use serde_json::json;

use super::{QUICK, Site};
use crate::harness::Answer;

#[tokio::test]
async fn nested_call_at_the_hub_needs_the_may_call_of_the_edges_caller() {
    let site = Site::start(QUICK).await;
    site.hub
        .reconfigure("skills.probe.calls = ['probe', 'work']")
        .await;
    site.hub
        .add_probe("probe", json!({"calls": ["probe", "work"]}))
        .await;
    let limited = site
        .edge
        .key(json!({"name": "limited", "role": "agent", "may_call": ["probe"]}))
        .await;
    let inner = json!({"op": "call", "task_type": "work", "payload": 1});
    let payload = json!({"op": "call", "task_type": "probe", "payload": inner});
    for path in ["invoke", "tasks?wait_ms=60000"] {
        for may_call in [json!(null), json!(["*", "probe", "work"])] {
            let request = json!({"task_type": "probe", "payload": payload, "may_call": may_call});
            let answer = limited.post(path, request).await;
            assert!(answer.text.contains("delegated_calls"), "{}", answer.text);
        }
    }
    assert!(site.agent.seen().is_empty());
    assert_eq!(site.edge.probe(payload).await.result(), 1);
}

#[tokio::test]
async fn edge_refuses_a_key_in_a_second_group() {
    let site = Site::start(QUICK).await;
    let build_key = |name, group| json!({"name": name, "role": "agent", "group": group});
    site.edge.key(build_key("till", "shop")).await;
    let answer = site.edge.post("keys", build_key("clerk", "office")).await;
    answer.refused(403, "forbidden", "one group");
    site.edge.delete("keys/till").await.ok();
    let clerk = site.edge.key(build_key("clerk", "office")).await;
    assert_eq!(clerk.invoke("work", json!(1)).await.result(), 1);
}

#[tokio::test]
async fn edge_behind_a_proxy_cannot_register_a_loopback_endpoint_at_the_hub() {
    let site = Site::start(QUICK).await;
    let node = json!({"node_id": "n", "endpoint": site.agent.url, "capabilities": ["work"]});
    let request = site
        .edge
        .request(Method::POST, "agents")
        .header("x-forwarded-for", "203.0.113.7");
    Answer::to(request.json(&node))
        .await
        .unwrap()
        .refused(400, "bad_request", "allowed_networks");
}
