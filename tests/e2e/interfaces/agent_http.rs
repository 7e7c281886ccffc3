//! HTTP semantics of the host's requests to agents, and which agent URLs it accepts.

use std::io::Read;

use axum::http::StatusCode;
use flate2::Compression;
use flate2::read::GzEncoder;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, Api, Host, Upstream};

fn build_registration(field: &str, url: &str) -> Value {
    json!({"node_id": "agent", "capabilities": ["test.work"], "ttl": 3600, field: url})
}

/// Registers `agent` as the only provider, and calls it.
async fn invoke_agent(api: &Api, agent: &Upstream) -> Answer {
    let registration = build_registration("endpoint", &agent.url);
    api.post("agents", registration).await.ok();
    api.invoke("test.work", json!({"amount": 5})).await
}

/// An agent whose response is `result` in gzip, labelled as `coding`.
async fn start_encoding_agent(coding: &'static str, result: Value) -> Upstream {
    let mut body = Vec::new();
    GzEncoder::new(result.to_string().as_bytes(), Compression::fast())
        .read_to_end(&mut body)
        .unwrap();
    Upstream::start(move |_| std::future::ready(([("content-encoding", coding)], body.clone())))
        .await
}

#[tokio::test]
async fn request_to_an_agent_has_a_user_agent() {
    let (host, agent) = (Host::start().await, Upstream::answering(json!(1)).await);
    invoke_agent(&host, &agent).await.ok();
    let expected = concat!("skillhost/", env!("CARGO_PKG_VERSION"));
    assert_eq!(agent.seen()[0].headers["user-agent"], expected);
}

#[tokio::test]
async fn encoded_result_is_decoded_within_the_output_limit() {
    let host = Host::with_config("limits.resources.max_output_mb = 1").await;
    let agent = start_encoding_agent("gzip", json!({"total": 1})).await;
    assert_eq!(invoke_agent(&host, &agent).await.result()["total"], 1);

    let oversized = start_encoding_agent("gzip", json!("a".repeat(2 << 20))).await;
    let response = invoke_agent(&host, &oversized).await;
    response.refused(502, "invalid_output", "max_output_mb");

    let unsupported = start_encoding_agent("br", json!(1)).await;
    let response = invoke_agent(&host, &unsupported).await;
    response.refused(502, "invalid_output", "Content-Encoding br");
}

#[tokio::test]
async fn redirect_is_followed_and_the_credential_stays_within_the_origin() {
    let (host, target) = (Host::start().await, Upstream::answering(json!(1)).await);
    let target_url = target.url.clone();
    let agent = Upstream::start(move |request| {
        let (status, location) = match request.path.as_str() {
            "/" => (StatusCode::TEMPORARY_REDIRECT, "/v2".to_owned()),
            _ => (StatusCode::PERMANENT_REDIRECT, target_url.clone()),
        };
        std::future::ready((status, [("location", location)]))
    })
    .await;
    assert_eq!(invoke_agent(&host, &agent).await.result(), 1);
    let (same_origin, other_origin) = (&agent.seen()[1], &target.seen()[0]);
    assert!(same_origin.headers.contains_key("authorization"));
    assert!(!other_origin.headers.contains_key("authorization"));
    assert_eq!(other_origin.method, "POST");
    assert_eq!(other_origin.json["payload"]["amount"], 5);
}

#[tokio::test]
async fn redirect_loop_fails_after_five_redirects() {
    let host = Host::start().await;
    let agent = Upstream::redirecting(StatusCode::TEMPORARY_REDIRECT, "/").await;
    let response = invoke_agent(&host, &agent).await;
    assert!(response.text.contains("307"), "{}", response.text);
    assert_eq!((response.status, agent.seen().len()), (502, 6));
}

#[tokio::test]
async fn loopback_agent_url_is_refused_through_a_reverse_proxy_unless_listed() {
    let (host, agent) = (Host::start().await, Upstream::answering(json!(1)).await);
    let register = async |field: &str, (name, value): (&str, &str)| {
        let request = host.request(Method::POST, "agents").header(name, value);
        let registration = build_registration(field, &agent.url);
        Answer::to(request.json(&registration)).await.unwrap()
    };
    let proxy_headers = [
        ("x-forwarded-proto", "https"),
        ("forwarded", "proto=https"),
        ("host", "skills.example"),
    ];
    for header in proxy_headers {
        for field in ["endpoint", "metrics_url"] {
            let response = register(field, header).await;
            response.refused(400, "bad_request", "allowed_networks");
        }
    }
    register("endpoint", ("host", "localhost:8080")).await.ok();
    host.reconfigure(Upstream::ALLOW_CALLBACKS).await;
    register("endpoint", proxy_headers[0]).await.ok();
}
