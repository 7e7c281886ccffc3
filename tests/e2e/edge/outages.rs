//! Tasks wait at the edge, and each arrives once.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::json;

use super::{QUICK, Site, ended, greeting, publish, work};
use crate::harness::until;

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_tasks_of_an_edge_that_is_cut_off_and_killed_all_arrive_and_none_twice() {
    let mut site = Site::start(QUICK).await;
    site.cut_off(1).await;
    let mut paths = Vec::new();
    for batch in 0..20 {
        paths.extend(
            join_all((0..50).map(|n| publish(&site.edge, work(json!(batch * 50 + n))))).await,
        );
        if batch % 8 == 7 {
            site.edge.restart().await;
        }
    }
    site.edge.restart().await;
    assert_eq!(site.state().await["waiting"], 1000);
    assert!(site.agent.seen().is_empty());

    // The hub gets tasks that the edge is killed without having heard of.
    site.link.lose_receipts(true);
    site.link.mend();
    until("some have run", async || !site.agent.seen().is_empty()).await;
    site.edge.restart().await;
    site.link.lose_receipts(false);
    until("more have run", async || site.agent.seen().len() >= 300).await;
    site.edge.restart().await;

    site.all_delivered().await;
    for (number, path) in paths.iter().enumerate() {
        assert_eq!(ended(&site.edge, path).await["result"], number);
    }
    let runs = site.agent.seen();
    let ids: BTreeSet<_> = runs
        .iter()
        .map(|run| format!("tasks/{}", run.json["task_id"].as_str().unwrap()))
        .collect();
    assert_eq!((runs.len(), ids), (1000, paths.into_iter().collect()));
    let first = site.hub.get("tasks?limit=500").await.ok();
    let second = site
        .hub
        .get(&format!(
            "tasks?limit=500&cursor={}",
            first["next"].as_str().unwrap()
        ))
        .await
        .ok();
    assert!(
        second["next"].is_null(),
        "the hub has more than 1,000 tasks"
    );
}

#[tokio::test]
async fn by_default_nothing_runs_at_the_edge_and_a_wait_lasts_until_the_hub_is_back() {
    let mut site = Site::start(QUICK).await;
    site.cut_off(6).await;
    site.edge
        .post("invoke", greeting())
        .await
        .refused(503, "no_provider", "out of reach");
    let path = publish(&site.edge, greeting()).await;
    assert_eq!(
        site.edge.get(&format!("{path}?wait_ms=300")).await.ok()["status"],
        "pending"
    );
    let (task, ()) = tokio::join!(ended(&site.edge, &path), async { site.link.mend() });
    assert_eq!(task["status"], "succeeded");
    assert!(task["route"]["edge"].is_null());

    site.cut_off(1).await;
    assert_eq!(site.edge.get(&path).await.ok(), task);
}

#[tokio::test]
async fn a_waiting_task_can_be_cancelled_time_out_or_be_refused_and_then_never_runs() {
    let mut site = Site::start(QUICK).await;
    let leaver = site
        .edge
        .key(json!({"name": "leaver", "role": "agent"}))
        .await;
    site.cut_off(1).await;
    let cancelled = publish(&site.edge, work(json!(1))).await;
    let late = publish(
        &site.edge,
        json!({"task_type": "work", "payload": 2, "timeout_ms": 50}),
    )
    .await;
    let unfit = publish(
        &site.edge,
        json!({"task_type": "hello_world", "payload": {"name": 3}}),
    )
    .await;
    let orphan = publish(&leaver, work(json!(4))).await;
    site.edge
        .post(&format!("{cancelled}/cancel"), json!({}))
        .await
        .ok();
    site.edge.delete("keys/leaver").await.ok();
    assert_eq!(ended(&site.edge, &late).await["error"]["code"], "timeout");

    site.link.mend();
    site.all_delivered().await;
    assert_eq!(ended(&site.edge, &cancelled).await["status"], "cancelled");
    assert_eq!(
        ended(&site.edge, &unfit).await["error"]["code"],
        "invalid_input"
    );
    assert_eq!(
        ended(&site.edge, &orphan).await["error"]["code"],
        "forbidden"
    );
    assert_eq!(site.hub.get("tasks").await.ok()["tasks"], json!([]));
}

#[tokio::test]
async fn an_edge_holds_no_more_than_its_queue_allows() {
    let mut site = Site::start(&format!("{QUICK}[queue]\nmax_tasks = 4")).await;
    site.cut_off(1).await;
    publish(&site.edge, work(json!(1))).await;
    publish(&site.edge, work(json!(2))).await;
    site.edge
        .post("tasks", work(json!(3)))
        .await
        .refused(503, "overloaded", "queue.max_tasks");
}

#[tokio::test]
async fn a_revoked_hub_key_keeps_tasks_waiting_and_gives_no_autonomy() {
    let site = Site::start(&format!(
        "{QUICK}fallback_mode = 'direct'\nmax_failures = 1"
    ))
    .await;
    site.hub.delete("keys/site").await.ok();
    publish(&site.edge, greeting()).await;
    site.edge
        .post("invoke", greeting())
        .await
        .refused(503, "no_provider", "edge.token");
    let state = site.state().await;
    assert_eq!(
        (&state["waiting"], &state["autonomous"]),
        (&json!(1), &json!(false))
    );
}
