//! The OpenAPI document, held against the host by schemathesis.

use serde_json::{Value, json};

use crate::harness::{
    Api, Host, Upstream, example_skill, guest, manifest, patient, python_client, repository, run,
};

fn operations(document: &Value) -> impl Iterator<Item = (String, &Value)> {
    document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .flat_map(|(path, item)| {
            let methods = item.as_object().unwrap().iter();
            methods.map(move |(method, operation)| {
                (format!("{} {path}", method.to_uppercase()), operation)
            })
        })
}

#[tokio::test]
async fn the_document_needs_no_token_and_the_manual_lists_all_of_it() {
    let host = Host::start().await;
    let document = Api::new(&host.url, "none").get("/openapi.json").await.ok();
    assert_eq!(document["openapi"], "3.1.0");
    let task = &document["components"]["schemas"]["TaskRequest"];
    assert_eq!(task["required"], json!(["task_type", "payload"]));
    let manual = std::fs::read_to_string(repository().join("docs/api.md")).unwrap();
    let mut ids = std::collections::HashSet::new();
    for (request, operation) in operations(&document) {
        assert!(
            manual.contains(&format!("`{request}`")),
            "docs/api.md lacks `{request}`"
        );
        assert!(
            ids.insert(operation["operationId"].as_str().unwrap()),
            "{request}"
        );
        // With a catch-all, no answer could be undocumented.
        assert_eq!(operation["responses"].get("default"), None, "{request}");
        let mut statuses = operation["responses"].as_object().unwrap().keys();
        assert!(
            statuses.any(|status| status.starts_with('2')),
            "{request} has no success"
        );
    }
}

#[tokio::test]
async fn schemathesis_finds_no_5xx_when_no_request_asks_for_one() {
    fuzz("not_a_server_error", &[("FUZZ_ASK_FOR_NO_5XX", "")]).await;
}

#[tokio::test]
async fn any_5xx_that_schemathesis_finds_is_one_that_its_request_asked_for() {
    fuzz("every_5xx_is_asked_for", &[]).await;
}

/// Both runs also check that no answer is undocumented.
async fn fuzz(check: &str, env: &[(&str, &str)]) {
    let host = Host::with_config(patient("")).await;
    let own_server = Upstream::answering(json!({})).await;
    let (tax, wasm) = example_skill("calculate_tax");
    host.register(tax, Some(&wasm)).await.ok();
    for name in ["echo", "spare"] {
        host.register(manifest(name, json!({})), Some(&guest("echo")))
            .await
            .ok();
    }
    let task = host
        .post(
            "tasks?wait_ms=60000",
            json!({"task_type": "echo", "payload": [1]}),
        )
        .await
        .ok();
    host.post(
        "agents",
        json!({"node_id": "node", "capabilities": ["work"], "ttl": 600}),
    )
    .await
    .ok();
    let caller = host
        .key(json!({"name": "caller", "role": "agent", "group": "callers"}))
        .await;
    let settings = format!(
        r#"
        headers = {{ Authorization = "Bearer {admin}" }}
        # Values that exist, so that it gets past 404 and checks the answers that succeed.
        [dictionaries]
        provided = {{ values = ["echo", "calculate_tax"] }}
        # Only this one is retired and rolled back, so the others always have a provider.
        skills = {{ values = ["spare"] }}
        versions = {{ values = ["1.0"] }}
        tasks = {{ values = [{task_id}] }}
        nodes = {{ values = ["node"] }}
        [parameters]
        "path.name" = {{ dictionary = "skills", probability = 0.7 }}
        "path.version" = {{ dictionary = "versions", probability = 0.7 }}
        "path.id" = {{ dictionary = "tasks", probability = 0.5 }}
        "path.node_id" = {{ dictionary = "nodes", probability = 0.5 }}
        "body.task_type" = {{ dictionary = "provided", probability = 0.7 }}
        # This key's group has no workers, which a direct call would wait a minute for.
        [[operations]]
        include-operation-id = ["invoke", "call_tool"]
        headers = {{ Authorization = "Bearer {caller}" }}
        parameters = {{ "path.name" = {{ dictionary = "provided", probability = 0.7 }} }}
        "#,
        admin = host.token,
        caller = caller.token,
        task_id = task["task_id"],
    );
    std::fs::write(host.path("schemathesis.toml"), settings).unwrap();

    let checks = format!(
        "{check},status_code_conformance,content_type_conformance,response_schema_conformance"
    );
    let ran = run(python_client()
        .current_dir(host.path(""))
        .env(
            "SCHEMATHESIS_HOOKS",
            repository().join("tests/clients/fuzz_hooks.py"),
        )
        .env("FUZZ_OWN_SERVER", &own_server.url)
        .env("FUZZ_PROVIDED", "echo,calculate_tax")
        .envs(env.iter().copied())
        .args([
            "-m",
            "schemathesis.cli",
            "run",
            &format!("{}/openapi.json", host.url),
        ])
        .args(["--checks", &checks])
        .args([
            "--phases",
            "coverage,fuzzing",
            "--max-examples",
            "25",
            "--seed",
            "1",
        ])
        .args(["--suppress-health-check", "all", "--request-timeout", "300"]))
    .await
    .ok();
    eprintln!("{}", ran.stdout);
    let count = operations(&host.get("/openapi.json").await.ok()).count();
    assert!(ran.stdout.contains(&format!("Tested: {count}")));
    let agents = host.get("agents").await.ok();
    for agent in agents["agents"].as_array().unwrap() {
        let endpoint = agent["endpoint"].as_str();
        assert!(
            endpoint.is_none_or(|url| url.starts_with(&own_server.url)),
            "{agent}"
        );
    }
    assert!(!host.log().contains("panicked"), "{}", host.log());
}
