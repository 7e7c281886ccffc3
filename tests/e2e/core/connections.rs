//! No client holds a connection by being slow.

use std::time::Duration;

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::harness::{Host, PATIENCE, patient};

const IMPATIENT: &str = "server.idle_ms = 1000";
const DRIBBLE: Duration = Duration::from_millis(50);

async fn connect(host: &Host, sending: &str) -> TcpStream {
    let address = host.url.trim_start_matches("http://");
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(sending.as_bytes()).await.unwrap();
    stream
}

fn head(host: &Host, path: &str, content_type: &str, length: usize) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n\
         content-type: {content_type}\r\ncontent-length: {length}\r\n\r\n",
        host.token
    )
}

/// All that the host says before it closes the connection, which sends `drip` meanwhile.
async fn last_words(mut stream: TcpStream, drip: &str) -> String {
    let (mut reader, mut writer) = stream.split();
    let mut words = Vec::new();
    let dribble = async {
        loop {
            writer.write_all(drip.as_bytes()).await.ok();
            tokio::time::sleep(DRIBBLE).await;
        }
    };
    tokio::select! {
        _ = dribble => {}
        closed = timeout(PATIENCE, reader.read_to_end(&mut words)) => {
            closed.expect("the connection is still open").ok();
        }
    }
    String::from_utf8(words).unwrap()
}

#[tokio::test]
async fn a_connection_that_never_finishes_a_header_is_closed() {
    let host = Host::with_config(IMPATIENT).await;
    let half = "GET /health HTTP/1.1\r\nx-long: ";
    for (beginning, drip) in [("", ""), (half, ""), (half, "a")] {
        assert_eq!(last_words(connect(&host, beginning).await, drip).await, "");
    }
}

#[tokio::test]
async fn an_idle_connection_is_closed_after_its_answer() {
    let host = Host::with_config(IMPATIENT).await;
    let stream = connect(&host, "GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n").await;
    assert!(last_words(stream, "").await.ends_with(r#"{"status":"ok"}"#));
}

#[tokio::test]
async fn a_dribbled_body_is_refused_and_its_connection_closed() {
    let host = Host::with_config(IMPATIENT).await;
    let refuses = async |path, content_type| {
        let stream = connect(&host, &head(&host, path, content_type, 100_000)).await;
        let words = last_words(stream, " ").await;
        assert!(
            words.starts_with("HTTP/1.1 400") && words.contains("server.idle_ms"),
            "{path}: {words}"
        );
    };
    tokio::join!(
        refuses("/api/v1/invoke", "application/json"),
        refuses("/api/v1/agents", "application/json"),
        refuses("/mcp", "application/json"),
        refuses("/api/v1/skills", "multipart/form-data; boundary=b"),
    );
}

#[tokio::test]
async fn a_connection_that_reads_no_answers_is_closed() {
    let host = Host::with_config(IMPATIENT).await;
    let mut stream = connect(&host, "").await;
    // The answers fill every buffer, and then so do the requests.
    let requests = "GET /openapi.json HTTP/1.1\r\nhost: localhost\r\n\r\n".repeat(1000);
    let ask = async { while stream.write_all(requests.as_bytes()).await.is_ok() {} };
    timeout(PATIENCE, ask)
        .await
        .expect("the connection is still open");
}

#[tokio::test]
async fn a_connection_that_waits_for_its_answer_is_not_idle() {
    let mut host = Host::with_probe(patient(""), json!({})).await;
    // Only now, so that a slow machine can upload the component.
    std::fs::write(host.path("skillhost.toml"), patient(IMPATIENT)).unwrap();
    host.restart().await;
    let body = json!({"task_type": "probe", "payload": {"op": "sleep", "ms": 2500}}).to_string();
    let request = head(&host, "/api/v1/invoke", "application/json", body.len()) + &body;
    let words = last_words(connect(&host, &request).await, "").await;
    assert!(words.starts_with("HTTP/1.1 200"), "{words}");
}
