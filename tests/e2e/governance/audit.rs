//! The audit log.

use serde_json::{Value, json};

use super::{audited, register_echo, set_status};
use crate::harness::{Host, Setup, eventually, until};

fn lines(entries: &[Value]) -> Vec<String> {
    let line = |entry: &Value| {
        ["actor", "action", "subject"]
            .map(|field| entry[field].as_str().unwrap_or("-"))
            .join(" ")
    };
    entries.iter().rev().map(line).collect()
}

#[tokio::test]
async fn it_says_who_registered_promoted_granted_and_resolved_and_survives_a_crash() {
    let env = vec![("KEY".into(), "hunter2".into())];
    let escalating = "[tasks.review]\nescalate = {}\n";
    let mut host = Host::with(Setup {
        config: escalating.into(),
        env,
        ..Setup::default()
    })
    .await;
    let ada = host.key(json!({"name": "ada", "role": "author"})).await;
    let ops = host.key(json!({"name": "ops", "role": "operator"})).await;
    register_echo(&ada, "1.0", json!({})).await.ok();
    register_echo(&ada, "1.0", json!({})).await.ok();
    register_echo(
        &ada,
        "1.1",
        json!({"examples": [{"input": 1, "output": 2}]}),
    )
    .await
    .refused(422, "invalid_manifest", "example");
    register_echo(&ada, "2.0", json!({"status": "staged"}))
        .await
        .ok();
    set_status(&ops, "2.0", "active").await.ok();
    ops.put("skills/echo/default-major", json!({"major": 2}))
        .await
        .ok();
    host.reconfigure(&format!(
        "{escalating}[skills.echo]\nsecrets.key.env = 'KEY'\nconfig.region = 'private-value'"
    ))
    .await;
    until("the grant is logged", async || {
        !audited(&host, "action=granted").await.is_empty()
    })
    .await;
    let task = ada
        .post(
            "tasks",
            json!({"task_type": "review", "payload": {}, "timeout_ms": 1}),
        )
        .await
        .ok();
    let id = task["task_id"].as_str().unwrap();
    eventually("it is resolved", async || {
        (ops.post(&format!("tasks/{id}/resolve"), json!({"result": 1}))
            .await
            .status
            == 200)
            .then_some(())
    })
    .await;
    ops.get("audit").await.refused(403, "forbidden", "admin");
    host.delete("keys/ada").await.ok();

    host.restart().await;
    let entries = audited(&host, "").await;
    assert_eq!(
        lines(&entries),
        [
            "- key_issued admin",
            "admin key_issued ada",
            "admin key_issued ops",
            "ada registered echo@1.0.0",
            "ada registered echo@2.0.0",
            "ops status_changed echo@2.0.0",
            "ops promoted echo",
            "- granted echo",
            &format!("ops resolved {id}"),
            "admin key_revoked ada",
        ]
    );
    let text = json!(entries).to_string();
    assert!(
        !["hunter2", "private-value", &ada.token]
            .iter()
            .any(|private| text.contains(private)),
        "{text}"
    );

    let page = host
        .cli(&["audit", "echo", "--actor", "ops", "--limit", "1", "--json"])
        .await
        .json();
    assert_eq!(
        lines(page["entries"].as_array().unwrap()),
        ["ops promoted echo"]
    );
    assert_eq!(
        lines(
            &audited(
                &host,
                &format!("subject=echo&actor=ops&cursor={}", page["next"])
            )
            .await
        ),
        ["ops status_changed echo@2.0.0"]
    );
}
