//! Slow uploads and slow readers hold a bounded amount of memory, and other keys keep their share.

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::harness::{Api, Host, PATIENCE, Setup, Upstream, until};

const MB: usize = 1 << 20;
const PER_KEY_SETTING: &str = "server.max_buffered_per_key_mb";

async fn create_key(host: &Host, name: &str) -> Api {
    host.key(json!({"name": name, "role": "admin"})).await
}

/// Registers a provider of `generate`, whose result is a string of `payload.bytes` bytes.
async fn start_agent(host: &Host) -> Upstream {
    let agent = Upstream::start(async |seen| {
        let bytes = seen.json["payload"]["bytes"].as_u64().unwrap_or(0);
        format!("\"{}\"", "x".repeat(bytes as usize))
    })
    .await;
    let node = json!({"node_id": "agent", "endpoint": agent.url, "capabilities": ["generate"], "ttl": 3600});
    host.post("agents", node).await.ok();
    agent
}

async fn send_request(api: &Api, request_line: &str, headers: &str, body: &str) -> TcpStream {
    let address = api.url.trim_start_matches("http://");
    let mut connection = TcpStream::connect(address).await.unwrap();
    let request = format!(
        "{request_line} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n{headers}\r\n{body}",
        api.token
    );
    connection.write_all(request.as_bytes()).await.unwrap();
    connection
}

/// Reads the status code, and nothing after it.
async fn read_status(connection: &mut TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    let read = timeout(PATIENCE, connection.read_exact(&mut start));
    read.await.unwrap().unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

/// Announces a body of `bytes` and sends none of it. Status 100 means that the host is reading it.
async fn begin_upload(api: &Api, path: &str, bytes: usize) -> (u16, TcpStream) {
    let headers = format!(
        "content-type: multipart/form-data; boundary=b\r\nexpect: 100-continue\r\ncontent-length: {bytes}\r\n"
    );
    let mut connection = send_request(api, &format!("POST {path}"), &headers, "").await;
    (read_status(&mut connection).await, connection)
}

/// Posts `body` to `path`, and leaves the response unread.
async fn post_without_reading(api: &Api, path: &str, body: &Value) -> (u16, TcpStream) {
    let body = body.to_string();
    let headers = format!("content-length: {}\r\n", body.len());
    let mut connection = send_request(api, &format!("POST {path}"), &headers, &body).await;
    (read_status(&mut connection).await, connection)
}

fn count_status(responses: &[(u16, TcpStream)], expected: u16) -> usize {
    let matching = responses.iter().filter(|(status, _)| *status == expected);
    matching.count()
}

fn make_payload(bytes: usize) -> Value {
    json!({"padding": "x".repeat(bytes)})
}

#[tokio::test]
async fn slow_uploads_are_limited_for_each_key_and_in_total_and_another_key_keeps_its_share() {
    let host = Host::start().await;
    let _agent = start_agent(&host).await;
    let mut uploads = Vec::new();
    // 17 bodies of 15 MB fit 256 MB, and three such keys fill three quarters of 1,024 MB.
    for (name, accepted_count, rejection) in [
        ("a", 17, 429),
        ("b", 17, 429),
        ("c", 17, 429),
        ("d", 4, 503),
    ] {
        let key = create_key(&host, name).await;
        let responses =
            join_all((0..25).map(|_| begin_upload(&key, "/api/v1/invoke", 15 * MB))).await;
        assert_eq!(
            (
                count_status(&responses, 100),
                count_status(&responses, rejection)
            ),
            (accepted_count, 25 - accepted_count),
            "{name}"
        );
        uploads.push((key, responses));
    }
    host.invoke("generate", make_payload(MB)).await.result();

    let (key, connections) = uploads.swap_remove(0);
    key.invoke("generate", json!({})).await.result();
    drop(connections);
    until("the closed uploads release their share", async || {
        begin_upload(&key, "/api/v1/invoke", 15 * MB).await.0 == 100
    })
    .await;
}

#[tokio::test]
async fn every_route_that_buffers_a_request_counts_it_at_a_hub_and_at_an_edge() {
    let limit = format!("{PER_KEY_SETTING} = 1\n");
    let hub = Host::with(Setup {
        config: format!(
            "{limit}[git.skills]\nurl = 'file:///unused'\nkey = 'admin'\nsecret.env = 'HOOK'"
        ),
        env: vec![("HOOK".into(), "the-secret-of-this-webhook".into())],
        ..Setup::default()
    })
    .await;
    let edge = Host::with(Setup {
        config: limit,
        args: vec!["--upstream".into(), hub.url.clone()],
        env: vec![(
            "SKILLHOST_UPSTREAM_TOKEN".into(),
            create_key(&hub, "site").await.token,
        )],
        ..Setup::default()
    })
    .await;
    let lease_path = "/api/v1/leases/00000000-0000-4000-8000-000000000000/complete";
    let key_paths = [
        "/api/v1/invoke",
        "/api/v1/explain",
        "/api/v1/tasks",
        "/api/v1/tools/generate",
        "/api/v1/agents",
        "/api/v1/leases",
        "/api/v1/skills",
        "/api/v1/sync",
        "/mcp",
    ];
    let check_account = async |api: &Api, paths: &[&str]| {
        let (status, _upload) = begin_upload(api, paths[0], MB).await;
        assert_eq!(status, 100, "{}", paths[0]);
        for path in paths {
            assert_eq!(begin_upload(api, path, MB / 8).await.0, 429, "{path}");
        }
    };
    // Lease results and webhooks have accounts of their own, so all of these can start at once.
    join_all([
        check_account(&hub, &key_paths),
        check_account(&hub, &[lease_path]),
        check_account(&hub, &["/api/v1/git/skills"]),
        check_account(&edge, &key_paths),
        check_account(&edge, &[lease_path]),
    ])
    .await;
    edge.get("skills").await.ok();
}

#[tokio::test]
async fn a_chunked_body_is_counted_too() {
    let host = Host::with_config(format!("{PER_KEY_SETTING} = 1")).await;
    let _agent = start_agent(&host).await;
    let post_chunked = async || {
        let body = json!({"task_type": "generate", "payload": make_payload(MB / 8)}).to_string();
        let chunks = format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
        let headers = "transfer-encoding: chunked\r\n";
        read_status(&mut send_request(&host, "POST /api/v1/invoke", headers, &chunks).await).await
    };
    assert_eq!(post_chunked().await, 200);
    let _upload = begin_upload(&host, "/api/v1/invoke", MB).await;
    assert_eq!(post_chunked().await, 429);
}

#[tokio::test]
async fn a_burst_of_large_requests_queues_and_is_served() {
    let host = Host::with_config(format!("{PER_KEY_SETTING} = 1")).await;
    let _agent = start_agent(&host).await;
    for response in join_all((0..8).map(|_| host.invoke("generate", make_payload(MB / 4)))).await {
        response.result();
    }
}

#[tokio::test]
async fn a_call_holds_its_share_until_it_ends_and_its_worker_can_still_complete_it() {
    let host = Host::with_config(format!("{PER_KEY_SETTING} = 1")).await;
    let node = json!({"node_id": "worker", "capabilities": ["work"], "ttl": 3600});
    host.post("agents", node).await.ok();
    let run_worker = async {
        let poll = json!({"node_id": "worker", "wait_ms": 60_000, "lease_ms": 60_000});
        let lease = host.post("leases", poll).await.ok();
        assert_eq!(begin_upload(&host, "/api/v1/invoke", MB / 2).await.0, 429);
        let path = format!("leases/{}/complete", lease["lease_id"].as_str().unwrap());
        host.post(&path, json!({"result": make_payload(MB / 2)}))
            .await
            .ok();
    };
    let (response, ()) = tokio::join!(host.invoke("work", make_payload(MB / 4 * 3)), run_worker);
    assert_eq!(response.result(), make_payload(MB / 2));
}

#[tokio::test]
async fn slow_readers_are_limited_and_their_keys_next_call_is_rejected_before_it_runs() {
    let host = Host::start().await;
    let agent = start_agent(&host).await;
    let slow_key = create_key(&host, "slow").await;
    let task = json!({"task_type": "generate", "payload": {"bytes": 15 * MB}});
    let stored = slow_key
        .post("tasks?wait_ms=60000", task.clone())
        .await
        .ok();
    let request_line = format!("GET /api/v1/tasks/{}", stored["task_id"].as_str().unwrap());
    let mut readers = Vec::new();
    for _ in 0..10 {
        let mut connection = send_request(&slow_key, &request_line, "", "").await;
        readers.push((read_status(&mut connection).await, connection));
    }
    // Eight responses of 15 MB fit half of the key's 256 MB.
    assert_eq!(
        (count_status(&readers, 200), count_status(&readers, 429)),
        (8, 2)
    );
    for (path, body) in [
        ("invoke", task.clone()),
        ("tasks", task.clone()),
        ("tools/generate", json!({})),
        (
            "leases",
            json!({"node_id": "worker", "capabilities": ["work"]}),
        ),
    ] {
        let response = slow_key.post(path, body).await;
        response.refused(429, "rate_limited", PER_KEY_SETTING);
    }
    let call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "generate"}});
    let response = slow_key.post("/mcp", call).await.ok();
    assert_eq!(
        response["result"]["_meta"]["skillhost/problem"]["code"],
        "rate_limited"
    );
    assert_eq!(agent.seen().len(), 1);
    host.invoke("generate", json!({"bytes": MB})).await.result();

    drop(readers);
    until("the closed readers release their share", async || {
        slow_key.invoke("generate", json!({})).await.status == 200
    })
    .await;
}

#[tokio::test]
async fn a_result_that_exceeds_the_limit_is_replaced_by_an_error_that_is_not_retryable() {
    let host = Host::with_config(format!("{PER_KEY_SETTING} = 20")).await;
    // Both calls are admitted before either has a result.
    let barrier = std::sync::Arc::new(tokio::sync::Barrier::new(2));
    let agent = Upstream::start(move |_| {
        let barrier = barrier.clone();
        async move {
            barrier.wait().await;
            format!("\"{}\"", "x".repeat(15 * MB))
        }
    })
    .await;
    let node = json!({"node_id": "agent", "endpoint": agent.url, "capabilities": ["generate"], "ttl": 3600});
    host.post("agents", node).await.ok();
    let task = json!({"task_type": "generate", "payload": {}});
    let responses =
        join_all([(); 2].map(|()| post_without_reading(&host, "/api/v1/invoke", &task))).await;
    assert_eq!(
        (count_status(&responses, 200), count_status(&responses, 502)),
        (1, 1)
    );
}

#[tokio::test]
async fn lease_that_exceeds_the_response_budget_leaves_its_task_pending() {
    let host = Host::with_config("server.max_buffered_per_key_mb = 64").await;
    let worker = host
        .key(json!({"name": "worker", "role": "agent", "may_provide": ["work"]}))
        .await;
    let mut polls = Vec::new();
    for index in 0..6 {
        let poll = json!({"node_id": format!("w{index}"), "capabilities": ["work"], "wait_ms": 300_000, "lease_ms": 600_000});
        let request = worker.request(reqwest::Method::POST, "leases").json(&poll);
        // The response's body is never read.
        polls.push(tokio::spawn(request.send()));
    }
    let count_items =
        async |path, field: &str| host.get(path).await.ok()[field].as_array().unwrap().len();
    until("every poll waits", async || {
        count_items("agents", "agents").await == 6
    })
    .await;
    for _ in 0..6 {
        host.post(
            "tasks",
            json!({"task_type": "work", "payload": "x".repeat(15 * MB)}),
        )
        .await
        .ok();
    }
    let responses = futures_util::future::join_all(polls).await;
    let statuses = Vec::from_iter(
        responses
            .iter()
            .flatten()
            .flatten()
            .map(|response| response.status().as_u16()),
    );
    let lease_count = statuses.iter().filter(|status| **status == 200).count();
    assert!(
        statuses.contains(&429) && !statuses.contains(&502),
        "{statuses:?}"
    );
    until("only delivered leases are running", async || {
        count_items("tasks?status=running", "tasks").await == lease_count
    })
    .await;
    assert_eq!(
        count_items("tasks?status=pending", "tasks").await,
        6 - lease_count
    );
}
