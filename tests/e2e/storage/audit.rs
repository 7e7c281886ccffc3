//! The size of the audit log.

use serde_json::{Value, json};

use crate::harness::{Host, manifest, until};

async fn list_entries(host: &Host) -> Vec<Value> {
    serde_json::from_value(host.get("audit").await.ok()["entries"].take()).unwrap()
}

#[tokio::test]
async fn audit_entry_with_a_large_field_is_truncated() {
    let host = Host::start().await;
    let patterns = Vec::from_iter((0..2000).map(|index| format!("{index:0>100}")));
    host.key(json!({"name": "wide", "role": "agent", "may_call": patterns}))
        .await;
    let author = host.key(json!({"name": "ada", "role": "author"})).await;
    let skill = manifest("report", json!({}));
    author.register(skill, None).await.ok();
    let change = json!({"status": "staged", "allowed_agents": vec!["wide"; 10_000]});
    author.put("skills/report/1.0/status", change).await.ok();

    let entries = list_entries(&host).await;
    for entry in &entries {
        let size = entry.to_string().len();
        assert!(size < 9000, "a {} entry has {size} bytes", entry["action"]);
    }
    let issued = entries.iter().find(|entry| entry["subject"] == "wide");
    let detail = &issued.unwrap()["detail"];
    assert_eq!(detail["role"], "agent");
    assert_eq!(
        detail["may_call"]["bytes"],
        json!(patterns).to_string().len()
    );
}

#[tokio::test]
async fn expired_audit_entries_are_deleted_except_the_latest_grant() {
    let grant = |quota_mb: u32| format!("[skills.report]\nstate_quota_mb = {quota_mb}\n");
    let mut host = Host::with_config(grant(1)).await;
    host.reconfigure(&grant(2)).await;
    until("both grants are logged", async || {
        list_entries(&host).await.len() == 3
    })
    .await;
    let latest_grant = list_entries(&host).await.remove(0);
    host.key(json!({"name": "ada", "role": "agent"})).await;

    let config = format!("{}[audit]\nretention_ms = 1\n", grant(2));
    std::fs::write(host.path("skillhost.toml"), config).unwrap();
    host.restart().await;
    until("only the latest grant remains", async || {
        list_entries(&host).await == std::slice::from_ref(&latest_grant)
    })
    .await;
}
