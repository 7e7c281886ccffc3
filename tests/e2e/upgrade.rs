//! Data and components from the format 1 release still work. See `tests/fixtures/format-1`.

use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{
    Answer, Api, Host, Postgres, Setup, Upstream, manifest, repository, run, skillhost,
};

fn get_fixture_path(name: &str) -> PathBuf {
    repository().join("tests/fixtures/format-1").join(name)
}

fn read_component() -> Vec<u8> {
    std::fs::read(get_fixture_path("counter.wasm")).unwrap()
}

/// Returns a data directory that holds a copy of the SQLite store of the fixture `name`.
fn copy_sqlite_store(name: &str) -> TempDir {
    let data_dir = TempDir::new().unwrap();
    let source = get_fixture_path(name).join("skillhost.db");
    std::fs::copy(source, data_dir.path().join("skillhost.db")).unwrap();
    data_dir
}

/// Whether `actual` has every field of `expected`. Later releases may add fields to objects.
fn contains_fields(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .all(|(name, field)| contains_fields(&actual[name], field)),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && std::iter::zip(actual, expected)
                    .all(|(actual, expected)| contains_fields(actual, expected))
        }
        _ => actual == expected,
    }
}

#[track_caller]
fn assert_contains_fields(actual: &Value, expected: &Value) {
    assert!(
        contains_fields(actual, expected),
        "expected {expected:#}\nactual {actual:#}"
    );
}

async fn submit_with_key(api: &Api, task_type: &str, idempotency_key: &str) -> Answer {
    let request = api
        .request(reqwest::Method::POST, "tasks")
        .header("idempotency-key", idempotency_key)
        .body(format!(
            r#"{{"task_type": "{task_type}", "payload": {{"text": "\u53d1\u7968"}}}}"#
        ));
    Answer::to(request).await.unwrap()
}

/// A host of the current build on a fixture's store.
struct UpgradedHost {
    host: Host,
    /// The fixture's `expected.json`: its tokens, and the old release's responses.
    expected: Value,
    /// Whether the store came from a backup, which halts the tasks that are not idempotent.
    is_restored: bool,
}

impl UpgradedHost {
    async fn start(fixture: &str, args: &[&str], env: Vec<(String, String)>) -> Self {
        let expected = std::fs::read(get_fixture_path(fixture).join("expected.json")).unwrap();
        let config = std::fs::read_to_string(get_fixture_path("skillhost.toml")).unwrap();
        // The changelog's upgrade steps.
        let config = config.replace("[skills.counter]", "[skills.counter]\nowner = 'alice'")
            + "[audit]\nretention_ms = 3_155_760_000_000";
        let setup = Setup {
            config,
            args: args.iter().map(ToString::to_string).collect(),
            env,
            ..Setup::default()
        };
        Self {
            host: Host::with(setup).await,
            expected: serde_json::from_slice(&expected).unwrap(),
            is_restored: false,
        }
    }

    fn get_client(&self, key_name: &str) -> Api {
        let token = self.expected["tokens"][key_name].as_str().unwrap();
        Api::new(&self.host.url, token)
    }

    fn get_task_path(&self, label: &str) -> String {
        let task_id = self.expected["tasks"][label]["task_id"].as_str();
        format!("tasks/{}", task_id.unwrap())
    }

    async fn wait_for_task(&self, key_name: &str, label: &str) -> Answer {
        let path = format!("{}?wait_ms=60000", self.get_task_path(label));
        self.get_client(key_name).get(&path).await
    }

    async fn check_everything(&self) {
        self.check_audit_log().await;
        self.check_keys().await;
        self.check_recorded_calls().await;
        self.check_skills_and_state().await;
        self.check_skill_ownership().await;
        self.check_task_reads().await;
        self.check_idempotency_keys().await;
        self.check_agents().await;
        self.check_unfinished_tasks().await;
    }

    async fn check_audit_log(&self) {
        let page = self.get_client("admin").get("audit").await.ok();
        let entries = page["entries"].as_array().unwrap();
        let new_entry_count = entries.len() - self.expected["audit"].as_array().unwrap().len();
        assert_contains_fields(&json!(entries[new_entry_count..]), &self.expected["audit"]);
    }

    async fn check_keys(&self) {
        let keys = self.get_client("admin").get("keys").await.ok();
        assert_contains_fields(&keys["keys"], &self.expected["keys"]);
        for key in self.expected["keys"].as_array().unwrap() {
            let client = self.get_client(key["name"].as_str().unwrap());
            assert_contains_fields(&client.get("whoami").await.ok(), key);
        }
        for token in self.expected["revoked_tokens"]
            .as_object()
            .unwrap()
            .values()
        {
            let client = Api::new(&self.host.url, token.as_str().unwrap());
            client.get("whoami").await.refused(401, "unauthorized", "");
        }
    }

    /// The fixture has no examples, so the behaviour gate compares its one recorded call.
    async fn check_recorded_calls(&self) {
        let fields = json!({"name": "counter", "version": "1.4", "status": "draft", "state": true, "config": ["unit"]});
        let alice = self.get_client("alice");
        let registration = alice
            .register(fields.to_string(), Some(&read_component()))
            .await;
        assert_eq!(registration.ok()["gate"]["cases_compared"], 1);
    }

    async fn check_skills_and_state(&self) {
        for skill in self.expected["skills"].as_array().unwrap() {
            let [name, version] = ["name", "version"].map(|field| skill[field].as_str().unwrap());
            let path = format!("skills/{name}/{version}");
            assert_contains_fields(&self.get_client("admin").get(&path).await.ok(), skill);
        }
        // `unit` comes from the operator's grant, and each group has its own `count`.
        for (key_name, skill, version, result) in [
            ("alice", "counter", "1.3.0", None),
            ("olga", "counter", "1.1.0", Some((4, "visits"))),
            ("bot", "counter", "1.2.0", Some((5, "visits"))),
            ("sam", "counter", "1.1.0", Some((41, "visits"))),
            ("sam", "admin_counter", "1.0.0", Some((501, "builds"))),
            ("bot", "departed_skill", "1.0.0", None),
        ] {
            let (payload, expected) = match result {
                Some((count, unit)) => (json!({"delta": 1}), json!({"count": count, "unit": unit})),
                None => (json!({}), json!({"echo": {}})),
            };
            let request = json!({"task_type": skill, "version": version, "payload": payload});
            let outcome = self.get_client(key_name).post("invoke", request).await.ok();
            assert_eq!(outcome["result"], expected, "{key_name}: {outcome}");
        }
        let sam = self.get_client("sam");
        let outcome = sam.invoke("counter", json!({})).await.ok();
        assert_eq!(outcome["route"]["version"], "1.1.0");
        sam.invoke("departed_skill", json!({}))
            .await
            .refused(403, "forbidden", "");
    }

    async fn check_skill_ownership(&self) {
        let set_active = async |key_name: &str, version_path: &str| {
            let path = format!("skills/{version_path}/status");
            let client = self.get_client(key_name);
            client.put(&path, json!({"status": "active"})).await.status
        };
        assert_eq!(set_active("alice", "counter/1.0").await, 200);
        assert_eq!(set_active("rotated", "counter/1.1").await, 403);
        assert_eq!(set_active("alice", "admin_counter/1.0").await, 403);
        assert_eq!(set_active("alice", "departed_skill/1.0").await, 403);
        // An operator disabled this version.
        assert_eq!(set_active("alice", "counter/2.0").await, 403);
        // Format 1 rotated a token by revoking the key and creating it again.
        assert_eq!(set_active("rotated", "rotated_skill/1.0").await, 200);
    }

    async fn check_task_reads(&self) {
        let tasks = self.expected["tasks"].as_object().unwrap();
        let is_unchanged = |label: &str| match label {
            "running" => false,
            "pending" | "escalated" => !self.is_restored,
            _ => true,
        };
        for (label, expected) in tasks.iter().filter(|(label, _)| is_unchanged(label)) {
            let path = self.get_task_path(label);
            assert_contains_fields(&self.get_client("admin").get(&path).await.ok(), expected);
        }
        for (key_name, label, status) in [
            ("bot", "succeeded", 200),
            ("olga", "succeeded", 200),
            ("alice", "succeeded", 404),
            ("sam", "succeeded", 404),
            ("olga", "succeeded_for_departed", 200),
            ("rotated", "succeeded_for_rotated", 200),
            ("moved", "succeeded_for_moved", 404),
            ("moved", "succeeded_for_new_moved", 200),
            ("olga", "succeeded_for_new_moved", 404),
        ] {
            let client = self.get_client(key_name);
            let response = client.get(&self.get_task_path(label)).await;
            assert_eq!(response.status, status, "{key_name} reads {label}");
        }
        let bot_task_count = tasks
            .values()
            .filter(|task| task["caller"] == "bot")
            .count();
        let page = self.get_client("bot").get("tasks").await.ok();
        assert_eq!(page["tasks"].as_array().unwrap().len(), bot_task_count);
    }

    async fn check_idempotency_keys(&self) {
        for (key_name, idempotency_key, label) in [
            ("bot", "order-1", "succeeded"),
            ("bot", "order-2", "pending"),
            ("rotated", "order-1", "succeeded_for_rotated"),
            ("moved", "order-2", "succeeded_for_new_moved"),
        ] {
            let (client, expected) = (self.get_client(key_name), &self.expected["tasks"][label]);
            let task_type = expected["task_type"].as_str().unwrap();
            let repeated = submit_with_key(&client, task_type, idempotency_key).await;
            assert_eq!(repeated.ok()["task_id"], expected["task_id"], "{label}");
            submit_with_key(&client, "counter", idempotency_key)
                .await
                .refused(409, "conflict", "");
        }
    }

    async fn check_agents(&self) {
        let bot = self.get_client("bot");
        assert_eq!(bot.get("jwks").await.ok(), self.expected["jwks"]);
        for node_id in ["mailer", "payer"] {
            let path = format!("agents/{node_id}/heartbeat");
            let heartbeat = json!({"status": "healthy"});
            let by_other_key = self
                .get_client("alice")
                .post(&path, heartbeat.clone())
                .await;
            assert!(matches!(by_other_key.status, 403 | 404), "{by_other_key:?}");
            bot.post(&path, heartbeat).await.ok();
        }
    }

    async fn check_unfinished_tasks(&self) {
        let interrupted = self.wait_for_task("bot", "running").await.ok();
        assert_eq!(interrupted["error"]["code"], "outcome_unknown");

        let path = format!("{}/resolve", self.get_task_path("escalated"));
        let resolution = json!({"result": {"charged": false}});
        self.get_client("olga").post(&path, resolution).await.ok();
        let resolved = self.wait_for_task("bot", "escalated").await;
        assert_eq!(resolved.result(), json!({"charged": false}));

        let agent = Upstream::answering(json!("report")).await;
        let node = json!({"node_id": "reporter", "endpoint": agent.url, "capabilities": ["reports.build"], "ttl": 600});
        self.get_client("bot").post("agents", node).await.ok();
        let idempotent = self.wait_for_task("bot", "pending_idempotent").await;
        assert_eq!(idempotent.result(), "report");
        let pending = self.wait_for_task("bot", "pending").await;
        match self.is_restored {
            true => assert_eq!(pending.ok()["error"]["code"], "outcome_unknown"),
            false => assert_eq!(pending.result(), "report"),
        }
        assert_eq!(agent.seen().len(), if self.is_restored { 1 } else { 2 });
    }
}

#[tokio::test]
async fn format_1_sqlite_store_opens_with_all_of_its_data() {
    let data_dir = copy_sqlite_store("sqlite");
    let args = ["--data-dir", data_dir.path().to_str().unwrap()];
    let host = UpgradedHost::start("sqlite", &args, Vec::new()).await;
    host.check_everything().await;
}

#[tokio::test]
async fn format_1_postgres_database_opens_with_all_of_its_data() {
    let database = Postgres::start();
    database.run_sql(&std::fs::read_to_string(get_fixture_path("postgres/dump.sql")).unwrap());
    let host = UpgradedHost::start("postgres", &["--storage", &database.url], Vec::new()).await;
    host.check_everything().await;
}

#[tokio::test]
async fn format_1_backup_restores_into_sqlite_and_postgres_with_all_of_its_data() {
    let (database, data_dir) = (Postgres::start(), TempDir::new().unwrap());
    for args in [
        ["--data-dir", data_dir.path().to_str().unwrap()],
        ["--storage", &database.url],
    ] {
        let backup = get_fixture_path("sqlite/backup.db");
        run(skillhost(data_dir.path())
            .arg("restore")
            .arg(backup)
            .args(args))
        .await
        .ok();
        let mut host = UpgradedHost::start("sqlite", &args, Vec::new()).await;
        host.is_restored = true;
        host.check_everything().await;
    }
}

#[tokio::test]
async fn format_1_edge_store_delivers_its_queued_tasks_and_keeps_its_nodes() {
    let hub = Host::start().await;
    let skill = manifest("admin_counter", json!({}));
    hub.register(skill, Some(&read_component())).await.ok();
    let site = json!({"name": "site", "role": "agent", "may_provide": ["*"]});
    let site = hub.key(site).await;
    let node = json!({"node_id": "printer", "capabilities": ["shop.print"], "ttl": 600});
    site.post("agents", node.clone()).await.ok();

    let data_dir = copy_sqlite_store("edge");
    let data_dir = data_dir.path().to_str().unwrap();
    let args = ["--data-dir", data_dir, "--upstream", &hub.url];
    let env = vec![("SKILLHOST_UPSTREAM_TOKEN".into(), site.token)];
    let edge = UpgradedHost::start("edge", &args, env).await;

    for label in ["succeeded", "pending", "pending_idempotent"] {
        let result = edge.wait_for_task("till", label).await.result();
        assert_eq!(result, json!({"echo": {"text": "发票"}}));
        assert_eq!(edge.wait_for_task("other", label).await.status, 404);
    }
    let till = edge.get_client("till");
    assert_eq!(
        submit_with_key(&till, "admin_counter", "order-1")
            .await
            .ok()["task_id"],
        edge.expected["tasks"]["pending"]["task_id"]
    );
    let by_other_key = edge.get_client("other").post("agents", node.clone()).await;
    by_other_key.refused(403, "forbidden", "printer");
    till.post("agents", node).await.ok();
}
