//! The behaviour gate without examples: changed defaults and generated inputs.

use serde_json::{Value, json};

use super::register_echo;
use crate::harness::{Host, example_skill, guest, manifest};

fn build_contract(properties: Value, required: &[&str]) -> Value {
    let input_schema = json!({"type": "object", "properties": properties, "required": required});
    json!({"input_schema": input_schema, "output_schema": {}})
}

#[tokio::test]
async fn changed_default_is_a_behavior_change_until_accepted_with_or_without_a_component() {
    let host = Host::start().await;
    let (_, wasm) = example_skill("calculate_tax");
    for (name, component) in [("tax", Some(&wasm[..])), ("agent_tax", None)] {
        let register = async |version: &str, rate: f64, reason: Option<&str>| {
            let properties = json!({"income": {"type": "number"}, "tax_rate": {"type": "number", "default": rate}});
            let contract = build_contract(properties, &["income"]);
            let fields =
                json!({"version": version, "contract": contract, "accept_behavior_change": reason});
            host.register(manifest(name, fields), component).await
        };
        register("1.0", 0.2, None).await.ok();
        let problem = register("1.1", 0.9, None).await.refused(
            409,
            "behavior_change",
            "the default of /tax_rate changed from 0.2 to 0.9",
        );
        assert_eq!(
            problem["gate"]["comparisons"][0]["default_changes"],
            json!([{"path": "/tax_rate", "variant": null, "old": 0.2, "new": 0.9}])
        );
        let accepted = register("1.1", 0.9, Some("the law changed")).await.ok();
        assert_eq!(accepted["gate"]["behavior"], "accepted");
        register("1.2", 0.9, None).await.ok();
    }
}

#[tokio::test]
async fn changed_formula_without_examples_is_found_on_generated_inputs() {
    let host = Host::start().await;
    let contract = build_contract(
        json!({"income": {"type": "integer", "minimum": 0}}),
        &["income"],
    );
    let register = async |version: &str, formula: &str| {
        let fields = json!({"version": version, "contract": contract});
        host.register(manifest("tax", fields), Some(&guest(formula)))
            .await
    };
    register("1.0", "progressive_tax").await.ok();
    let gate = register("1.1", "progressive_tax").await.ok()["gate"].take();
    assert_eq!(gate["behavior"], "unchanged");
    assert!(
        (3..=48).contains(&gate["cases_compared"].as_u64().unwrap()),
        "{gate}"
    );

    let first = register("1.2", "flat_tax")
        .await
        .refused(409, "behavior_change", "/tax");
    let second = register("1.2", "flat_tax")
        .await
        .refused(409, "behavior_change", "/tax");
    assert_eq!(first["gate"], second["gate"]);
}

#[tokio::test]
async fn generated_inputs_find_a_change_that_the_examples_miss() {
    let host = Host::start().await;
    let contract = build_contract(json!({"income": {"type": "integer"}}), &["income"]);
    let first = json!({"contract": contract, "examples": [{"input": {"income": 1000}}]});
    host.register(manifest("tax", first), Some(&guest("progressive_tax")))
        .await
        .ok();
    let second = json!({"version": "1.1", "contract": contract});
    host.register(manifest("tax", second), Some(&guest("flat_tax")))
        .await
        .refused(409, "behavior_change", "/tax");
}

#[tokio::test]
async fn input_that_also_accepts_null_is_admitted() {
    let host = Host::start().await;
    let build_fields = |types: Value| json!({"contract": build_contract(json!({"note": {"type": types}}), &["note"])});
    register_echo(&host, "1.0", build_fields(json!("string")))
        .await
        .ok();
    register_echo(&host, "1.1", build_fields(json!(["string", "null"])))
        .await
        .ok();
    let payload = json!({"note": null});
    assert_eq!(host.invoke("echo", payload.clone()).await.result(), payload);
}

#[tokio::test]
async fn enabling_assert_formats_on_an_input_with_a_format_is_a_breaking_change() {
    let host = Host::start().await;
    let mut contract = build_contract(json!({"day": {"type": "string", "format": "date"}}), &[]);
    register_echo(&host, "1.0", json!({"contract": contract}))
        .await
        .ok();
    contract["assert_formats"] = true.into();
    register_echo(&host, "1.1", json!({"contract": contract}))
        .await
        .refused(
            409,
            "breaking_change",
            "/day: the new schema asserts the format \"date\"",
        );
    register_echo(&host, "2.0", json!({"contract": contract}))
        .await
        .ok();
}
