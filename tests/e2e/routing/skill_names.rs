//! A skill's name and its task type are one route and one permission.

use serde_json::{Value, json};

use super::stage::*;
use crate::harness::{Api, Host, guest, manifest, run, skillhost};

async fn list_tool_names(api: &Api) -> Vec<Value> {
    let list = api.get("tools?format=anthropic").await.ok();
    let tools = list["tools"].as_array().unwrap();
    tools.iter().map(|tool| tool["name"].clone()).collect()
}

#[tokio::test]
async fn call_by_name_uses_the_agents_template_and_escalation_of_the_task_type() {
    let config = "[tasks.'work.do']\nescalate = {}\ndegraded_response = { total = 0 }";
    let (host, agent) = (Host::with_config(config).await, working().await);
    let limits = json!({"runtime_constraints": {"max_memory_mb": 8}});
    host.register(contract("1.0", &[], limits), Some(&guest("memory_eater")))
        .await
        .ok();
    let by_name = json!({"task_type": "work"});
    host.call(by_name.clone())
        .await
        .refused(502, "degraded", "");
    host.reaches(&host.publish(by_name.clone()).await, "escalated")
        .await;

    host.enrol("a", &agent.url, json!({})).await;
    assert_eq!(host.answerer(by_name).await, "a");
    assert_eq!(received(&agent, 0).await["task_type"], WORK);
}

#[tokio::test]
async fn stored_task_published_by_name_is_leased_to_a_worker_of_the_task_type() {
    let host = Host::start().await;
    host.register(contract("1.0", &[], json!({})), None)
        .await
        .ok();
    let id = host.publish(json!({"task_type": "work"})).await;
    let lease = host.poll(json!({"wait_ms": 10_000})).await.ok();
    assert_eq!(
        (&lease["task"]["task_id"], &lease["task"]["task_type"]),
        (&json!(id), &json!(WORK))
    );
}

#[tokio::test]
async fn may_call_of_a_name_or_a_type_permits_both_and_no_other_skill() {
    let host = Host::start().await;
    let register = async |name| {
        let fields = json!({"task_type": "shared.echo"});
        host.register(manifest(name, fields), Some(&guest("echo")))
            .await
            .ok()
    };
    register("first").await;
    let by_type = host
        .key(json!({"name": "by-type", "role": "agent", "may_call": ["shared.*"]}))
        .await;
    let by_name = host
        .key(json!({"name": "by-name", "role": "agent", "may_call": ["first"]}))
        .await;
    by_type.invoke("first", json!(1)).await.result();
    by_name.invoke("shared.echo", json!(1)).await.result();

    register("second").await;
    for task_type in ["second", "shared.echo"] {
        by_name
            .invoke(task_type, json!(1))
            .await
            .refused(403, "forbidden", "may_call");
    }
}

#[tokio::test]
async fn contract_is_listed_as_a_tool_only_in_groups_that_have_a_provider() {
    let host = Host::start().await;
    host.register(manifest("work.do", json!({})), None)
        .await
        .ok();
    let (dev, prod) = (
        host.agent_key("d", "dev").await,
        host.agent_key("p", "prod").await,
    );
    dev.poll(json!({"wait_ms": 0})).await.ok();
    assert_eq!(list_tool_names(&dev).await.len(), 1);
    assert_eq!(list_tool_names(&prod).await, [] as [Value; 0]);
}

#[tokio::test]
async fn authors_alias_gives_no_access_to_the_agents_of_its_task_type() {
    let (host, agent) = (Host::start().await, working().await);
    let author = host
        .key(json!({"name": "author", "role": "author", "may_call": ["work"]}))
        .await;
    author
        .register(contract("1.0", &[], json!({})), None)
        .await
        .ok();
    host.enrol("a", &agent.url, json!({})).await;
    author
        .invoke("work", json!({}))
        .await
        .refused(503, "no_provider", "");
    author
        .call(json!({}))
        .await
        .refused(403, "forbidden", "may_call");
    assert!(agent.seen().is_empty());
}

#[tokio::test]
async fn restore_halts_a_task_by_name_whose_types_agents_are_not_idempotent() {
    let (host, agent) = (
        Host::with_config("tasks.'work.do'.order = ['agents']").await,
        working().await,
    );
    host.register(
        contract("1.0", &[], json!({"idempotent": true})),
        Some(&guest("echo")),
    )
    .await
    .ok();
    host.enrol("a", &agent.url, json!({})).await;
    host.beat("a", json!({"status": "draining"})).await.ok();
    let id = host.publish(json!({"task_type": "work"})).await;
    host.cli(&["backup", "pending.backup"]).await.ok();
    let args = ["restore", "pending.backup", "--data-dir", "restored"];
    let output = run(skillhost(&host.path("")).args(args)).await.ok();
    assert!((output.stdout + &output.stderr).contains(&id));
}
