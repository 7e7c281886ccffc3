//! Settings and secrets.

use std::io::Read;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use flate2::Compression;
use flate2::read::{DeflateEncoder, GzEncoder, ZlibEncoder};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{allow, fetch, raw_request};
use crate::harness::{Host, Seen, Setup, Upstream, guest, patient};

const SECRET: &str = "Hunter2-\"quoted\"";

/// What every spelling of the secret holds.
const TELLTALE: &str = "unter2";

async fn host_with(config: &str, fields: Value) -> Host {
    let host = Host::with(Setup {
        config: config.into(),
        env: vec![
            ("API_KEY".into(), SECRET.into()),
            ("RUST_LOG".into(), "debug".into()),
        ],
        files: vec![("key.txt".into(), "from a file\r\n".into())],
        ..Setup::default()
    })
    .await;
    host.add_probe("probe", fields).await;
    host
}

fn setting(key: &str) -> Value {
    json!({"op": "config", "key": key})
}

#[tokio::test]
async fn a_skill_reads_what_it_asks_for_and_is_given_and_nothing_else() {
    let config = "[skills.probe]
        config = { locale = 'zh-CN', retries = 3, unasked = 'x' }
        secrets = { a.env = 'API_KEY', b.file = 'key.txt', c.env = 'API_KEY' }";
    let fields = json!({"config": ["locale", "retries", "ungiven"], "secrets": ["a", "b"]});
    let host = host_with(config, fields.clone()).await;
    let keys = ["locale", "retries", "a", "b", "unasked", "ungiven", "c"];
    let all = json!({"op": "all", "ops": keys.map(setting)});
    assert_eq!(
        host.probe(all.clone()).await.result(),
        json!(["zh-CN", "3", SECRET, "from a file", null, null, null])
    );
    assert_eq!(
        host.probe_with(all.clone(), json!({"variant": "sandbox"}))
            .await
            .result(),
        json!(["zh-CN", "3", null, null, null, null, null])
    );
    host.add_probe("other", fields).await;
    assert_eq!(
        host.invoke("other", all).await.result(),
        json!(vec![Value::Null; 7])
    );
}

#[tokio::test]
async fn a_secret_that_a_guest_spills_is_in_no_log_error_or_answer() {
    let config = "skills.probe.secrets.key.env = 'API_KEY'";
    let host = host_with(config, json!({"secrets": ["key"]})).await;
    let mut shown = String::new();
    for panic in [false, true] {
        let leak = json!({"op": "leak", "key": "key", "panic": panic});
        let problem = host
            .probe(leak.clone())
            .await
            .refused(502, "skill_failed", "");
        assert_eq!(
            problem["attempts"][0]["logs"]["stdout"],
            "printed [secret]\n"
        );
        shown += &problem.to_string();
        let task = json!({"task_type": "probe", "payload": leak});
        shown += &host
            .post("tasks?wait_ms=30000", task)
            .await
            .ok()
            .to_string();
    }
    for path in [
        "skills/probe/1.0",
        "skills/probe/1.0/grant",
        "tasks",
        "/metrics",
    ] {
        shown += &host.get(path).await.text;
    }
    host.reconfigure(&format!("skills.probe.secrets.key = '{SECRET}'"))
        .await;
    shown += &host.log();
    assert!(shown.contains("failed with [secret]") && host.log().contains("logged"));
    assert!(!shown.contains(TELLTALE), "{shown}");
}

#[tokio::test]
async fn the_host_adds_a_secret_for_one_origin_and_the_guest_never_sees_it() {
    let other = Upstream::answering(json!(1)).await;
    let away = Redirect::temporary(&other.url);
    let server = Upstream::start(move |seen: Seen| {
        let sent = seen.headers["authorization"].to_str().unwrap().to_owned();
        std::future::ready(match &*seen.path {
            "/away" => away.clone().into_response(),
            "/json" => axum::Json(sent).into_response(),
            _ => ([("x-echo", sent.clone())], sent).into_response(),
        })
    })
    .await;
    let config = format!(
        "{}skills.probe.secrets.key = {{ env = 'API_KEY', host = {:?}, header = 'Authorization', prefix = 'Bearer ' }}",
        allow(&[&server.url, &other.url]),
        server.url
    );
    let fields = json!({"secrets": ["key"], "runtime_constraints": {"network_access": true}});
    let host = host_with(&config, fields).await;

    assert_eq!(host.probe(setting("key")).await.result(), Value::Null);
    for path in ["/", "/json"] {
        let echoed = host
            .probe(fetch(&format!("{}{path}", server.url)))
            .await
            .result()
            .to_string();
        assert!(
            echoed.contains("Bearer ***") && !echoed.contains(TELLTALE),
            "{echoed}"
        );
    }
    assert_eq!(
        server.seen()[0].headers["authorization"],
        format!("Bearer {SECRET}")
    );
    host.probe(fetch(&format!("{}/away", server.url)))
        .await
        .result();
    assert!(!other.seen()[0].headers.contains_key("authorization"));
    assert!(!host.log().contains(TELLTALE));
}

/// A host that sends the secret to `url` as the header `x-key`.
async fn start_host_with_header_secret(url: &str) -> Host {
    let config = format!(
        "{}limits.resources.max_http_mb = 1
        skills.probe.secrets.key = {{ env = 'API_KEY', host = {url:?}, header = 'x-key' }}",
        allow(&[url])
    );
    let fields = json!({"secrets": ["key"], "runtime_constraints": {"network_access": true}});
    host_with(&patient(&config), fields).await
}

fn encode_body(format: &str, body: &[u8]) -> Vec<u8> {
    let mut encoder: Box<dyn Read> = match format {
        "gzip" => Box::new(GzEncoder::new(body, Compression::fast())),
        "zlib" => Box::new(ZlibEncoder::new(body, Compression::fast())),
        _ => Box::new(DeflateEncoder::new(body, Compression::fast())),
    };
    let mut encoded = Vec::new();
    encoder.read_to_end(&mut encoded).unwrap();
    encoded
}

fn get_masked_secret() -> String {
    "*".repeat(SECRET.len())
}

#[tokio::test]
async fn a_compressed_echo_of_a_header_secret_is_decoded_and_masked() {
    let server = Upstream::start(async |request: Seen| {
        let secret = request.headers["x-key"].as_bytes();
        let (coding, body) = match &*request.path {
            "/gzip" => ("GZIP", encode_body("gzip", secret)),
            "/zlib" => ("deflate", encode_body("zlib", secret)),
            "/raw-deflate" => ("deflate", encode_body("deflate", secret)),
            _ => (
                "deflate, gzip",
                encode_body("gzip", &encode_body("zlib", secret)),
            ),
        };
        ([("content-encoding", coding)], body)
    })
    .await;
    let host = start_host_with_header_secret(&server.url).await;
    for path in ["gzip", "zlib", "raw-deflate", "layered"] {
        let options = json!({"headers": {"accept-encoding": "gzip", "te": "gzip"}});
        let request = raw_request("GET", &format!("{}/{path}", server.url), options);
        let response = host.probe(request).await.result();
        assert_eq!(response["body"], get_masked_secret(), "{path}");
        assert_eq!(response["headers"]["content-encoding"], Value::Null);
        assert_eq!(
            response["headers"]["content-length"],
            SECRET.len().to_string()
        );
    }
    let headers = &server.seen()[0].headers;
    assert_eq!(headers["accept-encoding"], "identity");
    assert!(!headers.contains_key("te"));
    let head_request = raw_request("HEAD", &server.url, json!({}));
    assert_eq!(host.probe(head_request).await.result()["status"], 200);
}

#[tokio::test]
async fn a_response_that_cannot_be_decoded_within_the_limit_is_refused() {
    let server = Upstream::start(async |request: Seen| {
        let (coding, body) = match &*request.path {
            "/unsupported" => ("br", b"opaque".to_vec()),
            "/truncated" => (
                "gzip",
                encode_body("gzip", SECRET.as_bytes())[..20].to_vec(),
            ),
            _ => ("gzip", encode_body("gzip", &vec![0; 2 << 20])),
        };
        ([("content-encoding", coding)], body)
    })
    .await;
    let host = start_host_with_header_secret(&server.url).await;
    for (path, expected) in [
        ("unsupported", "other than gzip or deflate"),
        ("truncated", "not valid in its declared coding"),
        ("oversized", "max_http_mb"),
    ] {
        host.probe(fetch(&format!("{}/{path}", server.url)))
            .await
            .denied(expected);
    }
}

#[tokio::test]
async fn a_byte_range_cannot_split_a_header_secret() {
    let server = Upstream::start(async |request: Seen| {
        let secret = request.headers["x-key"].as_bytes().to_vec();
        let range = request
            .headers
            .get("range")
            .map(|value| value.to_str().unwrap());
        let partial = |content_range, body: &[u8]| {
            (
                StatusCode::PARTIAL_CONTENT,
                [("content-range", content_range)],
                body.to_vec(),
            )
                .into_response()
        };
        match (range, &*request.path) {
            (Some("items=0-1"), _) => partial("items 0-1/9", b"[1, 2]"),
            (Some(_), _) | (_, "/?first=8") => partial("bytes 0-7/16", &secret[..8]),
            _ => secret.into_response(),
        }
    })
    .await;
    let host = start_host_with_header_secret(&server.url).await;
    let request_range =
        |range| raw_request("GET", &server.url, json!({"headers": {"range": range}}));
    let response = host.probe(request_range("bytes=0-7")).await.result();
    assert_eq!(response["body"], get_masked_secret());
    host.probe(fetch(&format!("{}/?first=8", server.url)))
        .await
        .denied("byte range");
    assert_eq!(
        host.probe(request_range("items=0-1")).await.result()["body"],
        "[1, 2]"
    );
}

#[tokio::test]
async fn a_header_secret_in_a_transfer_coding_utf16_or_a_trailer_does_not_reach_the_guest() {
    let utf16_secret = Vec::from_iter(SECRET.encode_utf16().flat_map(u16::to_le_bytes));
    let body = encode_body("gzip", &[SECRET.as_bytes(), &utf16_secret].concat());
    let head = "HTTP/1.1 200 OK\r\ntransfer-encoding: gzip, chunked\r\ntrailer: x-echo\r\n\r\n";
    let raw_response = [
        format!("{head}{:x}\r\n", body.len()).as_bytes(),
        &body,
        format!("\r\n0\r\nx-echo: {SECRET}\r\n\r\n").as_bytes(),
    ]
    .concat();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
        while !lines.next_line().await.unwrap().unwrap().is_empty() {}
        lines.get_mut().write_all(&raw_response).await.unwrap();
    });
    let host = start_host_with_header_secret(&url).await;
    let response = host
        .probe(raw_request("GET", &url, json!({})))
        .await
        .result();
    assert_eq!(response["body"], get_masked_secret().repeat(3));
    assert_eq!(response["trailers"], Value::Null);
}

#[tokio::test]
async fn a_component_that_imports_spins_wasi_config_reads_its_settings() {
    let host = Host::with_config("skills.settings.config.locale = 'de'").await;
    let manifest = json!({"name": "settings", "version": "1.0", "export": "read-settings", "config": ["locale"]});
    host.register(manifest.to_string(), Some(&guest("spin_config")))
        .await
        .ok();
    let result = host
        .invoke("settings", json!({"key": "locale"}))
        .await
        .result();
    assert_eq!(result, json!(["de", [["locale", "de"]]]));
}
