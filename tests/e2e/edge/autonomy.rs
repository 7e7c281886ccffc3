//! `fallback_mode = "direct"`.

use serde_json::json;

use super::{QUICK, Site, ended, greeting, publish, work};
use crate::harness::{Answer, Host, example_skill, guest, manifest, run, skillhost, until};

fn direct() -> String {
    format!("{QUICK}fallback_mode = 'direct'\n")
}

#[tokio::test]
async fn the_fifth_failed_connection_in_a_row_lets_the_edge_run_a_cached_skill_and_say_so() {
    let mut site = Site::start("[edge]\nfallback_mode = 'direct'\nretry_ms = 3600000").await;
    let at_hub = site.edge.post("invoke", greeting()).await.ok();
    assert!(at_hub["route"]["edge"].is_null());
    site.link.cut().await;
    site.edge.restart().await;
    // The start makes one or two tries of its own.
    let (outcome, failures) = loop {
        let answer = site.edge.post("invoke", greeting()).await;
        let failures = site.state().await["failed_connections"].as_u64().unwrap();
        if answer.status == 200 {
            break (answer.ok(), failures);
        }
        answer.refused(503, "no_provider", "out of reach");
        assert!(failures <= 5);
    };
    assert!(failures >= 5);
    assert_eq!(outcome["result"]["message"], at_hub["result"]["message"]);
    assert_eq!(
        (&outcome["route"]["edge"], &outcome["route"]["route_to"]),
        (&json!(true), &json!("local"))
    );
}

#[tokio::test]
async fn only_a_task_that_was_never_sent_runs_at_the_edge() {
    let mut site = Site::start(&direct()).await;
    site.link.lose_receipts(true);
    let sent = publish(&site.edge, greeting()).await;
    site.cut_off(1).await;
    site.edge.restart().await;
    let (unsent, uncached) = (
        publish(&site.edge, greeting()).await,
        publish(&site.edge, work(json!(1))).await,
    );
    assert_eq!(ended(&site.edge, &unsent).await["route"]["edge"], true);
    assert_eq!(site.edge.get(&sent).await.ok()["status"], "pending");
    site.edge
        .post(&format!("{sent}/cancel"), json!({}))
        .await
        .refused(503, "no_provider", "handed on");
    assert_eq!(site.state().await["waiting"], 2);

    site.link.lose_receipts(false);
    site.link.mend();
    let task = ended(&site.edge, &sent).await;
    assert!(
        task["status"] == "succeeded" && task["route"]["edge"].is_null(),
        "{task}"
    );
    assert_eq!(
        ended(&site.edge, &uncached).await["route"]["route_to"],
        "doer"
    );
    assert_eq!(site.hub.get(&unsent).await.status, 404);
    assert!(site.edge.post("invoke", greeting()).await.ok()["route"]["edge"].is_null());
}

#[tokio::test]
async fn a_skill_at_the_edge_has_the_edges_grants_and_not_the_hubs() {
    let mut site = Site::start(&format!("{}[skills.hello_world]\nmax_fuel = 10", direct())).await;
    site.edge.post("invoke", greeting()).await.result();
    site.cut_off(5).await;
    site.edge
        .post("invoke", greeting())
        .await
        .refused(502, "fuel_exhausted", "");
}

#[tokio::test]
async fn the_cache_follows_the_hubs_statuses_and_default_majors() {
    let mut site = Site::start(&direct()).await;
    let wasm = example_skill("hello_world").1;
    for version in ["1.0", "2.0", "3.0"] {
        site.hub
            .register(manifest("greet", json!({"version": version})), Some(&wasm))
            .await
            .ok();
    }
    site.hub
        .register(
            manifest("draft", json!({"status": "draft"})),
            Some(&guest("echo")),
        )
        .await
        .ok();
    site.hub
        .put("skills/greet/default-major", json!({"major": 2}))
        .await
        .ok();
    site.hub
        .put(
            "skills/hello_world/1.0/status",
            json!({"status": "disabled"}),
        )
        .await
        .ok();
    until("the edge has seen the last change", async || {
        site.edge.get("skills/hello_world/1.0").await.json["status"] == "disabled"
    })
    .await;
    site.cut_off(5).await;
    let outcome = site.edge.invoke("greet", json!({"name": "Ada"})).await.ok();
    assert_eq!(outcome["route"]["version"], "2.0.0");
    site.edge
        .post("invoke", greeting())
        .await
        .refused(503, "no_provider", "");
    assert_eq!(site.edge.get("skills/draft/1.0").await.status, 404);
}

#[tokio::test]
async fn an_mcp_call_needs_the_hub_until_the_edge_may_run_skills() {
    let mut site = Site::start(QUICK).await;
    let call = async |site: &Site| {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "hello_world", "arguments": {"name": "Ada"}}});
        let request = site
            .edge
            .request(reqwest::Method::POST, "/mcp")
            .header("accept", "application/json, text/event-stream");
        Answer::to(request.json(&message)).await.unwrap().text
    };
    assert!(call(&site).await.contains("Hello, Ada"));
    site.cut_off(5).await;
    assert!(call(&site).await.contains("out of reach"));
    site.edge.reconfigure(&direct()).await;
    assert!(call(&site).await.contains("Hello, Ada"));
}

#[tokio::test]
async fn an_ordinary_hosts_store_is_never_overwritten_by_a_hubs_catalog() {
    let mut host = Host::start().await;
    host.register(manifest("own", json!({})), None).await.ok();
    host.signal(rustix::process::Signal::TERM);
    host.exit().await;
    let mut edge = skillhost(&host.path(""));
    edge.args(["serve", "--listen", "127.0.0.1:0", "--upstream", &host.url])
        .env("SKILLHOST_UPSTREAM_TOKEN", &host.token);
    run(&mut edge).await.failed("its own --data-dir");
    host.restart().await;
    assert_eq!(host.get("skills/own/1.0").await.ok()["status"], "active");
}
