//! What becomes of a node's id and name once its key is revoked, or the node is gone.

use serde_json::{Value, json};

use super::{QUICK, SLOW, Site, publish};
use crate::harness::{Api, PATIENCE, until};

const REGISTRATION: &str = "POST /api/v1/agents ";

impl Site {
    async fn provider(&self, name: &str) -> Api {
        let key = json!({"name": name, "role": "agent", "may_provide": ["site.*"]});
        self.edge.key(key).await
    }

    async fn hub_lists(&self, node_id: &str) -> bool {
        let list = self.hub.get("agents").await.ok();
        let mut nodes = list["agents"].as_array().unwrap().iter();
        nodes.any(|node| node["node_id"] == node_id)
    }

    /// Enough to free whatever the edge would free.
    async fn sweeps(&self) {
        let lists = || self.link.requests("GET /api/v1/agents ");
        let before = lists();
        until("the edge has swept", async || lists() >= before + 6).await;
    }
}

fn poll(node_id: &str, wait_ms: u64) -> Value {
    json!({"node_id": node_id, "capabilities": ["site.read"], "wait_ms": wait_ms})
}

fn node(node_id: &str, name: &str) -> Value {
    json!({"node_id": node_id, "name": name, "capabilities": ["site.read"], "ttl": 86400})
}

async fn until_it_registers(api: &Api, node: Value) {
    until("the id and name are free", async || {
        api.post("agents", node.clone()).await.status == 201
    })
    .await;
}

#[tokio::test]
async fn revoking_a_key_ends_its_polls_and_removes_and_frees_its_nodes_at_once() {
    let site = Site::start(SLOW).await;
    let (ada, bob) = (site.provider("ada").await, site.provider("bob").await);
    ada.post("agents", node("w2", "reader")).await.ok();
    bob.post("agents", node("w3", "stays")).await.ok();
    let (polled, ()) = tokio::join!(ada.post("leases", poll("w1", 60_000)), async {
        until("the poll waits", async || site.hub_lists("w1").await).await;
        bob.delete("keys/ada")
            .await
            .refused(403, "forbidden", "admin");
        site.edge.delete("keys/ada").await.ok();
        publish(&site.hub, json!({"task_type": "site.read", "payload": 1})).await;
    });
    assert_eq!(polled.status, 204, "{}", polled.text);
    assert!(!site.hub_lists("w1").await && !site.hub_lists("w2").await);
    bob.post("agents/w3/heartbeat", json!({})).await.ok();
    bob.post("agents", node("w2", "reader")).await.ok();
    let lease = bob.post("leases", poll("w1", 60_000)).await.ok();
    assert_eq!(lease["task"]["payload"], 1);
}

#[tokio::test]
async fn a_revoked_keys_poll_ends_even_if_the_hub_cannot_be_told() {
    let site = Site::start(SLOW).await;
    let ada = site.provider("ada").await;
    site.link.hold(Some("DELETE"));
    let polling = async {
        let polled = tokio::time::timeout(PATIENCE, ada.post("leases", poll("w1", 300_000)));
        assert_eq!(polled.await.unwrap().status, 204);
        assert!(site.hub_lists("w1").await);
        site.link.hold(None);
    };
    tokio::join!(polling, async {
        until("the poll waits", async || site.hub_lists("w1").await).await;
        site.edge.delete("keys/ada").await.ok();
    });
}

#[tokio::test]
async fn a_registration_that_is_on_its_way_when_its_key_is_revoked_leaves_no_node() {
    let site = Site::start(SLOW).await;
    let ada = site.provider("ada").await;
    site.link.hold(Some(REGISTRATION));
    let revoking = async {
        until("it is sent", async || site.link.requests(REGISTRATION) == 1).await;
        site.edge.delete("keys/ada").await.ok();
    };
    tokio::join!(ada.post("agents", node("w1", "w1")), revoking, async {
        until("it is revoked", async || {
            ada.get("whoami").await.status == 401
        })
        .await;
        site.link.hold(None);
    });
    assert!(!site.hub_lists("w1").await);
}

#[tokio::test]
async fn a_key_revoked_in_an_outage_loses_its_nodes_afterwards_and_its_namesake_inherits_none() {
    let mut site = Site::start(QUICK).await;
    let ada = site.provider("ada").await;
    ada.post("agents", node("w1", "reader")).await.ok();
    site.cut_off(1).await;
    site.edge.delete("keys/ada").await.ok();
    let namesake = site.provider("ada").await;
    namesake
        .post("leases", poll("w1", 0))
        .await
        .refused(503, "no_provider", "revoked key's");
    namesake
        .post("agents/w1/heartbeat", json!({}))
        .await
        .refused(404, "not_found", "register it again");

    site.edge.restart().await;
    site.link.mend();
    until("the node has left", async || !site.hub_lists("w1").await).await;
    until_it_registers(&site.provider("bob").await, node("w1", "reader")).await;
}

#[tokio::test]
async fn a_revocation_spares_the_node_of_another_hub_key_that_has_taken_the_id() {
    let site = Site::with_key(SLOW, json!({"name": "site", "role": "admin"})).await;
    let ada = site.edge.key(json!({"name": "ada", "role": "admin"})).await;
    ada.post("agents", node("w1", "w1")).await.ok();
    site.hub.delete("agents/w1").await.ok();
    site.hub.post("agents", node("w1", "w1")).await.ok();
    site.edge.delete("keys/ada").await.ok();
    assert!(site.hub_lists("w1").await);
}

#[tokio::test]
async fn an_id_and_a_name_are_free_once_the_hub_has_dropped_their_node() {
    let site = Site::start(QUICK).await;
    let (ada, bob) = (site.provider("ada").await, site.provider("bob").await);
    ada.post("agents", node("dies", "first")).await.ok();
    ada.post("agents", node("lives", "second")).await.ok();
    site.hub.delete("agents/dies").await.ok();
    until_it_registers(&bob, node("dies", "first")).await;
    bob.post("agents", node("lives", "third"))
        .await
        .refused(403, "forbidden", "another key");
}

#[tokio::test]
async fn a_name_stays_taken_when_it_passes_to_its_keys_next_node() {
    let site = Site::start(QUICK).await;
    let (ada, bob) = (site.provider("ada").await, site.provider("bob").await);
    ada.post("agents", node("old", "reader")).await.ok();
    ada.post("agents", node("new", "reader")).await.ok();
    ada.delete("agents/old").await.refused(404, "not_found", "");
    site.sweeps().await;
    bob.post("agents", node("rival", "reader"))
        .await
        .refused(403, "forbidden", "another key");
    ada.delete("agents/new").await.ok();
    bob.post("agents", node("rival", "reader")).await.ok();
}

#[tokio::test]
async fn a_node_whose_registration_has_yet_to_reach_the_hub_stays_its_keys() {
    let site = Site::start(QUICK).await;
    let (ada, bob) = (site.provider("ada").await, site.provider("bob").await);
    site.link.hold(Some(REGISTRATION));
    let (registered, ()) = tokio::join!(ada.post("agents", node("w1", "reader")), async {
        site.sweeps().await;
        site.link.hold(None);
    });
    registered.ok();
    for rival in [node("w1", "other"), node("w2", "reader")] {
        bob.post("agents", rival)
            .await
            .refused(403, "forbidden", "another key");
    }
}
