//! The sample `calculate_tax`: one component, live and in a sandbox.

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::harness::{Host, Upstream, example_skill, sample};

/// The sample's manifest, with its rates service moved to `server`.
async fn host(server: &Upstream, granted: bool) -> Host {
    let url = &server.url;
    let hosts = Vec::from_iter(granted.then_some(url));
    let config = format!(
        "[skills.calculate_tax]\nallowed_hosts = {hosts:?}\nconfig.rates_url = '{url}/latest'"
    );
    let host = Host::with_config(config).await;
    let text = sample("calculate_tax.v2.1.yaml").replace("https://rates.example", url);
    let (_, wasm) = example_skill("calculate_tax");
    host.register(text + "config: [rates_url]\n", Some(&wasm))
        .await
        .ok();
    host
}

fn in_dollars() -> Value {
    json!({"income": 1000, "tax_rate": 0.2, "currency": "USD"})
}

#[tokio::test]
async fn one_component_looks_its_rate_up_or_uses_the_canned_one() {
    let server = Upstream::answering(json!({"USD": 7.0})).await;
    let host = host(&server, true).await;
    let task =
        json!({"task_type": "tax_calculation", "payload": in_dollars(), "variant": "sandbox"});
    let canned = host.post("invoke", task).await.ok();
    assert_eq!(canned["result"]["tax_amount"].as_f64(), Some(1440.0));
    assert_eq!(canned["result"]["cache_hit"], true);
    assert_eq!(canned["route"]["canned"], true);
    assert_eq!(server.connections(), 0);

    let live = host.invoke("tax_calculation", in_dollars()).await.ok();
    assert_eq!(live["result"]["tax_amount"].as_f64(), Some(1400.0));
    assert_eq!(live["result"]["cache_hit"], false);
    assert_eq!(live["route"]["canned"], false);
    assert_eq!(server.seen()[0].path, "/latest");
}

#[tokio::test]
async fn with_no_rate_to_be_had_it_fails() {
    let down = Upstream::start(async |_| StatusCode::SERVICE_UNAVAILABLE).await;
    let (other, good) = (json!({"EUR": 7.8}), json!({"USD": 7.0}));
    let (other, good) = (
        Upstream::answering(other).await,
        Upstream::answering(good).await,
    );
    for (server, granted) in [(down, true), (other, true), (good, false)] {
        let host = host(&server, granted).await;
        let answer = host.invoke("tax_calculation", in_dollars()).await;
        answer.refused(502, "skill_failed", "no rate for USD");
    }
}
