//! Agents, workers and tasks of one type, as these tests need them.

use std::sync::LazyLock;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use crate::harness::{Answer, Api, Upstream, eventually, manifest};

pub const WORK: &str = "work.do";

fn over(mut base: Value, fields: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    base
}

pub fn task(fields: Value) -> Value {
    over(json!({"task_type": WORK, "payload": {}}), fields)
}

pub fn registration(node: &str, endpoint: &str, fields: Value) -> Value {
    over(
        json!({"node_id": node, "endpoint": endpoint, "capabilities": [WORK], "ttl": 3600}),
        fields,
    )
}

/// The fields of a registration that serves one version.
pub fn serving(version: &str) -> Value {
    json!({"capabilities": [{"task_type": WORK, "version": version}]})
}

/// A manifest whose payload may have these integer fields, and whose result needs a `total`.
pub fn contract(version: &str, inputs: &[&str], fields: Value) -> String {
    let properties: Value = inputs
        .iter()
        .map(|name| (*name, json!({"type": "integer"})))
        .collect();
    let output = json!({"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]});
    let schemas = json!({"input_schema": {"type": "object", "properties": properties}, "output_schema": output});
    manifest(
        "work",
        over(
            json!({"task_type": WORK, "version": version, "contract": schemas}),
            fields,
        ),
    )
}

/// An address that refuses connections. It stays bound, so that nothing else can come to have it.
pub fn dead_end() -> String {
    static SOCKET: LazyLock<TcpSocket> = LazyLock::new(|| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        socket
    });
    format!("http://{}", SOCKET.local_addr().unwrap())
}

pub async fn working() -> Upstream {
    Upstream::answering(json!({"total": 1})).await
}

pub async fn failing() -> Upstream {
    Upstream::start(async |_| StatusCode::INTERNAL_SERVER_ERROR).await
}

pub async fn hanging() -> Upstream {
    Upstream::start(|_| std::future::pending::<()>()).await
}

/// Starts an agent that responds to every request with `status` and the JSON text `body`.
pub async fn start_agent_with_status(status: u16, body: &'static str) -> Upstream {
    Upstream::start(move |_| std::future::ready((StatusCode::from_u16(status).unwrap(), body)))
        .await
}

/// Returns a response that is cut off, as when the server dies after reading the request.
pub fn build_truncated_response() -> Response {
    let chunks = futures_util::stream::iter([Ok("{"), Err(std::io::Error::other("truncated"))]);
    Response::new(Body::from_stream(chunks))
}

/// Returns the probe's operation that posts to `url`.
pub fn build_post_op(url: &str) -> Value {
    json!({"op": "fetch", "url": url, "body": "charge"})
}

/// Returns the manifest fields that ask for access to `url`.
pub fn build_network_request(url: &str, fields: Value) -> Value {
    over(
        json!({"runtime_constraints": {"allowed_hosts": [url]}}),
        fields,
    )
}

/// A webhook that refuses the first message.
pub async fn flaky_hook() -> Upstream {
    let refused = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    Upstream::start(move |_| {
        let again = refused.swap(true, std::sync::atomic::Ordering::SeqCst);
        std::future::ready(if again {
            StatusCode::OK
        } else {
            StatusCode::BAD_GATEWAY
        })
    })
    .await
}

/// The body of the `nth` request, counted from 0, once it has come.
pub async fn received(server: &Upstream, nth: usize) -> Value {
    eventually("a request comes", async || {
        Some(server.seen().get(nth)?.json.clone())
    })
    .await
}

/// Who made each attempt.
pub fn route_of(outcome: &Value) -> Vec<&str> {
    let attempts = outcome["attempts"].as_array().unwrap().iter();
    attempts
        .map(|attempt| attempt["route_to"].as_str().unwrap())
        .collect()
}

pub trait Stage {
    async fn enrol(&self, node: &str, endpoint: &str, fields: Value) -> Value;
    async fn beat(&self, node: &str, heartbeat: Value) -> Answer;
    /// Leaves a node for when no other will do, so that the order of attempts is known.
    async fn demote(&self, node: &str);
    /// Null when it is not listed.
    async fn node(&self, node: &str) -> Value;
    async fn agent_key(&self, name: &str, group: &str) -> Api;
    async fn call(&self, fields: Value) -> Answer;
    async fn answerer(&self, fields: Value) -> String;
    async fn why_not(&self, node: &str, fields: Value) -> String;
    async fn publish(&self, fields: Value) -> String;
    async fn publish_once(&self, key: &str, fields: Value) -> reqwest::Result<Answer>;
    async fn reaches(&self, id: &str, status: &str) -> Value;
    async fn poll(&self, fields: Value) -> Answer;
    async fn on_lease(&self, lease: &Value, action: &str, body: Value) -> Answer;
}

impl Stage for Api {
    async fn enrol(&self, node: &str, endpoint: &str, fields: Value) -> Value {
        self.post("agents", registration(node, endpoint, fields))
            .await
            .ok()
    }

    async fn beat(&self, node: &str, heartbeat: Value) -> Answer {
        self.post(&format!("agents/{node}/heartbeat"), heartbeat)
            .await
    }

    async fn demote(&self, node: &str) {
        self.beat(node, json!({"cpu_percent": 71})).await.ok();
    }

    async fn node(&self, node: &str) -> Value {
        let list = self.get("agents").await.ok();
        let mut agents = list["agents"].as_array().unwrap().iter();
        agents
            .find(|agent| agent["node_id"] == node)
            .cloned()
            .unwrap_or_default()
    }

    async fn agent_key(&self, name: &str, group: &str) -> Api {
        self.key(json!({"name": name, "role": "agent", "group": group, "may_provide": ["work.*"]}))
            .await
    }

    async fn call(&self, fields: Value) -> Answer {
        self.post("invoke", task(fields)).await
    }

    async fn answerer(&self, fields: Value) -> String {
        self.call(fields).await.ok()["route"]["route_to"]
            .as_str()
            .unwrap()
            .into()
    }

    async fn why_not(&self, node: &str, fields: Value) -> String {
        let explanation = self.post("explain", task(fields)).await.ok();
        let mut others = explanation["others"].as_array().unwrap().iter();
        let loser = others.find(|other| other["route_to"] == node);
        loser.unwrap_or_else(|| panic!("{explanation}"))["reason"]
            .as_str()
            .unwrap()
            .into()
    }

    async fn publish(&self, fields: Value) -> String {
        let answer = self.post("tasks", task(fields)).await;
        assert_eq!(answer.status, 202, "{}", answer.text);
        answer.json["task_id"].as_str().unwrap().into()
    }

    async fn publish_once(&self, key: &str, fields: Value) -> reqwest::Result<Answer> {
        let request = self
            .request(Method::POST, "tasks")
            .header("idempotency-key", key);
        Answer::to(request.json(&task(fields))).await
    }

    async fn reaches(&self, id: &str, status: &str) -> Value {
        eventually(&format!("the task is {status}"), async || {
            let task = self.get(&format!("tasks/{id}")).await.ok();
            assert!(
                task["status"] == status || task["finished_at"].is_null(),
                "{task}"
            );
            (task["status"] == status).then_some(task)
        })
        .await
    }

    async fn poll(&self, fields: Value) -> Answer {
        let poll = json!({"node_id": "worker", "capabilities": [WORK], "wait_ms": 60_000, "lease_ms": 600_000});
        self.post("leases", over(poll, fields)).await
    }

    async fn on_lease(&self, lease: &Value, action: &str, body: Value) -> Answer {
        let id = lease["lease_id"].as_str().unwrap();
        self.post(&format!("leases/{id}/{action}"), body).await
    }
}
