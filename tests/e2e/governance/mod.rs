//! Lifecycle, search, the gates, Git sync and the audit log.

mod audit;
mod behavior;
mod checkout;
mod contract;
mod generated;
mod lifecycle;
mod recordings;
mod search;
mod startup;
mod sync;
mod traces;

use serde_json::{Value, json};

use crate::harness::{Answer, Api, guest, manifest};

/// A manifest of the skill `echo` at a version, with `fields` put over it.
fn echo_manifest(version: &str, mut fields: Value) -> String {
    fields["version"] = version.into();
    manifest("echo", fields)
}

async fn register_echo(api: &Api, version: &str, fields: Value) -> Answer {
    api.register(echo_manifest(version, fields), Some(&guest("echo")))
        .await
}

async fn set_status(api: &Api, version: &str, status: &str) -> Answer {
    api.put(
        &format!("skills/echo/{version}/status"),
        json!({"status": status}),
    )
    .await
}

/// The version that answers a caller who names none.
async fn answering(api: &Api, task_type: &str) -> Value {
    api.invoke(task_type, json!({"income": 1})).await.ok()["route"]["version"].take()
}

/// `NAME@VERSION` of each skill that a query lists.
async fn listed(api: &Api, query: &str) -> Vec<String> {
    ids(&api.get(&format!("skills?{query}")).await.ok())
}

fn ids(page: &Value) -> Vec<String> {
    let id = |skill: &Value| {
        format!(
            "{}@{}",
            skill["name"].as_str().unwrap(),
            skill["version"].as_str().unwrap()
        )
    };
    page["skills"].as_array().unwrap().iter().map(id).collect()
}

async fn audited(api: &Api, query: &str) -> Vec<Value> {
    api.get(&format!("audit?{query}")).await.ok()["entries"]
        .as_array()
        .unwrap()
        .clone()
}
