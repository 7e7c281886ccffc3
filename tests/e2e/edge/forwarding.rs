//! The same API, with the hub in reach, and what the edge's key does not lend.

use reqwest::Method;
use serde_json::json;

use super::{QUICK, Site, ended, greeting, publish, work};
use crate::harness::{Answer, Host, manifest, run, skillhost};

#[tokio::test]
async fn the_hub_takes_a_task_id_once_and_only_from_its_caller_with_its_body() {
    let site = Site::start(QUICK).await;
    let task = |payload: u32| json!({"task_type": "work", "payload": payload, "task_id": "0190d6a0-0000-7000-8000-000000000001"});
    let owner = site
        .hub
        .key(json!({"name": "owner", "role": "agent"}))
        .await;
    let other = site
        .hub
        .key(json!({"name": "other", "role": "agent"}))
        .await;
    let at_once =
        futures_util::future::join_all((0..8).map(|_| owner.post("tasks", task(1)))).await;
    assert!(
        at_once
            .iter()
            .all(|answer| answer.status == 202 || answer.json["code"] == "overloaded")
    );
    let path = publish(&owner, task(1)).await;
    assert_eq!(ended(&owner, &path).await["task_id"], task(1)["task_id"]);
    assert_eq!(owner.post("tasks?wait_ms=1", task(1)).await.result(), 1);
    owner
        .post("tasks", task(2))
        .await
        .refused(409, "conflict", "another body");
    other
        .post("tasks", task(1))
        .await
        .refused(409, "conflict", "another caller");
    site.hub
        .post("tasks", task(1))
        .await
        .refused(409, "conflict", "another caller");
    owner
        .post("invoke", task(1))
        .await
        .refused(400, "bad_request", "stored tasks");
    assert_eq!(site.agent.seen().len(), 1);
}

#[tokio::test]
async fn every_front_door_of_an_edge_leads_to_the_hub() {
    let site = Site::start(QUICK).await;
    let edge = &site.edge;
    assert_eq!(edge.post("invoke", work(json!(1))).await.result(), 1);
    assert_eq!(
        edge.post("explain", work(json!(1))).await.ok()["chosen"]["route_to"],
        "doer"
    );
    assert!(
        edge.post("tools/hello_world", json!({"name": "Ada"}))
            .await
            .ok()["route"]["edge"]
            .is_null()
    );
    let task = edge.post("tasks?wait_ms=60000", work(json!(2))).await.ok();
    assert_eq!(
        (&task["result"], &task["caller"]),
        (&json!(2), &json!("admin"))
    );
    let at_hub = site
        .hub
        .get(&format!("tasks/{}", task["task_id"].as_str().unwrap()))
        .await
        .ok();
    assert_eq!(at_hub["caller"], "site");
    edge.post(
        "tasks",
        json!({"task_type": "hello_world", "payload": {"name": 1}}),
    )
    .await
    .refused(422, "invalid_input", "");
    assert_eq!(
        edge.get("tasks").await.ok()["tasks"]
            .as_array()
            .unwrap()
            .len(),
        1
    );

    let nobodys = publish(edge, json!({"task_type": "nobody.does", "payload": 1})).await;
    assert_eq!(
        edge.post(&format!("{nobodys}/cancel"), json!({}))
            .await
            .ok()["status"],
        "cancelled"
    );
    assert_eq!(site.hub.get(&nobodys).await.ok()["status"], "cancelled");
    assert_eq!(edge.get("jwks").await.ok(), site.hub.get("jwks").await.ok());
    edge.delete("tasks")
        .await
        .refused(405, "bad_request", "does not take");
}

#[tokio::test]
async fn callers_keep_to_their_own_lists_tasks_and_idempotency_keys() {
    let site = Site::start(QUICK).await;
    let ada = site.edge.key(json!({"name": "ada", "role": "agent"})).await;
    let bob = site
        .edge
        .key(json!({"name": "bob", "role": "agent", "may_call": ["work"]}))
        .await;
    for path in ["invoke", "explain", "tasks"] {
        bob.post(path, greeting())
            .await
            .refused(403, "forbidden", "may_call");
    }
    let keyed = async |api: &crate::harness::Api, payload: u32| {
        Answer::to(
            api.request(Method::POST, "tasks")
                .header("idempotency-key", "k")
                .json(&work(json!(payload))),
        )
        .await
        .unwrap()
    };
    let id = keyed(&ada, 1).await.ok()["task_id"].take();
    assert_eq!(keyed(&ada, 1).await.ok()["task_id"], id);
    keyed(&ada, 2)
        .await
        .refused(409, "conflict", "another body");

    let path = format!("tasks/{}", id.as_str().unwrap());
    bob.get(&path).await.refused(404, "not_found", "");
    bob.post(&format!("{path}/cancel"), json!({}))
        .await
        .refused(404, "not_found", "");
    bob.post(
        "tasks",
        json!({"task_type": "work", "payload": 1, "task_id": id}),
    )
    .await
    .refused(409, "conflict", "another caller");
    assert_eq!(bob.get("tasks").await.ok()["tasks"], json!([]));
    assert_ne!(keyed(&bob, 1).await.ok()["task_id"], id);
    ada.post(&format!("{path}/resolve"), json!({"result": 1}))
        .await
        .refused(403, "forbidden", "operator");
}

#[tokio::test]
async fn a_hub_key_with_a_higher_role_serves_only_callers_who_have_that_role() {
    let site = Site::with_key(QUICK, json!({"name": "site", "role": "admin"})).await;
    let author = site
        .edge
        .key(json!({"name": "ada", "role": "author"}))
        .await;
    for path in ["invoke", "tasks"] {
        author
            .post(path, work(json!(1)))
            .await
            .refused(403, "forbidden", "role agent");
    }
    author
        .register(manifest("fresh", json!({})), None)
        .await
        .refused(403, "forbidden", "admin");
    author.get("keys").await.refused(403, "forbidden", "admin");
    assert_eq!(site.hub.get("tasks").await.ok()["tasks"], json!([]));

    site.edge
        .register(manifest("fresh", json!({})), None)
        .await
        .ok();
    assert_eq!(
        site.hub.get("skills/fresh/1.0").await.ok()["registered_by"],
        "site"
    );
    site.edge.get("skills/fresh/1.0").await.ok();
}

#[tokio::test]
async fn a_worker_serves_the_hub_through_the_edge_within_its_own_rights() {
    let site = Site::start(QUICK).await;
    let key = async |name: &str| {
        site.edge
            .key(json!({"name": name, "role": "agent", "may_provide": ["site.*"]}))
            .await
    };
    let (ada, bob) = (key("ada").await, key("bob").await);
    let poll =
        |task_type: &str| json!({"node_id": "w1", "capabilities": [task_type], "wait_ms": 60000});
    ada.post("leases", poll("work"))
        .await
        .refused(403, "forbidden", "may_provide");

    let path = publish(&site.hub, json!({"task_type": "site.read", "payload": 1})).await;
    let lease = ada.post("leases", poll("site.read")).await.ok();
    let lease = format!("leases/{}", lease["lease_id"].as_str().unwrap());
    ada.post(&format!("{lease}/extend"), json!({})).await.ok();
    ada.post(&format!("{lease}/complete"), json!({"result": 7}))
        .await
        .ok();
    assert_eq!(ended(&site.hub, &path).await["result"], 7);

    bob.post("leases", poll("site.read"))
        .await
        .refused(403, "forbidden", "another key");
    let namesake = json!({"node_id": "w2", "name": "w1", "capabilities": ["site.read"]});
    bob.post("agents", namesake)
        .await
        .refused(403, "forbidden", "another key");
    bob.post("agents/w1/heartbeat", json!({}))
        .await
        .refused(403, "forbidden", "another key");
    bob.delete("agents/w1")
        .await
        .refused(403, "forbidden", "another key");
    ada.post("agents/w1/heartbeat", json!({})).await.ok();
    ada.delete("agents/w1").await.ok();
    bob.post(
        "agents",
        json!({"node_id": "w1", "capabilities": ["site.read"], "metadata": {"a": 1}}),
    )
    .await
    .ok();
    let metadata = async |api: &crate::harness::Api| {
        api.get("agents").await.ok()["agents"][1]["metadata"].take()
    };
    assert_eq!(
        (metadata(&bob).await, metadata(&ada).await),
        (json!({"a": 1}), json!({}))
    );
}

#[tokio::test]
async fn the_hub_token_may_be_in_a_file_and_an_edge_without_one_says_what_to_set() {
    let hub = Host::start().await;
    let edge = Host::with(crate::harness::Setup {
        config: "[edge]\ntoken = { file = 'hub.token' }".into(),
        files: vec![("hub.token".into(), format!("{}\n", hub.token))],
        args: vec!["--upstream".into(), hub.url.clone()],
        ..Default::default()
    })
    .await;
    hub.get(&publish(&edge, work(json!(1))).await).await.ok();

    let folder = tempfile::tempdir().unwrap();
    run(skillhost(folder.path()).args([
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--upstream",
        &hub.url,
    ]))
    .await
    .failed("SKILLHOST_UPSTREAM_TOKEN");
}

#[tokio::test]
async fn a_reload_warns_that_a_rotated_hub_token_needs_a_restart() {
    let (hub, config) = (
        Host::start().await,
        "[edge]\ntoken = { file = 'hub.token' }",
    );
    let edge = Host::with(crate::harness::Setup {
        config: config.into(),
        files: vec![("hub.token".into(), hub.token.clone())],
        args: vec!["--upstream".into(), hub.url.clone()],
        ..Default::default()
    })
    .await;
    let warnings = async || {
        edge.reconfigure(&format!("{config}\nmax_failures = 9"))
            .await;
        edge.log()
            .matches("token changes only at a restart")
            .count()
    };
    assert_eq!(warnings().await, 0);
    std::fs::write(edge.path("hub.token"), "rotated").unwrap();
    assert_eq!([warnings().await, warnings().await], [1, 2]);
    assert!(!edge.log().contains("rotated"));
    hub.get(&publish(&edge, work(json!(1))).await).await.ok();
}
