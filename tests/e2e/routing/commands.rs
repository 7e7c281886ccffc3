//! `skillhost tasks`, `agents` and `invoke --explain`.

use serde_json::{Value, json};

use super::stage::*;
use crate::harness::Host;

#[track_caller]
fn assert_row(table: &str, cells: &[&str]) {
    assert!(
        table
            .lines()
            .any(|row| cells.iter().all(|cell| row.contains(cell))),
        "{table}"
    );
}

async fn publish(host: &Host, flags: &[&str]) -> crate::harness::Ran {
    host.cli(&[&["tasks", "publish", WORK, "--input", "{}"], flags].concat())
        .await
}

#[tokio::test]
async fn tasks_publishes_lists_cancels_and_waits() {
    let (host, agent) = (Host::start().await, working().await);
    let flags = ["--priority", "high", "--idempotency-key", "k"];
    let id = publish(&host, &flags).await.ok().stdout.trim().to_owned();
    assert_eq!(publish(&host, &flags).await.ok().stdout.trim(), id);
    assert_row(
        &host.cli(&["tasks"]).await.ok().stdout,
        &[&id, WORK, "pending"],
    );
    assert_eq!(
        host.cli(&["tasks", "get", &id, "--json"]).await.json()["priority"],
        "high"
    );
    assert_row(
        &host.cli(&["tasks", "cancel", &id]).await.ok().stdout,
        &[&id, "cancelled"],
    );
    host.cli(&["tasks", "wait", &id]).await.failed("cancelled");
    host.enrol("a", &agent.url, json!({})).await;
    assert_eq!(
        publish(&host, &["--wait"]).await.json(),
        json!({"total": 1})
    );
    let page = host
        .cli(&["tasks", "list", "--status", "cancelled", "--json"])
        .await
        .json();
    assert_eq!(
        (&page["tasks"][0]["task_id"], &page["tasks"][1]),
        (&json!(id), &Value::Null)
    );
}

#[tokio::test]
async fn tasks_resolves_an_escalation_and_never_prints_a_template_as_a_result() {
    let host = Host::with_config("tasks.'work.do'.escalate = {}").await;
    let id = host.publish(json!({"timeout_ms": 1})).await;
    host.reaches(&id, "escalated").await;
    host.cli(&["tasks", "resolve", &id, "--result", "-5"])
        .await
        .ok();
    assert_eq!(host.cli(&["tasks", "wait", &id]).await.json(), -5);
    host.reconfigure("tasks.'work.do'.degraded_response = { total = 0 }")
        .await;
    assert_eq!(
        publish(&host, &["--wait", "--timeout-ms", "1"])
            .await
            .failed("degraded")
            .stdout,
        ""
    );
}

#[tokio::test]
async fn agents_lists_and_removes() {
    let host = Host::start().await;
    host.enrol("ledger-1", &dead_end(), serving("2.1")).await;
    assert_row(
        &host.cli(&["agents"]).await.ok().stdout,
        &["ledger-1", "healthy", "work.do@2.1.0"],
    );
    host.cli(&["agents", "remove", "ledger-1"]).await.ok();
    assert_eq!(
        host.cli(&["agents", "--json"]).await.json()["agents"],
        json!([])
    );
    host.cli(&["agents", "remove", "ledger-1"])
        .await
        .failed("no node ledger-1");
}

#[tokio::test]
async fn explain_names_the_winner_and_why_each_other_lost() {
    let (host, agent) = (Host::start().await, working().await);
    for node in ["cool-1", "hot-1"] {
        host.enrol(node, &agent.url, json!({})).await;
    }
    host.demote("hot-1").await;
    let table = host
        .cli(&["invoke", WORK, "--input", "{}", "--explain"])
        .await
        .ok()
        .stdout;
    assert_row(&table, &["yes", "cool-1"]);
    assert_row(&table, &["no", "hot-1", "demoted"]);
    let nobody = host
        .cli(&["invoke", "work_do", "--input", "{}", "--explain"])
        .await;
    assert!(
        nobody.stderr.contains("Did you mean work.do?"),
        "{nobody:?}"
    );
    assert!(agent.seen().is_empty());
}
