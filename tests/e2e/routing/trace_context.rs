//! W3C Trace Context, from a caller to its providers.

use reqwest::Method;
use serde_json::json;

use super::stage::*;
use crate::harness::{Answer, Host};

const IDS: &str = "0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331";

#[tokio::test]
async fn task_without_a_trace_gives_its_provider_no_parent() {
    let (host, agent) = (Host::start().await, working().await);
    host.publish(json!({})).await;
    assert_eq!(host.poll(json!({})).await.ok()["traceparent"], "");
    host.enrol("a", &agent.url, json!({"capabilities": ["work.pushed"]}))
        .await;
    host.invoke("work.pushed", json!({})).await.result();
    assert_eq!(agent.seen()[0].headers.get("traceparent"), None);
}

#[tokio::test]
async fn later_traceparent_version_and_tracestate_reach_agents_and_workers() {
    let (mut host, agent) = (Host::start().await, working().await);
    host.enrol("a", &agent.url, json!({"capabilities": ["work.pushed"]}))
        .await;
    for (path, task_type) in [("invoke", "work.pushed"), ("tasks", WORK)] {
        let request = host
            .request(Method::POST, path)
            .header("traceparent", format!("01-{IDS}-01-later"))
            .header("tracestate", "rojo=1")
            .header("tracestate", "congo=2");
        Answer::to(request.json(&task(json!({"task_type": task_type}))))
            .await
            .unwrap()
            .ok();
    }
    host.restart().await;
    let (lease, headers) = (host.poll(json!({})).await.ok(), &agent.seen()[0].headers);
    for (name, expected) in [
        ("traceparent", &*format!("00-{IDS}-01")),
        ("tracestate", "rojo=1,congo=2"),
    ] {
        assert_eq!(
            headers.get(name).map(|value| value.to_str().unwrap()),
            Some(expected)
        );
        assert_eq!(lease[name], expected);
    }
}
