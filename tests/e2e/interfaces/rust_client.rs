//! The Rust client's worker and node, against a real host.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use skillhost_client::contract::agent::AgentRegistration;
use skillhost_client::contract::{Code, Json, Name, TaskId, TaskRequest};
use skillhost_client::{Client, Failure, Node, Result, Worker, current_task, in_current_chain};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;

use crate::harness::{Answer, Api, Host, PATIENCE, Upstream, eventually, until};

const TYPE: &str = "test.work";
const NODE: &str = "rusty";
const TRACE_ID: &str = "0af7651916cd43dd8448eb211c80319c";

#[derive(Clone, Copy, Debug)]
enum Kind {
    Worker,
    Node,
}

const KINDS: [Kind; 2] = [Kind::Worker, Kind::Node];

/// The lease, and the node's `ttl`.
const LIFE: Duration = Duration::from_secs(3);

struct Provider {
    stop: oneshot::Sender<()>,
    end: JoinHandle<Result<()>>,
}

impl Provider {
    async fn spawn<I, O, F>(
        kind: Kind,
        client: Client,
        function: impl Fn(I) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: serde::de::DeserializeOwned + 'static,
        O: serde::Serialize + 'static,
        F: Future<Output = Result<O, Failure>> + Send + 'static,
    {
        Self::spawn_as(NODE, kind, client, function).await
    }

    async fn spawn_as<I, O, F>(
        node_id: &'static str,
        kind: Kind,
        client: Client,
        function: impl Fn(I) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: serde::de::DeserializeOwned + 'static,
        O: serde::Serialize + 'static,
        F: Future<Output = Result<O, Failure>> + Send + 'static,
    {
        let node_id = Name::fixed(node_id);
        let (stop, stopped) = oneshot::channel();
        let shutdown = async { _ = stopped.await };
        let end = match kind {
            Kind::Worker => {
                let worker = Worker::new(client, node_id, [Name::fixed(TYPE)])
                    .concurrency(NonZeroUsize::new(8).unwrap())
                    .lease(LIFE);
                tokio::spawn(worker.run(function, shutdown))
            }
            Kind::Node => {
                let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
                let registration = AgentRegistration {
                    node_id,
                    ..registration()
                };
                tokio::spawn(Node::new(client, registration).serve(listener, function, shutdown))
            }
        };
        Self { stop, end }
    }

    async fn stop(self) -> Result<()> {
        drop(self.stop);
        tokio::time::timeout(PATIENCE, self.end)
            .await
            .unwrap()
            .unwrap()
    }
}

fn registration() -> AgentRegistration {
    AgentRegistration {
        ttl: Some(LIFE.as_secs_f64()),
        ..AgentRegistration::new(Name::fixed(NODE), vec![Name::fixed(TYPE).into()])
    }
}

fn client(api: &Api) -> Client {
    Client::new(&api.url, &api.token).unwrap()
}

fn task(payload: Value) -> TaskRequest {
    TaskRequest::new(Name::fixed(TYPE), to_raw_value(&payload).unwrap())
}

async fn publish(api: &Api, task: &TaskRequest) -> TaskId {
    client(api).publish(task, None).await.unwrap().task_id
}

async fn outcome(api: &Api, id: TaskId) -> Result<Json> {
    tokio::time::timeout(PATIENCE, client(api).wait_for_result(id))
        .await
        .unwrap()
}

async fn nodes(api: &Api) -> Value {
    api.get("agents").await.ok()["agents"].take()
}

async fn registered(api: &Api) -> Value {
    eventually("the node is registered", async || {
        nodes(api).await.get(0).cloned()
    })
    .await
}

async fn echo(payload: Json) -> Result<Json, Failure> {
    Ok(payload)
}

/// A host whose breakers stay out of the way of tests that fail tasks on purpose.
async fn lenient_host() -> Host {
    Host::with_config("[breakers]\ncool_after = 100\nremove_above = 100").await
}

#[tokio::test]
async fn a_function_answers_with_every_digit_and_its_provider_unregisters_on_shutdown() {
    let exact = r#"{"big":123456789012345678901234567890,"fine":0.10000000000000000000001}"#;
    for kind in KINDS {
        let host = Host::start().await;
        let provider = Provider::spawn(kind, client(&host), echo).await;
        let payload = RawValue::from_string(exact.into()).unwrap();
        let id = publish(&host, &TaskRequest::new(Name::fixed(TYPE), payload)).await;
        assert_eq!(outcome(&host, id).await.unwrap().get(), exact, "{kind:?}");
        provider.stop().await.unwrap();
        assert_eq!(nodes(&host).await, json!([]), "{kind:?}");
    }
}

#[tokio::test]
async fn each_way_that_a_function_fails_has_its_code_and_the_provider_carries_on() {
    #[derive(Deserialize)]
    struct Input {
        how: String,
    }
    async fn work(input: Input) -> Result<String, Failure> {
        match input.how.as_str() {
            "refuse" => Err(Failure::invalid_input("not that")),
            "fail" => Err(Failure::skill_failed("out of paper")),
            "error" => Err("postgres://app:PASSWORD@db".into()),
            "panic" => panic!("postgres://app:PASSWORD@db"),
            _ => Ok(current_task().unwrap().task_type.to_string()),
        }
    }
    for kind in KINDS {
        let host = lenient_host().await;
        let _provider = Provider::spawn(kind, client(&host), work).await;
        for (payload, code, saying) in [
            (json!({}), Code::InvalidInput, "missing field `how`"),
            (json!({"how": "refuse"}), Code::InvalidInput, "not that"),
            (json!({"how": "fail"}), Code::SkillFailed, "out of paper"),
            (json!({"how": "panic"}), Code::SkillFailed, "reference"),
            (json!({"how": "error"}), Code::SkillFailed, "reference"),
        ] {
            let once = TaskRequest {
                max_retries: Some(0),
                ..task(payload)
            };
            let error = outcome(&host, publish(&host, &once).await)
                .await
                .unwrap_err();
            assert_eq!(error.code(), Some(code), "{kind:?}: {error}");
            assert!(error.to_string().contains(saying), "{kind:?}: {error}");
            assert!(!format!("{error:?}").contains("PASSWORD"), "{error:?}");
        }
        let id = publish(&host, &task(json!({"how": "well"}))).await;
        assert_eq!(outcome(&host, id).await.unwrap().get(), format!("{TYPE:?}"));
    }
}

#[tokio::test]
async fn function_that_fails_after_its_effect_runs_once_unless_retryable_or_idempotent() {
    for kind in KINDS {
        let host = lenient_host().await;
        let (caller, attempts) = (client(&host), Arc::new(Mutex::new(Vec::new())));
        let recorded_attempts = attempts.clone();
        let fail_first_attempt = move |failure: String| {
            let (caller, task_id) = (caller.clone(), current_task().unwrap().task_id);
            let mut attempts = recorded_attempts.lock().unwrap();
            let is_retry = attempts.contains(&task_id);
            attempts.push(task_id);
            async move {
                match failure.as_str() {
                    _ if is_retry => {}
                    "retryable" => return Err(Failure::retryable("busy")),
                    "panic" => panic!("after the effect"),
                    "nested_503" => {
                        let nested = TaskRequest::new(Name::fixed("test.absent"), Json::default());
                        caller.invoke(&nested).await?;
                    }
                    // A JSON object's keys must be strings.
                    "unserialisable" => return Ok(BTreeMap::from([((1, 2), 3)])),
                    _ => return Err("after the effect".into()),
                }
                Ok(BTreeMap::new())
            }
        };
        let mut providers = Vec::new();
        for node_id in ["first", "second"] {
            let function = fail_first_attempt.clone();
            providers.push(Provider::spawn_as(node_id, kind, client(&host), function).await);
        }
        until("both providers are registered", async || {
            nodes(&host).await.get(1).is_some()
        })
        .await;
        for (failure, idempotent, expected_attempts) in [
            ("error", None, 1),
            ("panic", None, 1),
            ("nested_503", None, 1),
            ("unserialisable", None, 1),
            ("retryable", None, 2),
            ("error", Some(true), 2),
        ] {
            let request = TaskRequest {
                idempotent,
                ..task(json!(failure))
            };
            let result = outcome(&host, publish(&host, &request).await).await;
            let attempt_count = attempts.lock().unwrap().len();
            attempts.lock().unwrap().clear();
            assert_eq!(attempt_count, expected_attempts, "{kind:?} {failure}");
            let error = result
                .err()
                .map(|error| (error.code(), error.has_possible_side_effects()));
            let expected_error =
                (expected_attempts == 1).then_some((Some(Code::SkillFailed), true));
            assert_eq!(error, expected_error, "{kind:?} {failure}");
        }
    }
}

#[tokio::test]
async fn function_passes_traceparent_and_tracestate_on_to_its_nested_calls() {
    for kind in KINDS {
        let (host, inner) = (Host::start().await, Upstream::answering(json!(1)).await);
        let node = json!({"node_id": "inner", "endpoint": inner.url, "capabilities": ["test.inner"], "ttl": 3600});
        host.post("agents", node).await.ok();
        let caller = client(&host);
        let call_inner = move |payload: Json| {
            let (caller, nested) = (
                caller.clone(),
                TaskRequest::new(Name::fixed("test.inner"), payload),
            );
            async move { Ok(caller.invoke(&nested).await?.result) }
        };
        let _provider = Provider::spawn(kind, client(&host), call_inner).await;
        let request = host
            .request(reqwest::Method::POST, "tasks")
            .header("traceparent", format!("00-{TRACE_ID}-b7ad6b7169203331-01"))
            .header("tracestate", "a=1,b=2");
        Answer::to(request.json(&task(json!(1))))
            .await
            .unwrap()
            .ok();
        let headers = inner.wait_for_request(0).await.headers;
        assert!(headers["traceparent"].to_str().unwrap().contains(TRACE_ID));
        assert_eq!(headers["tracestate"], "a=1,b=2", "{kind:?}");
    }
}

#[tokio::test]
async fn a_task_that_outlasts_its_lease_or_ttl_finishes_even_during_shutdown() {
    let scenario = async |kind| {
        let host = Host::start().await;
        let started = Arc::new(Semaphore::new(0));
        let starts = started.clone();
        let slow = move |payload: Json| {
            starts.add_permits(1);
            async {
                tokio::time::sleep(2 * LIFE).await;
                Ok(payload)
            }
        };
        let provider = Provider::spawn(kind, client(&host), slow).await;
        let id = publish(&host, &task(json!(7))).await;
        until("the function runs", async || {
            started.available_permits() > 0
        })
        .await;
        provider.stop().await.unwrap();
        assert_eq!(outcome(&host, id).await.unwrap().get(), "7", "{kind:?}");
        assert_eq!(started.available_permits(), 1, "{kind:?}");
        assert_eq!(nodes(&host).await, json!([]), "{kind:?}");
    };
    tokio::join!(scenario(Kind::Worker), scenario(Kind::Node));
}

#[tokio::test]
async fn a_function_that_calls_itself_is_stopped_by_the_depth_limit() {
    for kind in KINDS {
        let host = lenient_host().await;
        let (caller, calls) = (client(&host), Arc::new(Semaphore::new(0)));
        let counted = calls.clone();
        let again = move |payload: Value| {
            counted.add_permits(1);
            let caller = caller.clone();
            let call = async move { caller.invoke(&task(payload)).await };
            async { Ok(tokio::spawn(in_current_chain(call)).await??.result) }
        };
        let _provider = Provider::spawn(kind, client(&host), again).await;
        let id = publish(&host, &task(json!({}))).await;
        let error = outcome(&host, id).await.unwrap_err();
        assert_eq!(
            error.code(),
            Some(Code::MaxDepthExceeded),
            "{kind:?}: {error}"
        );
        assert_eq!(calls.available_permits(), 5, "{kind:?}");
    }
}

#[tokio::test]
async fn a_provider_that_the_host_has_forgotten_registers_again() {
    for kind in KINDS {
        let host = Host::start().await;
        let _provider = Provider::spawn(kind, client(&host), echo).await;
        registered(&host).await;
        host.delete(&format!("agents/{NODE}")).await.ok();
        let id = publish(&host, &task(json!(1))).await;
        assert_eq!(outcome(&host, id).await.unwrap().get(), "1", "{kind:?}");
    }
}

#[tokio::test]
async fn providers_and_waits_last_through_a_restart_of_the_host() {
    for kind in KINDS {
        let mut host = Host::start().await;
        // The host comes back on another port, so a relay keeps its address.
        let front = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", front.local_addr().unwrap());
        let (moved, address) = tokio::sync::watch::channel(host.url.clone());
        tokio::spawn(async move {
            while let Ok((mut near, _)) = front.accept().await {
                let address = address.borrow().replace("http://", "");
                tokio::spawn(async move {
                    let mut far = tokio::net::TcpStream::connect(address).await?;
                    tokio::io::copy_bidirectional(&mut near, &mut far).await
                });
            }
        });
        let client = Client::new(&url, &host.token).unwrap();
        let gate = Arc::new(Semaphore::new(0));
        let opened = gate.clone();
        let held = move |payload: Json| {
            let opened = opened.clone();
            async move {
                drop(opened.acquire().await?);
                Ok(payload)
            }
        };
        let _provider = Provider::spawn(kind, client.clone(), held).await;
        let repeatable = TaskRequest {
            idempotent: Some(true),
            ..task(json!(1))
        };
        let id = publish(&host, &repeatable).await;
        let restart = async {
            until("the task runs", async || {
                registered(&host).await["in_flight"] == 1
            })
            .await;
            host.restart().await;
            moved.send(host.url.clone()).unwrap();
            gate.add_permits(1);
        };
        let wait = tokio::time::timeout(PATIENCE, client.wait_for_result(id));
        let (result, ()) = tokio::join!(wait, restart);
        assert_eq!(result.unwrap().unwrap().get(), "1", "{kind:?}");
    }
}

#[tokio::test]
async fn a_key_that_may_not_provide_the_type_ends_the_provider_with_the_refusal() {
    let host = Host::start().await;
    let key = host.key(json!({"name": "bot", "role": "agent"})).await;
    for kind in KINDS {
        let Provider { stop: _stop, end } = Provider::spawn(kind, client(&key), echo).await;
        let error = tokio::time::timeout(PATIENCE, end)
            .await
            .unwrap()
            .unwrap()
            .unwrap_err();
        assert_eq!(error.code(), Some(Code::Forbidden), "{kind:?}: {error}");
    }
}

async fn call_directly(node: &Value, token: &str) -> Answer {
    let body = json!({"task_id": TaskId::FIXED, "task_type": TYPE, "payload": 1, "fallback": false, "timeout_ms": 1000});
    let endpoint = node["endpoint"].as_str().unwrap().trim_end_matches('/');
    Api::new(endpoint, token).post("/", body).await
}

#[tokio::test]
async fn a_node_refuses_a_caller_without_the_credential_unless_told_not_to_check() {
    let host = Host::start().await;
    let provider = Provider::spawn(Kind::Node, client(&host), echo).await;
    let node = registered(&host).await;
    for token in ["", "a.b.c", &host.token] {
        let answer = call_directly(&node, token).await;
        assert_eq!(
            (answer.status, &answer.json["code"]),
            (401, &json!("unauthorized"))
        );
    }
    provider.stop().await.unwrap();

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let open = Node::new(client(&host), registration()).without_verification();
    tokio::spawn(open.serve(listener, echo, std::future::pending()));
    assert_eq!(call_directly(&registered(&host).await, "").await.ok(), 1);
}

#[tokio::test]
async fn an_agent_with_its_own_server_verifies_calls_and_passes_the_chain_and_trace_on() {
    let host = Host::start().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}/", listener.local_addr().unwrap());
    let own = AgentRegistration {
        endpoint: endpoint.parse().ok(),
        ..registration()
    };
    let node = Node::new(client(&host), own);
    let (verifier, caller) = (node.verifier(), client(&host));
    let handler = move |headers: axum::http::HeaderMap| async move {
        verifier.verify(&headers).await.unwrap();
        let header = |name: &str| headers[name].to_str().unwrap().to_owned();
        if header("skillhost-chain") == "2" {
            return json!(header("traceparent")).to_string();
        }
        let nested = task(json!({}));
        let outcome = skillhost_client::serving(&headers, caller.invoke(&nested)).await;
        outcome.unwrap().result.to_string()
    };
    let routes = axum::Router::new().route("/", axum::routing::post(handler));
    tokio::spawn(axum::serve(listener, routes).into_future());
    tokio::spawn(node.run(std::future::pending()));
    registered(&host).await;

    let request = host.request(reqwest::Method::POST, "invoke");
    let request = request.header("traceparent", format!("00-{TRACE_ID}-b7ad6b7169203331-01"));
    let outcome = Answer::to(request.json(&task(json!({}))))
        .await
        .unwrap()
        .ok();
    assert!(
        outcome["result"].as_str().unwrap().contains(TRACE_ID),
        "{outcome}"
    );
}
