//! Many agents and skills that come and go.

use std::collections::BTreeSet;

use serde_json::json;

use super::stage::*;
use crate::harness::{Host, manifest};

#[tokio::test]
async fn exactly_the_agents_that_stay_get_tasks_whatever_order_the_others_leave_in() {
    let (host, agent) = (Host::start().await, working().await);
    let (mut random, mut staying) = (fastrand::Rng::with_seed(9), BTreeSet::new());
    for _ in 0..150 {
        let node = format!("n{}", random.u8(..50));
        if random.bool() && staying.remove(&node) {
            host.delete(&format!("agents/{node}")).await.ok();
        } else {
            host.enrol(&node, &agent.url, json!({})).await;
            staying.insert(node);
        }
    }
    let mut answered = BTreeSet::new();
    for _ in &staying {
        answered.insert(host.answerer(json!({"strategy": "round_robin"})).await);
    }
    assert_eq!(answered, staying);

    let slip = async || host.invoke("work.od", json!({})).await.text;
    assert!(slip().await.contains("Did you mean work.do?"));
    for node in staying {
        host.delete(&format!("agents/{node}")).await.ok();
    }
    assert!(!slip().await.contains("Did you mean"));
}

#[tokio::test]
async fn a_near_miss_is_found_in_a_catalog_that_is_too_large_to_compare_in_full() {
    let host = Host::start().await;
    let names = (0..100).map(|nth| format!("ledger_{nth}"));
    for name in names.chain(["calculate_tax".into()]) {
        host.register(manifest(&name, json!({})), None).await.ok();
    }
    for slip in ["calculate_txa", "xalculate_tax"] {
        host.invoke(slip, json!({})).await.refused(
            503,
            "no_provider",
            "Did you mean calculate_tax?",
        );
    }
}

#[tokio::test]
async fn an_admin_reaches_a_node_of_any_group_by_its_id() {
    let host = Host::start().await;
    host.enrol("far", &dead_end(), json!({"group": "prod"}))
        .await;
    host.beat("far", json!({})).await.ok();
    host.delete("agents/far").await.ok();
    host.beat("far", json!({}))
        .await
        .refused(404, "not_found", "register it again");
}
