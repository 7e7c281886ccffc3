//! Skills that report to their MCP client, and ask it things.

use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use super::script::{elicit, grants, progress, sample, talker};
use super::{message, open_session, post};
use crate::harness::{Answer, Api, Host, Setup, Upstream, guest, manifest, patient};

async fn host_with_talker(config: &str) -> Host {
    let host = Host::with_config(patient(&(grants(["talker"]) + config))).await;
    host.register(talker("talker", json!([])), Some(&guest("mcp_talker")))
        .await
        .ok();
    host
}

async fn add(host: &Host, name: &str, fields: Value) {
    host.register(manifest(name, fields), Some(&guest("mcp_talker")))
        .await
        .ok();
}

/// A call in the stateless revision, from a client that fills in forms.
fn call(api: &Api, name: &str, mut params: Value) -> RequestBuilder {
    params["name"] = name.into();
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({"elicitation": {}});
    post(api, "/mcp", message("tools/call", params))
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "tools/call")
        .header("mcp-name", name)
}

fn taking(steps: Value) -> Value {
    json!({"arguments": {"steps": steps}})
}

fn accepted() -> Value {
    json!({"action": "accept", "content": {"name": "Ada"}})
}

fn answering(asked: &Value, answer: Value) -> Value {
    let state = asked["result"]["requestState"]
        .as_str()
        .expect("a question");
    json!({"requestState": state, "inputResponses": {"mcp.elicitation": answer}})
}

async fn plain(request: RequestBuilder) -> Value {
    let answer = Answer::to(request).await.unwrap();
    assert_eq!(
        answer.headers["content-type"], "application/json",
        "{}",
        answer.text
    );
    answer.json
}

fn failure(answer: &Value) -> &str {
    assert_eq!(answer["result"]["isError"], true, "{answer}");
    answer["result"]["content"][0]["text"].as_str().unwrap()
}

struct Events(Response, String);

impl Events {
    async fn of(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(response, String::new())
    }

    async fn next(&mut self) -> Value {
        loop {
            while let Some(end) = self.1.find('\n') {
                let line: String = self.1.drain(..=end).collect();
                if let Some(data) = line.strip_prefix("data:") {
                    return data.parse().unwrap();
                }
            }
            self.1 += str::from_utf8(&self.0.chunk().await.unwrap().unwrap()).unwrap();
        }
    }
}

/// A call in a new session of the last revision with `initialize`.
async fn call_in_session(api: &Api, name: &str, mut params: Value) -> Events {
    params["name"] = name.into();
    let request = post(api, "/mcp", message("tools/call", params));
    Events::of(request.header("mcp-session-id", open_session(api).await)).await
}

#[tokio::test]
async fn an_answer_takes_up_the_waiting_skill_once_and_only_from_its_caller() {
    let host = host_with_talker("skills.pays.calls = [\"pay\", \"mcp.elicitation\"]").await;
    add(&host, "pays", json!({"calls": ["pay", "mcp.elicitation"]})).await;
    let bank = Upstream::answering(json!("paid")).await;
    let node =
        json!({"node_id": "bank", "endpoint": bank.url, "capabilities": ["pay"], "ttl": 600});
    host.post("agents", node).await.ok();
    let stranger = host.key(json!({"name": "other", "role": "admin"})).await;

    let first = plain(call(
        &host,
        "pays",
        taking(json!([{"call": ["pay", {}]}, elicit()])),
    ))
    .await;
    let again = plain(call(
        &host,
        "pays",
        answering(&first, json!({"action": "shrug"})),
    ))
    .await;
    assert_eq!(
        again["result"]["inputRequests"],
        first["result"]["inputRequests"]
    );
    let answer = answering(&again, accepted());
    for refused in [
        call(&host, "pays", answering(&first, accepted())),
        call(&stranger, "pays", answer.clone()),
        call(&host, "talker", answer.clone()),
    ] {
        assert_eq!(plain(refused).await["error"]["code"], -32602);
    }
    let done = plain(call(&host, "pays", answer.clone())).await;
    assert_eq!(
        done["result"]["structuredContent"]["result"],
        json!(["paid", accepted()])
    );
    assert_eq!(
        plain(call(&host, "pays", answer)).await["error"]["code"],
        -32602
    );
    assert_eq!(bank.seen().len(), 1);
}

#[tokio::test]
async fn a_request_on_a_stream_is_answered_once_and_only_by_its_caller() {
    let host = host_with_talker("").await;
    let stranger = host.key(json!({"name": "other", "role": "admin"})).await;
    let steps = json!([elicit(), {"try": elicit()["call"]}]);
    let mut events = call_in_session(&host, "talker", taking(steps)).await;
    let send =
        async |api: &Api, answer: &Value| Answer::to(post(api, "/mcp", answer)).await.unwrap();

    let answer = json!({"jsonrpc": "2.0", "id": events.next().await["id"], "result": accepted()});
    send(&stranger, &answer)
        .await
        .refused(400, "bad_request", "no call waits");
    assert_eq!(send(&host, &answer).await.status, 202);
    send(&host, &answer)
        .await
        .refused(400, "bad_request", "no call waits");
    let refusal = json!({"jsonrpc": "2.0", "id": events.next().await["id"], "error": {"code": -1, "message": "not now"}});
    assert_eq!(send(&host, &refusal).await.status, 202);
    let results = events.next().await["result"]["structuredContent"]["result"].take();
    assert_eq!(results[0], accepted());
    assert!(
        results[1].as_str().unwrap().ends_with("not now"),
        "{results}"
    );
}

#[tokio::test]
async fn a_wait_ends_with_the_skills_time_or_when_its_client_hangs_up() {
    let host = host_with_talker(&grants(["hasty"])).await;
    let limits = json!({"max_execution_time_ms": 3000});
    add(
        &host,
        "hasty",
        json!({"calls": ["mcp.elicitation"], "runtime_constraints": limits}),
    )
    .await;
    let asks = taking(json!([elicit()]));

    let asked = plain(call(&host, "hasty", asks.clone())).await;
    let mut events = call_in_session(&host, "hasty", asks.clone()).await;
    let request = events.next().await;
    assert_eq!(events.next().await["params"]["requestId"], request["id"]);
    let response = events.next().await;
    assert!(failure(&response).starts_with("timeout"), "{response}");
    host.until_running(0).await;
    let late = plain(call(&host, "hasty", answering(&asked, accepted()))).await;
    assert_eq!(late["error"]["code"], -32602);

    let events = call_in_session(&host, "talker", asks).await;
    host.until_running(1).await;
    drop(events);
    host.until_running(0).await;
}

#[tokio::test]
async fn waiting_calls_are_bounded_for_each_key_and_for_the_pool() {
    let host = host_with_talker("mcp.max_waiting = 1\npool.max_calls = 8").await;
    let second = host.key(json!({"name": "second", "role": "agent"})).await;
    let third = host.key(json!({"name": "third", "role": "agent"})).await;
    let ask = async |api: &Api| plain(call(api, "talker", taking(json!([elicit()])))).await;
    let asked = ask(&host).await;
    assert!(failure(&ask(&host).await).contains("mcp.max_waiting"));
    assert_eq!(ask(&second).await["result"]["resultType"], "input_required");
    assert!(failure(&ask(&third).await).contains("pool.max_calls"));
    plain(call(&host, "talker", answering(&asked, accepted()))).await;
    assert_eq!(ask(&third).await["result"]["resultType"], "input_required");
}

#[tokio::test]
async fn logs_and_progress_go_only_where_both_sides_want_them() {
    let host = host_with_talker("").await;
    add(&host, "private", json!({"calls": ["mcp.progress"]})).await;
    let steps = json!([{"info": "fine"}, {"warn": "odd"}, progress(5), progress(3), progress(6)]);
    let with = |meta| json!({"arguments": {"steps": steps}, "_meta": meta});
    let warnings = json!({"io.modelcontextprotocol/logLevel": "warning"});
    plain(call(&host, "talker", with(json!({})))).await;
    plain(call(&host, "private", with(warnings.clone()))).await;

    let mut events = Events::of(call(&host, "talker", with(warnings))).await;
    assert_eq!(
        events.next().await["params"],
        json!({"level": "warning", "logger": "talker", "data": "odd"})
    );
    assert_eq!(events.next().await["result"]["isError"], false);

    let mut events = Events::of(call(&host, "private", with(json!({"progressToken": 7})))).await;
    for done in [5.0, 6.0] {
        assert_eq!(
            events.next().await["params"],
            json!({"progressToken": 7, "progress": done, "total": 100.0})
        );
    }
    assert_eq!(events.next().await["result"]["isError"], false);
}

#[tokio::test]
async fn a_question_needs_a_grant_a_valid_form_and_the_clients_capability() {
    let host = host_with_talker("").await;
    add(
        &host,
        "ungranted",
        json!({"calls": ["mcp.elicitation", "mcp.questions"]}),
    )
    .await;
    let named = json!({"a": {"method": "elicitation/create", "params": elicit()["call"][1]}});
    for step in [elicit(), json!({"call": ["mcp.questions", named]})] {
        let answer = plain(call(&host, "ungranted", taking(json!([step])))).await;
        assert!(
            failure(&answer).contains(r#"calls = ["mcp.elicitation"]"#),
            "{answer}"
        );
    }
    for task_type in [
        "mcp.elicitation",
        "mcp.progress",
        "mcp.log",
        "mcp.questions",
    ] {
        let answer = plain(call(
            &host,
            "talker",
            taking(json!([{"call": [task_type, {"a": 1}]}])),
        ))
        .await;
        assert!(failure(&answer).contains("refused the input"), "{answer}");
    }
    let link = json!({"mode": "url", "message": "Sign in", "url": "https://login.test", "elicitationId": "1"});
    let answer = plain(call(
        &host,
        "talker",
        taking(json!([{"call": ["mcp.elicitation", link]}])),
    ))
    .await;
    assert_eq!(
        answer["error"]["data"]["requiredCapabilities"],
        json!({"elicitation": {"url": {}}})
    );
    let optional = plain(call(
        &host,
        "talker",
        taking(json!([{"try": sample()["call"]}])),
    ))
    .await;
    assert_eq!(optional["result"]["isError"], false);
}

#[tokio::test]
async fn with_no_client_of_its_own_a_skill_reports_to_nobody_and_cannot_ask() {
    let host = host_with_talker("skills.outer.calls = [\"talker\"]").await;
    // More reports than there may be nested calls.
    let reports = json!({"steps": Vec::from_iter((0..200).map(progress))});
    host.invoke("talker", reports).await.result();
    let asks = json!({"steps": [elicit()]});
    host.invoke("talker", asks.clone())
        .await
        .refused(502, "skill_failed", "no MCP client");

    add(&host, "outer", json!({"calls": ["talker", "mcp.progress"]})).await;
    let nested = plain(call(
        &host,
        "outer",
        taking(json!([{"call": ["talker", asks]}])),
    ))
    .await;
    assert!(failure(&nested).contains("no MCP client"), "{nested}");

    let example = json!({
        "input": {"steps": [progress(1), elicit()]},
        "call_responses": [{"task_type": "mcp.elicitation", "result": accepted()}],
        "output": [{}, accepted()],
    });
    add(
        &host,
        "tested",
        json!({"calls": ["mcp.progress", "mcp.elicitation"], "examples": [example]}),
    )
    .await;
}

#[tokio::test]
async fn waiting_calls_leave_the_pool_most_of_its_memory() {
    let host = host_with_talker("pool.memory_mb = 512").await;
    let ask = async || plain(call(&host, "talker", taking(json!([elicit()])))).await;
    for _ in 0..2 {
        assert_eq!(ask().await["result"]["resultType"], "input_required");
    }
    assert!(failure(&ask().await).contains("pool.memory_mb"));
}

#[tokio::test]
async fn too_many_questions_and_those_of_a_sandboxed_skill_are_refused() {
    let host = host_with_talker(&grants(["boxed"])).await;
    let question = json!({"method": "elicitation/create", "params": elicit()["call"][1]});
    let many = Value::from_iter((0..9).map(|nth| (nth.to_string(), question.clone())));
    let steps = json!([{"call": ["mcp.questions", many]}]);
    let answer = plain(call(&host, "talker", taking(steps))).await;
    assert!(failure(&answer).contains("at most 8 questions"), "{answer}");

    let boxed =
        json!({"calls": ["mcp.elicitation"], "runtime_constraints": {"sandbox_compatible": true}});
    add(&host, "boxed", boxed).await;
    let answer = plain(call(&host, "boxed", taking(json!([elicit()])))).await;
    assert!(failure(&answer).contains("a sandboxed call"), "{answer}");
}

#[tokio::test]
async fn a_skill_that_went_on_without_a_capability_fails_for_its_own_reason() {
    let host = host_with_talker("").await;
    let steps = json!([{"try": sample()["call"]}, {"call": ["undeclared", {}]}]);
    let answer = plain(call(&host, "talker", taking(steps))).await;
    assert!(failure(&answer).contains("undeclared"), "{answer}");
}

#[tokio::test]
async fn a_secret_in_a_notice_is_masked() {
    let host = Host::with(Setup {
        config: patient("skills.leaky.secrets.key.env = 'KEY'"),
        env: vec![("KEY".into(), "hunter2".into())],
        ..Setup::default()
    })
    .await;
    add(
        &host,
        "leaky",
        json!({"calls": ["mcp.log"], "secrets": ["key"]}),
    )
    .await;
    let mut params =
        taking(json!([{"call": ["mcp.log", {"level": "error", "data": "?key=hunter2"}]}]));
    params["_meta"] = json!({"io.modelcontextprotocol/logLevel": "error"});
    let notice = Events::of(call(&host, "leaky", params)).await.next().await;
    let data = notice["params"]["data"].as_str().unwrap();
    assert!(
        data.starts_with("?key=") && !data.contains("hunter2"),
        "{data}"
    );
}

#[tokio::test]
async fn a_call_that_its_client_answered_is_not_recorded() {
    // The gate also compares generated inputs, so only the difference shows what was recorded.
    let count_cases = async |step: Option<Value>| {
        let host = host_with_talker("skills.talker.record_calls = 5").await;
        host.invoke("talker", json!({"steps": []})).await.result();
        if let Some(step) = step {
            let response = plain(call(&host, "talker", taking(json!([step])))).await;
            if response["result"]["resultType"] == "input_required" {
                plain(call(&host, "talker", answering(&response, accepted()))).await;
            }
        }
        let mut next: Value = talker("talker", json!([])).parse().unwrap();
        next["version"] = "1.1".into();
        let admitted = host
            .register(next.to_string(), Some(&guest("mcp_talker")))
            .await;
        admitted.ok()["gate"]["cases_compared"].as_u64().unwrap()
    };
    let baseline_count = count_cases(None).await;
    assert_eq!(count_cases(Some(progress(1))).await, baseline_count + 1);
    assert_eq!(count_cases(Some(elicit())).await, baseline_count);
}

#[tokio::test]
async fn a_new_key_with_a_revoked_keys_name_cannot_resume_its_call() {
    let host = host_with_talker("").await;
    let key = json!({"name": "bot", "role": "agent"});
    let revoked = host.key(key.clone()).await;
    let asked = plain(call(&revoked, "talker", taking(json!([elicit()])))).await;
    host.delete("keys/bot").await.ok();
    let replacement = host.key(key).await;
    let resumed = plain(call(&replacement, "talker", answering(&asked, accepted()))).await;
    assert_eq!(resumed["error"]["code"], -32602, "{resumed}");
}
