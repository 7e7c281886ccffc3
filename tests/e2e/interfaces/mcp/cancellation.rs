//! What stops a call over HTTP, in each revision.

use std::sync::Arc;

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::{message, open_session, post};
use crate::harness::{Answer, Api, Host, Seen, Upstream, guest, manifest, patient, until};

/// A host whose tools `quiet` and `reporting` call `pause`, which blocks, and then `charge`.
pub struct Fixture {
    pub host: Host,
    agent: Upstream,
    pause_permits: Arc<Semaphore>,
}

const TOOLS: [&str; 2] = ["quiet", "reporting"];

impl Fixture {
    pub async fn start() -> Self {
        let grants = TOOLS.map(|tool| format!("skills.{tool}.calls = ['pause', 'charge']\n"));
        let host = Host::with_config(patient(&grants.concat())).await;
        let pause_permits = Arc::new(Semaphore::new(0));
        let permits = pause_permits.clone();
        let agent = Upstream::start(move |seen: Seen| {
            let permits = permits.clone();
            async move {
                if seen.json["task_type"] == "pause" {
                    permits.acquire().await.unwrap().forget();
                }
                "{}"
            }
        })
        .await;
        let node = json!({"node_id": "agent", "endpoint": agent.url, "capabilities": ["pause", "charge"], "ttl": 3600});
        host.post("agents", node).await.ok();
        for (tool, calls) in TOOLS.into_iter().zip([
            json!(["pause", "charge"]),
            json!(["pause", "charge", "mcp.progress"]),
        ]) {
            let manifest = manifest(tool, json!({"calls": calls}));
            host.register(manifest, Some(&guest("mcp_talker")))
                .await
                .ok();
        }
        Self {
            host,
            agent,
            pause_permits,
        }
    }

    pub fn make_params(tool: &str) -> Value {
        let mut steps = vec![
            json!({"call": ["pause", {}]}),
            json!({"call": ["charge", {}]}),
        ];
        if tool == "reporting" {
            steps.insert(0, super::script::progress(1));
        }
        json!({"name": tool, "arguments": {"steps": steps}, "_meta": {"progressToken": 1}})
    }

    pub fn count_calls(&self, task_type: &str) -> usize {
        let requests = self.agent.seen().into_iter();
        requests
            .filter(|seen| seen.json["task_type"] == task_type)
            .count()
    }

    /// Sends `request`, and waits until its tool blocks. Aborting the handle disconnects.
    async fn start_call(&self, request: RequestBuilder) -> JoinHandle<Answer> {
        let pause_count = self.count_calls("pause");
        let call = tokio::spawn(async { Answer::to(request).await.unwrap() });
        until("the tool blocks", async || {
            self.count_calls("pause") > pause_count
        })
        .await;
        call
    }

    fn make_request(&self, session_id: &str, tool: &str) -> RequestBuilder {
        let call = message("tools/call", Self::make_params(tool));
        post(&self.host, "/mcp", call).header("mcp-session-id", session_id)
    }
}

async fn send_cancellation(api: &Api, session_id: &str, request_id: Value) {
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}});
    let request = post(api, "/mcp", notification).header("mcp-session-id", session_id);
    assert_eq!(Answer::to(request).await.unwrap().status, 202);
}

#[tokio::test]
async fn a_cancellation_stops_the_call_which_gets_no_response() {
    let fixture = Fixture::start().await;
    for tool in TOOLS {
        let session_id = open_session(&fixture.host).await;
        let call = fixture
            .start_call(fixture.make_request(&session_id, tool))
            .await;
        send_cancellation(&fixture.host, &session_id, json!(1)).await;
        let response = call.await.unwrap();
        assert!(
            response.status == 200 && !response.text.contains("\"id\""),
            "{response:?}"
        );
        fixture.host.until_running(0).await;
    }
    assert_eq!(fixture.count_calls("charge"), 0);
}

#[tokio::test]
async fn a_cancellation_from_another_key_or_session_or_for_another_id_is_ignored() {
    let fixture = Fixture::start().await;
    let host = &fixture.host;
    let other_key = host.key(json!({"name": "other", "role": "admin"})).await;
    let session_id = open_session(host).await;
    let call = fixture
        .start_call(fixture.make_request(&session_id, "quiet"))
        .await;
    send_cancellation(&other_key, &session_id, json!(1)).await;
    send_cancellation(host, &open_session(host).await, json!(1)).await;
    send_cancellation(host, &session_id, json!("1")).await;
    fixture.pause_permits.add_permits(1);
    assert_eq!(call.await.unwrap().ok()["result"]["isError"], false);
}

#[tokio::test]
async fn a_disconnect_stops_a_call_only_from_revision_2026_07_28() {
    let fixture = Fixture::start().await;
    let host = &fixture.host;
    for (index, tool) in TOOLS.into_iter().enumerate() {
        let [continued_session, cancelled_session] =
            [open_session(host).await, open_session(host).await];
        for session_id in [&continued_session, &cancelled_session] {
            let call = fixture
                .start_call(fixture.make_request(session_id, tool))
                .await;
            call.abort();
        }
        let mut params = Fixture::make_params(tool);
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        let stateless_request = post(host, "/mcp", message("tools/call", params))
            .header("mcp-protocol-version", "2026-07-28")
            .header("mcp-method", "tools/call")
            .header("mcp-name", tool);
        fixture.start_call(stateless_request).await.abort();
        host.until_running(2).await;
        send_cancellation(host, &cancelled_session, json!(1)).await;
        host.until_running(1).await;
        // The agent may not have seen the two stopped calls disconnect yet.
        fixture.pause_permits.add_permits(3);
        host.until_running(0).await;
        fixture.pause_permits.forget_permits(3);
        assert_eq!(fixture.count_calls("charge"), index + 1);
    }
}
