//! Which requests go out, and how many.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::Redirect;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{allow, fetch, networked, raw_request};
use crate::harness::{Host, Seen, Upstream, patient};

async fn allowed(server: &Upstream, resources: &str) -> Host {
    let config = format!(
        "{}limits.resources = {{ {resources} }}",
        allow(&[&server.url])
    );
    Host::with_probe(patient(&config), networked()).await
}

#[tokio::test]
async fn a_granted_request_goes_out_whole_on_a_pooled_connection() {
    let server = Upstream::answering(json!([1])).await;
    let entry = format!("{}/", server.url.to_uppercase());
    let host = Host::with_probe(allow(&[&entry]), networked()).await;
    let post = json!({"op": "fetch", "url": format!("{}/a?b=c", server.url), "body": "你好"});
    for _ in 0..10 {
        assert_eq!(host.probe(post.clone()).await.result()["body"], "[1]");
    }
    let seen = &server.seen()[0];
    assert_eq!(
        [&seen.method, &seen.path, &seen.text],
        ["POST", "/a?b=c", "你好"]
    );
    assert!(server.connections() < 10);
}

#[tokio::test]
async fn a_denial_names_the_exact_line_that_allows_the_request() {
    let server = Upstream::answering(json!(1)).await;
    let host = Host::start().await;
    let registered = host.add_probe("probe", networked()).await;
    assert_eq!(registered["not_granted"][0]["item"], "network_access");
    let denial = host
        .probe(fetch(&server.url))
        .await
        .denied("has not granted it");
    assert_eq!(server.connections(), 0);

    host.reconfigure(denial.split_once("Add to skillhost.toml:").unwrap().1)
        .await;
    assert_eq!(host.probe(fetch(&server.url)).await.result()["status"], 200);
}

#[tokio::test]
async fn the_manifest_the_request_and_a_draft_each_hold_back_what_the_operator_gives() {
    let server = Upstream::answering(json!(1)).await;
    let elsewhere = json!({"allowed_hosts": ["http://127.0.0.1:1"]});
    let draft = json!({"status": "draft", "runtime_constraints": {"network_access": true}});
    for (fields, constraints, saying) in [
        (json!({}), json!({}), "manifest does not ask"),
        (
            json!({"runtime_constraints": elsewhere}),
            json!({}),
            "manifest does not ask",
        ),
        (networked(), elsewhere.clone(), "the request rules it out"),
        (
            networked(),
            json!({"network_access": false}),
            "the request rules it out",
        ),
        (draft, json!({}), "a draft gets no operator grants"),
    ] {
        let host = Host::with_probe(allow(&[&server.url]), fields).await;
        let request = json!({"constraints": constraints, "version": "=1.0.0"});
        host.probe_with(fetch(&server.url), request)
            .await
            .denied(saying);
    }
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn another_port_or_scheme_on_an_allowed_host_is_refused() {
    let (server, other) = (
        Upstream::answering(json!(1)).await,
        Upstream::answering(json!(2)).await,
    );
    let host = allowed(&server, "").await;
    for url in [other.url.clone(), server.url.replace("http", "https")] {
        host.probe(fetch(&url))
            .await
            .denied(&format!("may not reach {url}"));
    }
    assert_eq!(server.connections() + other.connections(), 0);
}

#[tokio::test]
async fn a_name_that_resolves_to_loopback_needs_an_entry_for_the_address() {
    let server = Upstream::answering(json!(1)).await;
    let named = server.url.replace("127.0.0.1", "localhost");
    let host = Host::with_probe(allow(&[&named]), networked()).await;
    host.probe(fetch(&named))
        .await
        .denied("private address 127.0.0.1");
    assert_eq!(server.connections(), 0);
    for address in [&server.url, "127.0.0.0/8"] {
        host.reconfigure(&allow(&[&named, address])).await;
        assert_eq!(host.probe(fetch(&named)).await.result()["status"], 200);
    }
}

#[tokio::test]
async fn every_hop_of_a_redirect_is_checked() {
    let target = Upstream::answering(json!("there")).await;
    let redirect = Redirect::temporary(&target.url);
    let server = Upstream::start(move |_| std::future::ready(redirect.clone())).await;
    let host = allowed(&server, "").await;
    host.probe(fetch(&server.url))
        .await
        .denied(&format!("may not reach {}", target.url));
    assert_eq!(target.connections(), 0);
    host.reconfigure(&allow(&[&server.url, &target.url])).await;
    assert_eq!(
        host.probe(fetch(&server.url)).await.result()["body"],
        "\"there\""
    );
}

#[tokio::test]
async fn userinfo_cannot_pass_one_host_off_as_another() {
    let (server, other) = (
        Upstream::answering(json!(1)).await,
        Upstream::answering(json!(2)).await,
    );
    let host = allowed(&server, "").await;
    let [good, bad] = [&server, &other].map(|server| &server.url["http://".len()..]);
    let bare = |authority: &str| json!({"op": "fetch_bare", "authority": authority});
    for authority in [format!("{good}@{bad}"), format!("me:hunter2@{good}")] {
        let answer = host.probe(bare(&authority)).await;
        assert!(!answer.text.contains("hunter2"), "{}", answer.text);
        answer.denied("user name or password");
    }
    assert_eq!(server.connections() + other.connections(), 0);
    assert_eq!(host.probe(bare(good)).await.result(), 200);
}

#[tokio::test]
async fn raw_sockets_stay_off_even_to_an_allowed_host() {
    let server = Upstream::answering(json!(1)).await;
    let connect = json!({"op": "connect", "address": server.url["http://".len()..]});
    let answer = allowed(&server, "").await.probe(connect).await;
    answer.refused(502, "skill_failed", "denied");
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn an_endless_response_is_cut_off() {
    let chunk = Ok::<_, Infallible>(Bytes::from(vec![b'x'; 65536]));
    let endless = move |_| std::future::ready(Body::from_stream(stream::repeat(chunk.clone())));
    let server = Upstream::start(endless).await;
    let host = allowed(&server, "max_http_mb = 1").await;
    host.probe(fetch(&server.url)).await.denied("max_http_mb");
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_on() {
    let server = Upstream::start(|_| std::future::pending::<()>()).await;
    let host = allowed(&server, "max_http_time_ms = 100").await;
    host.probe(fetch(&server.url))
        .await
        .denied("max_http_time_ms");
}

#[tokio::test]
async fn the_requests_of_one_call_are_counted() {
    let server = Upstream::answering(json!(1)).await;
    let host = allowed(&server, "max_http_requests = 2").await;
    let fetches = |count| json!({"op": "all", "ops": vec![fetch(&server.url); count]});
    host.probe(fetches(3)).await.denied("max_http_requests");
    assert_eq!(server.seen().len(), 2);
    host.probe(fetches(2)).await.result();
}

#[tokio::test]
async fn a_post_put_or_patch_without_a_body_has_content_length_zero() {
    let server = Upstream::answering(json!(1)).await;
    let host = allowed(&server, "").await;
    for (method, expected) in [
        ("POST", Some("0")),
        ("PUT", Some("0")),
        ("PATCH", Some("0")),
        ("GET", None),
    ] {
        host.probe(raw_request(method, &server.url, json!({})))
            .await
            .result();
        let headers = server.seen().pop().unwrap().headers;
        let content_length = headers
            .get("content-length")
            .map(|value| value.to_str().unwrap());
        assert_eq!(content_length, expected, "{method}");
    }
}

#[tokio::test]
async fn the_first_byte_timeout_does_not_limit_the_rest_of_the_body() {
    let server = Upstream::start(async |_| {
        Body::from_stream(stream::iter([0, 4000]).then(async |delay_ms| {
            tokio::time::sleep(Duration::from_millis(delay_ms)).await;
            Ok::<_, Infallible>("chunk")
        }))
    })
    .await;
    let host = allowed(&server, "").await;
    let request = raw_request("GET", &server.url, json!({"first_byte_timeout_ms": 3000}));
    assert_eq!(host.probe(request).await.result()["body"], "chunkchunk");
}

#[tokio::test]
async fn each_request_timeout_ends_its_own_phase() {
    let server = Upstream::start(async |request: Seen| {
        let chunk_count = match &*request.path {
            "/no-head" => std::future::pending().await,
            "/no-body" => 0,
            _ => 1,
        };
        let chunks = stream::repeat(Ok::<_, Infallible>("chunk")).take(chunk_count);
        Body::from_stream(chunks.chain(stream::pending()))
    })
    .await;
    // It accepts TCP connections, and never completes a TLS handshake.
    let idle_listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let idle_url = format!("https://{}", idle_listener.local_addr().unwrap());
    let host = Host::with_probe(patient(&allow(&[&server.url, &idle_url])), networked()).await;
    let url = |path| format!("{}/{path}", server.url);
    for (url, option, expected) in [
        (
            url("partial-body"),
            "between_bytes_timeout_ms",
            "ConnectionReadTimeout",
        ),
        (
            url("no-head"),
            "first_byte_timeout_ms",
            "ConnectionReadTimeout",
        ),
        (
            url("no-body"),
            "first_byte_timeout_ms",
            "ConnectionReadTimeout",
        ),
        (idle_url, "connect_timeout_ms", "ConnectionTimeout"),
    ] {
        host.probe(raw_request("GET", &url, json!({option: 100})))
            .await
            .refused(502, "skill_failed", expected);
    }
}
