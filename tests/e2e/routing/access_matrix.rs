//! Every role and group against every endpoint, tool and nested call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use reqwest::Method;
use reqwest::multipart::Form;
use serde_json::{Value, json};

use super::stage::*;
use crate::harness::{Answer, Api, Host, Postgres, Setup, guest, manifest};

const CONFIG: &str = "
tasks.'work.escalated'.escalate = {}
skills.relay.calls = ['echo']
skills.delegate.delegated_calls = ['echo']
";

/// `owner` is an author in the group `home`, and owns every fixture. `limited` is an agent there
/// that may call only `relay` and `delegate`. `revoked` has a token that is no longer valid.
const PRINCIPALS: [&str; 11] = [
    "admin-away",
    "operator-home",
    "operator-away",
    "author-home",
    "author-away",
    "agent-home",
    "agent-away",
    "owner",
    "limited",
    "revoked",
    "anonymous",
];

// A principal is allowed if its name starts with one of these prefixes.
const EVERYONE: &[&str] = &[""];
const ANY_KEY: &[&str] = &["admin", "operator", "author", "agent", "owner", "limited"];
const CALLERS: &[&str] = &["admin", "operator", "author", "agent", "owner"];
const HOME_CALLERS: &[&str] = &[
    "admin",
    "operator-home",
    "author-home",
    "agent-home",
    "owner",
];
const ADMIN: &[&str] = &["admin"];
const OPERATORS: &[&str] = &["admin", "operator"];
const HOME_OPERATORS: &[&str] = &["admin", "operator-home"];
const AUTHORS: &[&str] = &["admin", "author", "owner"];
const OWNER: &[&str] = &["owner"];
const OWNER_OR_ADMIN: &[&str] = &["admin", "owner"];
const SKILL_MANAGERS: &[&str] = &["admin", "operator", "owner"];
const TASK_READERS: &[&str] = &["admin", "operator-home", "owner"];
const NOBODY: &[&str] = &[];

/// A request, the text that a response must contain to count as access, and who has that access.
/// `$NAME` stands for a fixture that is created anew for each request.
type Rule = (
    &'static str,
    &'static str,
    &'static str,
    &'static [&'static str],
);

#[rustfmt::skip]
const RULES: &[Rule] = &[
    ("GET /health", "", "", EVERYONE),
    ("GET /ready", "", "", EVERYONE),
    ("GET /metrics", "", "", OPERATORS),
    ("GET whoami", "", "", ANY_KEY),
    ("GET jwks", "", "", ANY_KEY),
    ("GET callback-secret", "", "", ANY_KEY),
    ("GET backup", "", "", ADMIN),
    ("GET audit", "", "", ADMIN),
    ("GET overview", "", "", OPERATORS),
    ("GET keys", "", "", ADMIN),
    ("POST keys", r#"{"name": "$UNIQUE", "role": "admin"}"#, "", ADMIN),
    ("POST keys/$KEY/rotate", "{}", "", ADMIN),
    ("DELETE keys/$KEY", "", "", ADMIN),

    ("POST invoke", r#"{"task_type": "echo", "payload": 1}"#, "", CALLERS),
    ("POST invoke", r#"{"task_type": "draft", "payload": 1}"#, "", OWNER_OR_ADMIN),
    ("POST invoke", r#"{"task_type": "work.pushed", "payload": 1}"#, "", &["operator-home", "author-home", "agent-home", "owner"]),
    ("POST invoke", r#"{"task_type": "relay", "payload": {"op": "call", "task_type": "echo", "payload": 1}}"#, "", CALLERS),
    ("POST invoke", r#"{"task_type": "delegate", "payload": {"op": "call", "task_type": "echo", "payload": 1}}"#, "", ANY_KEY),
    ("POST tasks?wait_ms=60000", r#"{"task_type": "relay", "payload": {"op": "call", "task_type": "echo", "payload": 1}}"#, "succeeded", CALLERS),
    ("POST explain", r#"{"task_type": "echo", "payload": 1}"#, "", CALLERS),
    ("POST tasks", r#"{"task_type": "echo", "payload": 1}"#, "", CALLERS),
    ("GET tasks?limit=500", "", "$TASK", TASK_READERS),
    ("GET tasks/$TASK", "", "", TASK_READERS),
    ("GET tasks/$TASK/timeline", "", "", TASK_READERS),
    ("POST tasks/$TASK/cancel", "{}", "", TASK_READERS),
    ("POST tasks/$ESCALATED/resolve", r#"{"result": 1}"#, "", HOME_OPERATORS),
    ("GET calls?limit=500", "", "$CALL", TASK_READERS),

    ("GET tools?format=openai", "", "\"echo\"", CALLERS),
    ("GET tools?format=openai", "", "\"draft\"", OWNER_OR_ADMIN),
    ("POST tools/echo", r#"{"input": 1}"#, "", CALLERS),
    ("POST /mcp", r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}"#, "\"echo\"", CALLERS),
    ("POST /mcp", r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo", "arguments": {"input": "echoed"}}}"#, "echoed", CALLERS),
    ("POST /mcp", r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "relay", "arguments": {"op": "call", "task_type": "echo", "payload": "echoed"}}}"#, "echoed", CALLERS),
    ("POST /mcp?tools=search", r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "search_tools", "arguments": {"query": "echo"}}}"#, "Returns its input", CALLERS),
    ("POST /mcp?tools=search", r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "call_tool", "arguments": {"name": "echo", "arguments": {"input": "echoed"}}}}"#, "echoed", CALLERS),

    ("POST leases", r#"{"node_id": "$UNIQUE", "capabilities": ["work.idle"], "wait_ms": 0}"#, "", OWNER_OR_ADMIN),
    ("POST leases/$LEASE/extend", "{}", "", OWNER),
    ("POST leases/$LEASE/complete", r#"{"result": 1}"#, "", OWNER),
    ("POST leases/$LEASE/fail", r#"{"code": "failed"}"#, "", OWNER),
    ("POST agents", r#"{"node_id": "$UNIQUE", "capabilities": ["work.idle"]}"#, "", OWNER_OR_ADMIN),
    ("POST agents", r#"{"node_id": "$UNIQUE", "capabilities": ["work.idle"], "group": "away"}"#, "", ADMIN),
    ("GET agents", "", "$NODE", HOME_CALLERS),
    ("GET agents", "", "private-metadata", TASK_READERS),
    ("GET fleet?limit=500", "", "$NODE", HOME_CALLERS),
    ("POST agents/$NODE/heartbeat", "{}", "", OWNER_OR_ADMIN),
    ("DELETE agents/$NODE", "", "", OWNER_OR_ADMIN),
    ("PUT agents/$NODE/drain", r#"{"drained": true, "group": "home"}"#, "", HOME_OPERATORS),

    ("GET skills", "", "\"echo\"", CALLERS),
    ("GET skills", "", "\"draft\"", OWNER_OR_ADMIN),
    ("GET catalog", "", "Returns its input", CALLERS),
    ("GET skills/echo/1.0", "", "", CALLERS),
    ("GET skills/echo/1.0/component", "", "", CALLERS),
    ("GET skills/echo/1.0/review", "", "", CALLERS),
    ("GET skills/echo/1.0/grant", "", "", SKILL_MANAGERS),
    ("GET skills/draft/1.0", "", "", OWNER_OR_ADMIN),
    ("POST skills", r#"{"name": "$UNIQUE"}"#, "", AUTHORS),
    ("POST skills", r#"{"name": "$SKILL", "version": "2.0"}"#, "", OWNER_OR_ADMIN),
    ("POST skills", r#"{"name": "$UNIQUE", "task_type": "work.pushed", "status": "draft"}"#, "", OWNER_OR_ADMIN),
    ("POST sync", r#"{"name": "$UNIQUE"}"#, "", AUTHORS),
    ("POST sync", r#"{"name": "$SKILL", "version": "2.0"}"#, "", OWNER_OR_ADMIN),
    ("PUT skills/$SKILL/1.1/status", r#"{"status": "disabled"}"#, "", SKILL_MANAGERS),
    ("PUT skills/$SKILL/default-major", r#"{"major": 1}"#, "", SKILL_MANAGERS),
    ("POST skills/$SKILL/rollback", "{}", "", SKILL_MANAGERS),
    ("PUT skills/$SKILL/owner", r#"{"key": "author-home"}"#, "", ADMIN),
    ("POST prune", r#"{"dry_run": true}"#, "", OPERATORS),
    ("POST git/source", "{}", "", NOBODY),
];

struct Fixtures {
    host: Host,
    principals: BTreeMap<&'static str, Api>,
    next_number: AtomicUsize,
}

impl Fixtures {
    async fn create(args: Vec<String>, agent_url: &str) -> Self {
        let host = Host::with(Setup {
            config: CONFIG.into(),
            args,
            ..Setup::default()
        })
        .await;
        let mut principals = BTreeMap::new();
        for name in PRINCIPALS {
            let key = match (name, name.split_once('-')) {
                (_, Some((role, group))) => json!({"name": name, "role": role, "group": group}),
                ("owner", _) => {
                    json!({"name": name, "role": "author", "group": "home", "may_provide": ["work.*"]})
                }
                ("limited", _) => {
                    json!({"name": name, "role": "agent", "group": "home", "may_call": ["relay", "delegate"]})
                }
                _ => json!({"name": name, "role": "admin"}),
            };
            principals.insert(name, host.key(key).await);
        }
        host.delete("keys/revoked").await.ok();
        principals.insert("anonymous", Api::new(&host.url, ""));

        let owner = &principals["owner"];
        for (name, fields) in [
            ("echo", json!({"description": "Returns its input."})),
            ("draft", json!({"status": "draft"})),
        ] {
            owner
                .register(manifest(name, fields), Some(&guest("echo")))
                .await
                .ok();
        }
        for name in ["relay", "delegate"] {
            let contract = json!({"input_schema": {"type": "object"}, "output_schema": {}});
            host.add_probe(name, json!({"calls": ["echo"], "contract": contract}))
                .await;
        }
        let fields =
            json!({"capabilities": ["work.pushed"], "metadata": {"note": "private-metadata"}});
        owner.enrol("pushed", agent_url, fields).await;
        Self {
            host,
            principals,
            next_number: 0.into(),
        }
    }

    /// Creates the fixture that `placeholder` stands for, and returns its name or id.
    async fn create_fixture(&self, placeholder: &str) -> String {
        let (owner, name) = (
            &self.principals["owner"],
            format!(
                "fixture-{}-x",
                self.next_number.fetch_add(1, Ordering::SeqCst)
            ),
        );
        let read_text = |value: &Value| value.as_str().unwrap().to_owned();
        match placeholder {
            "$TASK" => return owner.publish(json!({"task_type": "work.unprovided"})).await,
            "$CALL" => return read_text(&owner.invoke("echo", json!(1)).await.ok()["task_id"]),
            "$ESCALATED" => {
                let id = owner
                    .publish(json!({"task_type": "work.escalated", "timeout_ms": 1}))
                    .await;
                owner.reaches(&id, "escalated").await;
                return id;
            }
            "$LEASE" => {
                owner.publish(json!({})).await;
                return read_text(&owner.poll(json!({"node_id": name})).await.ok()["lease_id"]);
            }
            "$KEY" => drop(self.host.key(json!({"name": name, "role": "agent"})).await),
            "$NODE" => drop(
                owner
                    .enrol(&name, &dead_end(), json!({"capabilities": ["work.idle"]}))
                    .await,
            ),
            "$SKILL" => {
                for version in ["1.0", "1.1"] {
                    owner
                        .register(manifest(&name, json!({"version": version})), None)
                        .await
                        .ok();
                }
            }
            _ => {}
        }
        name
    }

    /// Sends the request of `rule` as `principal`, and returns the response if it grants access.
    async fn try_access(
        &self,
        (request, body, marker, _): Rule,
        principal: &str,
    ) -> Result<String, String> {
        let mut texts = [request, body, marker].map(str::to_owned);
        for placeholder in [
            "$TASK",
            "$CALL",
            "$ESCALATED",
            "$LEASE",
            "$KEY",
            "$NODE",
            "$SKILL",
            "$UNIQUE",
        ] {
            if texts.iter().any(|text| text.contains(placeholder)) {
                let value = self.create_fixture(placeholder).await;
                texts = texts.map(|text| text.replace(placeholder, &value));
            }
        }
        let [request, body, marker] = texts;
        let (method, path) = request.split_once(' ').unwrap();
        let request = self.principals[principal].request(method.parse::<Method>().unwrap(), path);
        let build_manifest = || manifest("unnamed", body.parse().unwrap());
        let request = match (method, path) {
            ("POST", "skills") => request.multipart(Api::upload(build_manifest(), None)),
            ("POST", "sync") => {
                let entry = json!({"path": "skill.yaml", "manifest": build_manifest().parse::<Value>().unwrap()});
                request.multipart(Form::new().text("index", json!({"skills": [entry]}).to_string()))
            }
            _ => request
                .header("content-type", "application/json")
                .header("accept", "application/json, text/event-stream")
                .body(body),
        };
        let Answer { status, text, .. } = Answer::to(request).await.unwrap();
        let summary = format!("{status} {text:.300}");
        // A malformed request in this table must not pass for a denial.
        assert!(
            ![400, 405, 409, 422, 500].contains(&status),
            "{principal}: {method} {path}: {summary}"
        );
        match (200..300).contains(&status) && text.contains(&marker) {
            true => Ok(summary),
            false => Err(summary),
        }
    }
}

async fn check_every_rule(args: Vec<String>) {
    let agent = working().await;
    let fixtures = Fixtures::create(args, &agent.url).await;
    let mut violations = Vec::new();
    for rule @ (request, body, marker, allowed) in RULES {
        for principal in PRINCIPALS {
            let is_allowed = allowed.iter().any(|prefix| principal.starts_with(prefix));
            let access = fixtures.try_access(*rule, principal).await;
            if access.is_ok() != is_allowed {
                violations.push(format!(
                    "{principal}: {request} {body} {marker}: {access:?}"
                ));
            }
        }
    }
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[tokio::test]
async fn every_principal_has_exactly_its_access_on_sqlite() {
    check_every_rule(Vec::new()).await;
}

#[tokio::test]
async fn every_principal_has_exactly_its_access_on_postgres() {
    let database = Postgres::start();
    check_every_rule(vec!["--storage".into(), database.url.clone()]).await;
}

#[tokio::test]
async fn every_documented_operation_has_an_access_rule() {
    let document = Host::start().await.get("/openapi.json").await.ok();
    let mut uncovered = BTreeSet::new();
    for (template, operations) in document["paths"].as_object().unwrap() {
        let template = Vec::from_iter(template.trim_start_matches("/api/v1/").split('/'));
        for method in operations.as_object().unwrap().keys() {
            let matches = |(request, ..): &Rule| {
                let (rule_method, path) =
                    request.split('?').next().unwrap().split_once(' ').unwrap();
                let segments = Vec::from_iter(path.split('/'));
                let is_match = |(actual, expected): (&&str, &&str)| {
                    expected.starts_with('{') || actual == expected
                };
                rule_method.eq_ignore_ascii_case(method)
                    && segments.len() == template.len()
                    && segments.iter().zip(&template).all(is_match)
            };
            if !RULES.iter().any(matches) {
                uncovered.insert(format!("{method} {}", template.join("/")));
            }
        }
    }
    assert_eq!(uncovered, BTreeSet::new());
}
