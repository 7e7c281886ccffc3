//! How much an edge asks of its hub.

use std::time::Instant;

use serde_json::json;

use super::{QUICK, SLOW, Site, publish};
use crate::harness::{guest, manifest, until};

impl Site {
    async fn until_cached(&self, name: &str) {
        until("the edge has the skill", async || {
            self.edge.get(&format!("skills/{name}/1.0")).await.status == 200
        })
        .await;
    }

    async fn add_at_hub(&self, name: &str, wasm: &[u8]) {
        let manifest = manifest(name, json!({}));
        self.hub.register(manifest, Some(wasm)).await.ok();
    }
}

#[tokio::test]
async fn a_busy_hub_is_tried_once_a_second_and_not_asked_about_the_tasks_that_it_has() {
    let site = Site::start(SLOW).await;
    site.hub.reconfigure("[queue]\nmax_tasks = 8").await;
    let rounds = || site.link.requests("/whoami");
    let (before, start) = (rounds(), Instant::now());
    for _ in 0..40 {
        publish(
            &site.edge,
            json!({"task_type": "nobody.does", "payload": 1}),
        )
        .await;
    }
    assert_eq!(site.state().await["waiting"], 36);
    until("it has tried again", async || rounds() >= before + 4).await;
    // The first round may have come after the first tasks.
    assert!(site.link.requests("GET /api/v1/tasks/") <= 4);
    // A slow machine only widens this bound.
    assert!(rounds() - before <= start.elapsed().as_secs() as usize + 4);
}

#[tokio::test]
async fn an_edge_learns_how_a_task_ended_without_being_asked() {
    let mut site = Site::start(QUICK).await;
    let path = publish(
        &site.edge,
        json!({"task_type": "nobody.does", "payload": 1}),
    )
    .await;
    site.hub
        .post(&format!("{path}/cancel"), json!({}))
        .await
        .ok();
    let before = site.link.requests("/whoami");
    until("rounds have passed", async || {
        site.link.requests("/whoami") >= before + 3
    })
    .await;
    site.cut_off(1).await;
    assert_eq!(site.edge.get(&path).await.ok()["status"], "cancelled");
}

#[tokio::test]
async fn a_component_that_skills_share_is_downloaded_once() {
    let (mut site, wasm) = (Site::start(QUICK).await, guest("echo"));
    site.cut_off(1).await;
    let before = site.link.requests("/component");
    site.add_at_hub("first", &wasm).await;
    site.add_at_hub("second", &wasm).await;
    site.link.mend();
    site.until_cached("second").await;
    site.add_at_hub("later", &wasm).await;
    site.until_cached("later").await;
    assert_eq!(site.link.requests("/component"), before + 1);
}

/// The same component, with a custom section of 33 MB. Two fill one of the edge's commits.
fn padded(mut wasm: Vec<u8>, filler: u8) -> Vec<u8> {
    // The section's id, its size as LEB128, and its name.
    wasm.extend([0, 0x80, 0x80, 0xc0, 0x10, 1, b'x']);
    wasm.resize(wasm.len() + (33 << 20) - 2, filler);
    wasm
}

#[tokio::test]
async fn a_shared_component_outlasts_the_pruning_of_the_version_that_brought_it() {
    let direct = format!("{QUICK}fallback_mode = 'direct'\nmax_failures = 1");
    let (mut site, wasm) = (Site::start(&direct).await, guest("echo"));
    site.add_at_hub("a_pruned", &wasm).await;
    site.until_cached("a_pruned").await;
    site.cut_off(1).await;
    let disabled = json!({"status": "disabled"});
    site.hub
        .put("skills/a_pruned/1.0/status", disabled)
        .await
        .ok();
    let pruned = site.hub.post("prune", json!({})).await.ok();
    assert_eq!(pruned["versions"].as_array().unwrap().len(), 1);
    site.add_at_hub("b_large", &padded(wasm.clone(), 1)).await;
    site.add_at_hub("c_large", &padded(wasm.clone(), 2)).await;
    site.add_at_hub("d_heir", &wasm).await;
    site.link.mend();
    site.until_cached("d_heir").await;

    site.cut_off(1).await;
    site.edge.restart().await;
    assert_eq!(site.edge.invoke("d_heir", json!(7)).await.result(), 7);
}
