//! An edge, its hub, and the link between them.

mod access;
mod autonomy;
mod callbacks;
mod forwarding;
mod link;
mod nodes;
mod outages;
mod traffic;

use serde_json::{Value, json};

use crate::harness::{Api, Host, Setup, Upstream, example_skill, until};
use link::Link;

const QUICK: &str = "[edge]\nretry_ms = 100\n";

/// Nothing that waits for the interval happens during a test.
const SLOW: &str = "[edge]\nretry_ms = 3600000\n";

struct Site {
    hub: Host,
    link: Link,
    edge: Host,
    /// Provides `work` at the hub, and answers with the payload.
    agent: Upstream,
}

impl Site {
    async fn start(config: &str) -> Self {
        Self::with_key(
            config,
            json!({"name": "site", "role": "agent", "may_provide": ["*"]}),
        )
        .await
    }

    async fn with_key(config: &str, key: Value) -> Self {
        let hub = Host::start().await;
        let agent = Upstream::start(async |seen| axum::Json(seen.json["payload"].clone())).await;
        let node = json!({"node_id": "doer", "endpoint": agent.url, "capabilities": ["work"], "ttl": 86400});
        hub.post("agents", node).await.ok();
        let (manifest, wasm) = example_skill("hello_world");
        hub.register(manifest, Some(&wasm)).await.ok();
        let link = Link::to(&hub.url);
        let edge = Host::with(Setup {
            config: config.into(),
            args: vec!["--upstream".into(), link.url.clone()],
            env: vec![("SKILLHOST_UPSTREAM_TOKEN".into(), hub.key(key).await.token)],
            ..Setup::default()
        })
        .await;
        until("the edge has the hub's skills", async || {
            edge.get("skills/hello_world/1.0").await.status == 200
        })
        .await;
        Self {
            hub,
            link,
            edge,
            agent,
        }
    }

    async fn state(&self) -> Value {
        self.edge.get("edge").await.ok()
    }

    /// Cuts the link, and waits until this many connections in a row have failed.
    async fn cut_off(&mut self, failures: u64) {
        self.link.cut().await;
        until("the edge finds the link cut", async || {
            self.state().await["failed_connections"].as_u64() >= Some(failures)
        })
        .await;
    }

    async fn all_delivered(&self) {
        until("nothing waits", async || self.state().await["waiting"] == 0).await;
    }
}

fn work(payload: Value) -> Value {
    json!({"task_type": "work", "payload": payload})
}

fn greeting() -> Value {
    json!({"task_type": "hello_world", "payload": {"name": "Ada"}})
}

/// Gives the task's path.
async fn publish(api: &Api, task: Value) -> String {
    let answer = api.post("tasks", task).await;
    assert_eq!(answer.status, 202, "{}", answer.text);
    format!("tasks/{}", answer.json["task_id"].as_str().unwrap())
}

async fn ended(api: &Api, path: &str) -> Value {
    api.get(&format!("{path}?wait_ms=60000")).await.ok()
}
