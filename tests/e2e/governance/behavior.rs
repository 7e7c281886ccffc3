//! The behaviour gate.

use reqwest::Method;
use serde_json::{Value, json};

use super::{answering, audited, register_echo};
use crate::harness::{
    Answer, Api, Host, Setup, Upstream, example_skill, guest, manifest, run, skillhost,
};

fn tax(version: &str, incomes: &[u64]) -> String {
    let examples: Vec<Value> = incomes
        .iter()
        .map(|income| json!({"input": {"income": income}}))
        .collect();
    manifest("tax", json!({"version": version, "examples": examples}))
}

async fn register(host: &Host, version: &str, formula: &str, incomes: &[u64]) -> Answer {
    host.register(tax(version, incomes), Some(&guest(formula)))
        .await
}

fn verdict(registration: &Value) -> (&str, u64) {
    (
        registration["gate"]["behavior"].as_str().unwrap(),
        registration["gate"]["cases_compared"].as_u64().unwrap(),
    )
}

#[tokio::test]
async fn a_flat_tax_in_place_of_a_progressive_one_is_refused_until_it_is_accepted() {
    let host = Host::with_config("[tasks.tax]\nfall_back_to_older_versions = true").await;
    register(&host, "2.0", "progressive_tax", &[1000, 100_000])
        .await
        .ok();
    // Dropping the examples in 2.1 does not free 2.2 of them.
    assert_eq!(
        verdict(&register(&host, "2.1", "progressive_tax", &[]).await.ok()),
        ("unchanged", 2)
    );
    let problem = register(&host, "2.2", "flat_tax", &[]).await.refused(
        409,
        "behavior_change",
        "register it as 3.0.0",
    );
    let difference = json!({"input": {"income": 100_000}, "old": {"tax": 20_000}, "new": {"tax": 10_000, "band": "flat"}, "detail": "/tax: expected 20000, got 10000"});
    assert_eq!(
        problem["gate"]["comparisons"][0]["differences"],
        json!([difference])
    );
    assert_eq!(answering(&host, "tax").await, "2.1.0");

    let accept = async |reason: &'static str| {
        let form = Api::upload(tax("2.2", &[]), Some(&guest("flat_tax")))
            .text("accept_behavior_change", reason);
        Answer::to(host.request(Method::POST, "skills").multipart(form))
            .await
            .unwrap()
    };
    accept(" ")
        .await
        .refused(400, "bad_request", "must say something");
    assert_eq!(
        verdict(&accept("the law changed").await.ok()),
        ("accepted", 2)
    );
    let entry = &audited(&host, "action=behavior_change_accepted").await[0];
    assert_eq!(
        [
            &entry["actor"],
            &entry["subject"],
            &entry["detail"]["reason"]
        ],
        ["admin", "tax@2.2.0", "the law changed"]
    );

    let explained = host
        .post(
            "explain",
            json!({"task_type": "tax", "payload": {"income": 1}}),
        )
        .await
        .ok();
    assert!(
        explained["others"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("behaviour change"),
        "{explained}"
    );
    let failed = host
        .invoke("tax", json!({}))
        .await
        .refused(502, "skill_failed", "no income");
    assert_eq!(
        failed["attempts"].as_array().unwrap().len(),
        1,
        "the old formula must not stand in"
    );
}

#[tokio::test]
async fn an_added_field_and_a_shared_failure_are_no_difference_and_no_case_is_unverified() {
    let host = Host::start().await;
    let examples = json!([{"input": {"income": 1000}}, {"input": {}, "error": "skill_failed"}]);
    host.register(
        manifest("tax", json!({"examples": examples})),
        Some(&guest("progressive_tax")),
    )
    .await
    .ok();
    assert_eq!(
        verdict(&register(&host, "1.1", "flat_tax", &[]).await.ok()),
        ("unchanged", 2)
    );
    register(&host, "1.2", "progressive_tax", &[])
        .await
        .refused(409, "behavior_change", "/band");

    register(&host, "2.0", "progressive_tax", &[]).await.ok();
    assert_eq!(
        verdict(&register(&host, "2.1", "flat_tax", &[]).await.ok()),
        ("unverified", 0)
    );
}

#[tokio::test]
async fn a_changed_default_is_caught_and_a_wider_bound_is_not() {
    let host = Host::start().await;
    let fields = |rate: Value| json!({"contract": {"input_schema": {"properties": {"rate": rate}}, "output_schema": {}}});
    let mut first = fields(json!({"maximum": 5, "default": 1}));
    first["examples"] = json!([{"input": {}}, {"input": {"rate": 7}, "error": "invalid_input"}]);
    register_echo(&host, "1.0", first).await.ok();
    register_echo(&host, "1.1", fields(json!({"maximum": 5, "default": 2})))
        .await
        .refused(409, "behavior_change", "/rate");
    register_echo(&host, "1.1", fields(json!({"maximum": 9, "default": 1})))
        .await
        .ok();
}

#[tokio::test]
async fn a_fix_is_measured_against_what_callers_get_and_not_the_version_that_was_pulled() {
    let host = Host::start().await;
    register(&host, "1.0", "progressive_tax", &[100_000])
        .await
        .ok();
    let mistake = manifest(
        "tax",
        json!({"version": "1.1", "accept_behavior_change": "simpler"}),
    );
    host.register(mistake, Some(&guest("flat_tax"))).await.ok();
    host.cli(&["rollback", "tax"]).await.ok();
    assert_eq!(
        verdict(&register(&host, "1.2", "progressive_tax", &[]).await.ok()),
        ("unchanged", 1)
    );
}

#[tokio::test]
async fn recorded_calls_are_replayed_only_while_the_operator_asks_for_them() {
    let host = Host::start().await;
    register(&host, "1.0", "progressive_tax", &[]).await.ok();
    host.invoke("tax", json!({"income": 70_000})).await.ok();
    host.reconfigure("[skills.tax]\nrecord_calls = 10").await;
    for income in [5, 5, 80_000] {
        host.invoke("tax", json!({"income": income})).await.ok();
    }
    let problem = register(&host, "1.1", "flat_tax", &[]).await.refused(
        409,
        "behavior_change",
        r#"{"income":80000}"#,
    );
    assert_eq!(verdict(&problem), ("changed", 2));
    host.reconfigure("").await;
    assert_eq!(
        verdict(&register(&host, "1.1", "flat_tax", &[]).await.ok()),
        ("unverified", 0)
    );
}

#[tokio::test]
async fn a_replay_uses_the_recorded_answers_and_never_the_network() {
    let rates = Upstream::answering(json!({"USD": 7})).await;
    let url = &rates.url;
    let host = Host::with_config(format!("[skills.tax]\nrecord_calls = 5\nallowed_hosts = ['{url}']\nconfig.rates_url = '{url}/latest'")).await;
    let (_, wasm) = example_skill("calculate_tax");
    let version = |version| {
        manifest(
            "tax",
            json!({"version": version, "config": ["rates_url"], "runtime_constraints": {"allowed_hosts": [url]}}),
        )
    };
    host.register(version("1.0"), Some(&wasm)).await.ok();
    assert_eq!(
        host.invoke(
            "tax",
            json!({"income": 100, "tax_rate": 0.1, "currency": "USD"})
        )
        .await
        .result()["tax_amount"],
        70
    );
    assert_eq!(
        verdict(&host.register(version("1.1"), Some(&wasm)).await.ok()),
        ("unchanged", 1)
    );
    assert_eq!(rates.seen().len(), 1);
}

#[tokio::test]
async fn a_replay_uses_the_recorded_answers_of_nested_calls_unless_the_guest_holds_a_secret() {
    for (secrets, expected) in [
        (json!([]), ("unchanged", 1)),
        (json!(["key"]), ("unverified", 0)),
    ] {
        let config = "[skills.probe]\nrecord_calls = 5\ncalls = ['tax']\nsecrets.key.env = 'KEY'";
        let host = Host::with(Setup {
            config: config.into(),
            env: vec![("KEY".into(), "hunter2".into())],
            ..Setup::default()
        })
        .await;
        let fields = |version| json!({"version": version, "calls": ["tax"], "secrets": secrets});
        host.add_probe("probe", fields("1.0")).await;
        register(&host, "1.0", "flat_tax", &[]).await.ok();
        let call = json!({"op": "call", "task_type": "tax", "payload": {"income": 100}});
        assert_eq!(host.probe(call).await.result()["tax"], 10);
        host.cli(&["status", "tax@1.0", "disabled"]).await.ok();
        assert_eq!(
            verdict(&host.add_probe("probe", fields("1.1")).await),
            expected
        );
    }
}

#[tokio::test]
async fn check_compares_behaviour_when_both_components_are_there() {
    let folder = tempfile::tempdir().unwrap();
    for (name, version) in [("progressive_tax", "2.1"), ("flat_tax", "2.2")] {
        let fields = json!({"version": version, "component": format!("{name}.wasm"), "examples": [{"input": {"income": 100_000}}]});
        std::fs::write(
            folder.path().join(format!("{name}.yaml")),
            manifest("tax", fields),
        )
        .unwrap();
        std::fs::write(folder.path().join(format!("{name}.wasm")), guest(name)).unwrap();
    }
    let check = async || {
        run(skillhost(folder.path()).args(["check", "progressive_tax.yaml", "flat_tax.yaml"])).await
    };
    let refused = check().await;
    assert!(
        refused.code == Some(1) && refused.stdout.contains("behavior_change"),
        "{refused:#?}"
    );
    std::fs::remove_file(folder.path().join("progressive_tax.wasm")).unwrap();
    assert!(check().await.ok().stdout.contains("unverified"));
}

#[tokio::test]
async fn a_draft_is_not_the_measure_while_callers_get_another_version() {
    let host = Host::start().await;
    register(&host, "1.0", "progressive_tax", &[100_000])
        .await
        .ok();
    let trial = manifest(
        "tax",
        json!({"version": "1.1", "status": "draft", "accept_behavior_change": "a trial"}),
    );
    host.register(trial, Some(&guest("flat_tax"))).await.ok();
    register(&host, "1.2", "flat_tax", &[]).await.refused(
        409,
        "behavior_change",
        "tax@1.0.0 -> tax@1.2.0",
    );
}
