//! A database that is replaced by a copy without its last transactions.

use rustix::process::Signal;
use serde_json::json;

use super::{host_on, publish, start_host_at};
use crate::harness::{Api, Postgres, Upstream, manifest, until};

/// Two tasks that are pending in the database's copy, and that finish in the original.
struct Payments {
    agent: Upstream,
    unsafe_task_path: String,
    idempotent_task_path: String,
}

impl Payments {
    async fn submit(host: &Api) -> Self {
        let idempotent_task = json!({"task_type": "pay", "payload": "again", "idempotent": true});
        Self {
            agent: Upstream::answering(json!("paid")).await,
            unsafe_task_path: publish(host, json!({"task_type": "pay", "payload": "once"})).await,
            idempotent_task_path: publish(host, idempotent_task).await,
        }
    }

    async fn register_agent(&self, host: &Api) {
        let node = json!({"node_id": "payer", "endpoint": self.agent.url, "capabilities": ["pay"], "ttl": 600});
        until("the store accepts the agent", async || {
            host.post("agents", node.clone()).await.status < 300
        })
        .await;
    }

    async fn finish_both(&self, host: &Api) {
        self.register_agent(host).await;
        for path in [&self.unsafe_task_path, &self.idempotent_task_path] {
            let task = host.get(&format!("{path}?wait_ms=60000")).await;
            assert_eq!(task.result(), "paid");
        }
    }

    async fn assert_only_idempotent_task_repeats(&self, host: &Api) {
        self.register_agent(host).await;
        let wait_for_task = async |path| host.get(&format!("{path}?wait_ms=60000")).await;
        let idempotent_task = wait_for_task(&self.idempotent_task_path).await;
        assert_eq!(idempotent_task.result(), "paid");
        let unsafe_task = wait_for_task(&self.unsafe_task_path).await.ok();
        assert_eq!(
            unsafe_task["error"]["code"], "outcome_unknown",
            "{unsafe_task}"
        );
        let count_deliveries = |payload: &str| {
            let requests = self.agent.seen().into_iter();
            requests
                .filter(|request| request.json["payload"] == payload)
                .count()
        };
        assert_eq!(
            [count_deliveries("once"), count_deliveries("again")],
            [1, 2]
        );
    }
}

#[tokio::test]
async fn host_started_on_a_promoted_lagging_standby_repeats_only_idempotent_tasks() {
    let primary = Postgres::start();
    let mut host = host_on(&primary, "").await;
    let payments = Payments::submit(&host).await;
    let standby = primary.start_standby();
    standby.stop_replication();
    payments.finish_both(&host).await;
    host.signal(Signal::KILL);
    host.exit().await;
    primary.crash();
    standby.promote();

    let mut host = host_on(&standby, "").await;
    payments.assert_only_idempotent_task_repeats(&host).await;
    let (_, task_id) = payments.unsafe_task_path.split_once('/').unwrap();
    assert!(host.log().contains(task_id), "{}", host.log());

    // The failover is handled once: a later restart halts nothing.
    let path = publish(&host, json!({"task_type": "later", "payload": 1})).await;
    host.restart().await;
    assert!(!host.log().contains("failed over"), "{}", host.log());
    assert_eq!(host.get(&path).await.ok()["error"], json!(null));
}

#[tokio::test]
async fn running_hosts_follow_a_promoted_lagging_standby_and_repeat_only_idempotent_tasks() {
    let primary = Postgres::start();
    let standby = primary.start_standby();
    let url = format!(
        "postgres://skillhost@127.0.0.1:{},127.0.0.1:{}/postgres",
        primary.port, standby.port
    );
    let (first, second) = (start_host_at(&url, "").await, start_host_at(&url, "").await);
    let payments = Payments::submit(&first).await;
    until("the standby has both tasks", async || {
        standby.run_sql("SELECT count(*) FROM tasks") == "2"
    })
    .await;
    standby.stop_replication();
    payments.finish_both(&first).await;
    first.register(manifest("lost", json!({})), None).await.ok();
    primary.crash();
    standby.promote();

    payments.assert_only_idempotent_task_repeats(&first).await;
    for host in [&first, &second] {
        until("the host forgets the lost skill", async || {
            host.get("skills/lost/1.0").await.status == 404
        })
        .await;
    }
}

#[tokio::test]
async fn host_started_on_a_loaded_dump_repeats_only_idempotent_tasks() {
    let (original, copy) = (Postgres::start(), Postgres::start());
    let host = host_on(&original, "").await;
    let payments = Payments::submit(&host).await;
    copy.run_sql(&original.dump());
    payments.finish_both(&host).await;

    let host = host_on(&copy, "").await;
    payments.assert_only_idempotent_task_repeats(&host).await;
}

#[tokio::test]
async fn planned_switchover_keeps_pending_tasks() {
    let primary = Postgres::start();
    let mut host = host_on(&primary, "").await;
    let payments = Payments::submit(&host).await;
    host.signal(Signal::TERM);
    host.exit().await;
    // The step that docs/cluster.md gives.
    primary.run_sql("DELETE FROM settings WHERE name = 'postgres_history'");
    let standby = primary.start_standby();
    primary.crash();
    standby.promote();

    payments.finish_both(&*host_on(&standby, "").await).await;
    assert_eq!(payments.agent.seen().len(), 2);
}
