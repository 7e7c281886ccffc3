//! Who may see a recorded call in a gate report.

use serde_json::json;

use crate::harness::{Api, Host, guest, manifest};

#[tokio::test]
async fn gate_report_shows_only_paths_and_counts_of_calls_that_the_reader_may_not_see() {
    let host = Host::with_config("[skills.payroll]\nowner = 'ada'\nrecord_calls = 10").await;
    let author = host
        .key(json!({"name": "ada", "role": "author", "group": "a"}))
        .await;
    let colleague = host
        .key(json!({"name": "bob", "role": "agent", "group": "a"}))
        .await;
    let outsider = host
        .key(json!({"name": "eve", "role": "agent", "group": "b"}))
        .await;
    let contract = json!({"input_schema": {}, "output_schema": {"properties": {"tax": {}}}});
    let register = async |key: &Api, component: &str, version: &str, reason: Option<&str>| {
        let status = if version == "1.0" { "active" } else { "draft" };
        let fields = json!({"version": version, "status": status, "contract": contract, "accept_behavior_change": reason});
        key.register(manifest("payroll", fields), Some(&guest(component)))
            .await
    };
    register(&author, "echo", "1.0", None).await.ok();
    for (caller, payload) in [
        (
            &outsider,
            json!({"confidential-key": 1, "income": 77_123_456}),
        ),
        (
            &outsider,
            json!({"income": 77_123_457, "tax": "confidential-value"}),
        ),
        (&colleague, json!({"confidential-without-income": 1})),
        (&author, json!({"income": 55_123_456})),
    ] {
        caller.invoke("payroll", payload).await.ok();
    }
    let assert_redacted = |text: &str| {
        assert!(
            !text.contains("confidential") && !text.contains("7712345"),
            "{text}"
        );
    };

    let refusal = register(&author, "flat_tax", "1.1", None).await;
    assert_redacted(&refusal.text);
    let problem = refusal.refused(409, "behavior_change", r#"{"income":55123456}"#);
    assert_eq!(
        problem["gate"]["comparisons"][0]["redacted_differences"],
        json!([{"path": "/*", "call_count": 2}, {"path": null, "call_count": 1}])
    );
    register(&host, "flat_tax", "1.1", None).await.refused(
        409,
        "behavior_change",
        "confidential-value",
    );

    let accepted = register(&author, "flat_tax", "1.1", Some("a trial")).await;
    assert_redacted(&accepted.text);
    assert_eq!(accepted.ok()["gate"]["behavior"], "accepted");
    assert_redacted(
        &author
            .get("skills/payroll/1.1/review")
            .await
            .ok()
            .to_string(),
    );
    assert_redacted(&host.get("audit").await.ok().to_string());
    assert_redacted(&host.log());
}

#[tokio::test]
async fn dry_run_names_a_declared_path_of_another_groups_call_without_its_values() {
    let host = Host::with_config("[skills.tax]\nowner = 'ada'\nrecord_calls = 10").await;
    let author = host
        .key(json!({"name": "ada", "role": "author", "group": "a"}))
        .await;
    let contract = json!({"input_schema": {}, "output_schema": {"properties": {"tax": {}}}});
    let first = manifest("tax", json!({"contract": contract}));
    author
        .register(first, Some(&guest("progressive_tax")))
        .await
        .ok();
    host.invoke("tax", json!({"income": 77_123_450})).await.ok();

    let second = json!({"version": "1.1", "contract": contract, "component": "tax.wasm"});
    std::fs::create_dir(host.path("skills")).unwrap();
    std::fs::write(host.path("skills/skill.yaml"), manifest("tax", second)).unwrap();
    std::fs::write(host.path("skills/tax.wasm"), guest("flat_tax")).unwrap();
    let output = host
        .cli(&["sync", "skills", "--dry-run", "--token", &author.token])
        .await;
    assert!(!output.stderr.contains("7712345"), "{output:#?}");
    output.failed("/tax differs in 1 of the recorded calls");
}
