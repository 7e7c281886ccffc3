//! Several hosts on one PostgreSQL.

mod connection;
mod failover;
mod failures;
mod pooler;
mod sharing;

use serde_json::{Value, json};

use crate::harness::{Api, Host, Postgres, Setup};

async fn host_on(database: &Postgres, config: &str) -> Host {
    start_host_at(&database.url, config).await
}

async fn start_host_at(storage_url: &str, config: &str) -> Host {
    Host::with(Setup {
        config: config.into(),
        args: vec!["--storage".into(), storage_url.into()],
        ..Setup::default()
    })
    .await
}

async fn three_hosts(config: &str) -> (Postgres, [Host; 3]) {
    let database = Postgres::start();
    let hosts = tokio::join!(
        host_on(&database, config),
        host_on(&database, config),
        host_on(&database, config)
    );
    (database, hosts.into())
}

/// Gives the task's path.
async fn publish(api: &Api, task: Value) -> String {
    format!(
        "tasks/{}",
        api.post("tasks", task).await.ok()["task_id"]
            .as_str()
            .unwrap()
    )
}

fn poll(node_id: &str, task_type: &str) -> Value {
    json!({"node_id": node_id, "capabilities": [task_type], "wait_ms": 60_000, "lease_ms": 120_000})
}
