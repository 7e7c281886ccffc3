//! Which callback URLs the host accepts, and how it signs and delivers a callback.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use serde_json::{Value, json};
use skillhost_client::contract::callback::CallbackSecret;
use skillhost_client::{Client, verify_callback};

use crate::harness::{Api, Host, Seen, Upstream, until};

/// Publishes a task that times out at once, with `fields` added to the request.
async fn publish_with_callback(api: &Api, url: &str, mut fields: Value) -> Value {
    fields["task_type"] = json!("test.absent");
    fields["payload"] = json!(1);
    fields["timeout_ms"] = json!(1);
    fields["callback_url"] = json!(url);
    api.post("tasks", fields).await.ok()["task_id"].take()
}

async fn fetch_secret(api: &Api) -> CallbackSecret {
    let client = Client::new(&api.url, &api.token).unwrap();
    client.get_callback_secret().await.unwrap()
}

fn is_signed_with(secret: &CallbackSecret, request: &Seen) -> bool {
    verify_callback(secret, &request.headers, request.text.as_bytes()).is_ok()
}

#[tokio::test]
async fn loopback_callback_url_is_refused_unless_allowed_networks_lists_it() {
    let (host, receiver) = (Host::start().await, Upstream::answering(json!({})).await);
    for url in [
        receiver.url.clone(),
        receiver.url.replace("127.0.0.1", "localhost"),
    ] {
        let task = json!({"task_type": "test.absent", "payload": 1, "callback_url": url});
        let response = host.post("tasks", task).await;
        response.refused(400, "bad_request", "allowed_networks");
    }
    host.reconfigure(Upstream::ALLOW_CALLBACKS).await;
    let task_id = publish_with_callback(&host, &receiver.url, json!({})).await;
    assert_eq!(receiver.wait_for_request(0).await.json["task_id"], task_id);
}

#[tokio::test]
async fn callback_is_signed_with_a_secret_that_no_other_key_shares() {
    let mut host = Host::with_config(Upstream::ALLOW_CALLBACKS).await;
    let receiver = Upstream::answering(json!({})).await;
    let key = json!({"name": "billing", "role": "agent"});
    let mut billing = host.key(key.clone()).await;
    let task_id = publish_with_callback(&billing, &receiver.url, json!({})).await;
    let request = receiver.wait_for_request(0).await;
    assert_eq!(request.headers["webhook-id"], task_id.as_str().unwrap());

    host.restart().await;
    billing.url = host.url.clone();
    assert!(is_signed_with(&fetch_secret(&billing).await, &request));
    let admin_secret = fetch_secret(&host).await;
    assert!(!is_signed_with(&admin_secret, &request));
    let printed = host.cli(&["tasks", "callback-secret"]).await.ok().stdout;
    assert_eq!(printed.trim(), admin_secret.to_string());

    host.delete("keys/billing").await.ok();
    let same_name = host.key(key).await;
    assert!(!is_signed_with(&fetch_secret(&same_name).await, &request));
}

#[tokio::test]
async fn callback_secret_in_the_request_replaces_the_keys_and_is_never_shown() {
    let host = Host::with_config(Upstream::ALLOW_CALLBACKS).await;
    let receiver = Upstream::answering(json!({})).await;
    let secret = format!("whsec_{}", "QUJD".repeat(8));
    let fields = json!({"callback_secret": secret});
    let task_id = publish_with_callback(&host, &receiver.url, fields).await;
    let request = receiver.wait_for_request(0).await;
    assert!(is_signed_with(&secret.parse().unwrap(), &request));
    assert!(!is_signed_with(&fetch_secret(&host).await, &request));
    let path = format!("tasks/{}/timeline", task_id.as_str().unwrap());
    let timeline = host.get(&path).await.ok().to_string();
    assert!(!timeline.contains(&secret) && !request.text.contains(&secret));

    let without_url = json!({"task_type": "test.absent", "payload": 1, "callback_secret": secret});
    for path in ["tasks", "invoke"] {
        let response = host.post(path, without_url.clone()).await;
        response.refused(400, "bad_request", "callback_secret");
    }
}

#[tokio::test]
async fn callback_is_retried_no_sooner_than_retry_after_and_not_after_410() {
    let host = Host::with_config(Upstream::ALLOW_CALLBACKS).await;
    let arrival_times = Arc::new(Mutex::new(Vec::new()));
    let recorded_times = arrival_times.clone();
    let receiver = Upstream::start(move |_| {
        let mut times = recorded_times.lock().unwrap();
        times.push(Instant::now());
        let status = match times.len() {
            1 => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::GONE,
        };
        std::future::ready((status, [("retry-after", "3")]))
    })
    .await;
    publish_with_callback(&host, &receiver.url, json!({})).await;
    let second = receiver.wait_for_request(1).await;
    let times = arrival_times.lock().unwrap().clone();
    assert!(times[1] - times[0] >= Duration::from_secs(3), "{times:?}");

    let first = receiver.wait_for_request(0).await;
    assert_eq!(first.headers["webhook-id"], second.headers["webhook-id"]);
    assert!(first.headers["webhook-timestamp"] < second.headers["webhook-timestamp"]);
    until("the host stops retrying", async || {
        host.log().contains(r#""giving_up":true"#)
    })
    .await;
    assert_eq!(receiver.seen().len(), 2);
}

#[tokio::test]
async fn callback_follows_a_redirect_with_its_signature() {
    let host = Host::with_config(Upstream::ALLOW_CALLBACKS).await;
    let receiver = Upstream::answering(json!({})).await;
    let redirector = Upstream::redirecting(StatusCode::PERMANENT_REDIRECT, &receiver.url).await;
    publish_with_callback(&host, &redirector.url, json!({})).await;
    let request = receiver.wait_for_request(0).await;
    assert!(is_signed_with(&fetch_secret(&host).await, &request));
}

#[tokio::test]
async fn callback_redirect_outside_allowed_networks_is_not_connected_to() {
    let host = Host::with_config("agents.allowed_networks = ['127.0.0.1/32']").await;
    let forbidden = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
    let location = format!("http://{}", forbidden.local_addr().unwrap());
    let redirector = Upstream::redirecting(StatusCode::TEMPORARY_REDIRECT, &location).await;
    publish_with_callback(&host, &redirector.url, json!({})).await;
    until("the host refuses the redirect", async || {
        host.log()
            .contains(&format!("{location} is a private address"))
    })
    .await;
    forbidden.set_nonblocking(true).unwrap();
    assert!(forbidden.accept().is_err());
}
