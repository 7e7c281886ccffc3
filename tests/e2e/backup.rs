//! `backup` and `restore`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::harness::{
    Api, Host, Postgres, Ran, Setup, Upstream, eventually, example_skill, find_free_port, manifest,
    run, skillhost, until,
};

async fn command(folder: &Path, args: &[&str]) -> Ran {
    run(skillhost(folder).args(args)).await
}

async fn serve(args: &[&str]) -> Host {
    Host::with(Setup {
        args: args.iter().map(|arg| arg.to_string()).collect(),
        ..Setup::default()
    })
    .await
}

fn greeting() -> Value {
    json!({"task_type": "hello_world", "payload": {"name": "Ada"}})
}

/// What a host has gathered in its life.
struct Life {
    token: String,
    ended: Value,
    waiting: String,
}

impl Life {
    async fn of(host: &Host) -> Self {
        let (manifest, wasm) = example_skill("hello_world");
        host.register(manifest, Some(&wasm)).await.ok();
        let ada = host.key(json!({"name": "ada", "role": "agent"})).await;
        let ended = ada.post("tasks?wait_ms=60000", greeting()).await.ok();
        let waiting = ada
            .post(
                "tasks",
                json!({"task_type": "later.work", "payload": 1, "idempotent": true}),
            )
            .await
            .ok();
        Self {
            token: ada.token,
            ended,
            waiting: waiting["task_id"].as_str().unwrap().into(),
        }
    }

    async fn goes_on_at(&self, host: &Host) {
        let ada = Api::new(&host.url, &self.token);
        assert_eq!(
            ada.post("invoke", greeting()).await.result()["message"],
            "Hello, Ada!"
        );
        assert_eq!(
            ada.get(&format!(
                "tasks/{}",
                self.ended["task_id"].as_str().unwrap()
            ))
            .await
            .ok(),
            self.ended
        );
        let agent = Upstream::answering(json!(2)).await;
        host.post("agents", json!({"node_id": "n", "endpoint": agent.url, "capabilities": ["later.work"], "ttl": 600})).await.ok();
        assert_eq!(
            ada.get(&format!("tasks/{}?wait_ms=60000", self.waiting))
                .await
                .result(),
            2
        );
        // This adds to the audit log, whose numbers must go on from those that were restored.
        host.key(json!({"name": "bob", "role": "agent"})).await;
    }
}

#[tokio::test]
async fn a_live_host_moves_from_sqlite_to_postgres_and_back() {
    let (first, server) = (Host::start().await, Postgres::start());
    let (life, folder) = (Life::of(&first).await, first.path(""));
    first.cli(&["backup", "one.db"]).await.ok();
    assert_eq!(
        first
            .path("one.db")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    command(&folder, &["restore", "one.db", "--storage", &server.url])
        .await
        .ok();
    let shared = serve(&["--storage", &server.url]).await;
    shared.cli(&["backup", "api.db"]).await.ok();
    command(&folder, &["backup", "two.db", "--storage", &server.url])
        .await
        .ok();
    life.goes_on_at(&shared).await;
    command(&folder, &["restore", "one.db", "--storage", &server.url])
        .await
        .failed("not empty");

    command(&folder, &["restore", "two.db", "--data-dir", "back"])
        .await
        .ok();
    life.goes_on_at(&serve(&["--data-dir", first.path("back").to_str().unwrap()]).await)
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_from_the_folder_of_a_busy_host_is_one_state_of_it() {
    let (host, done) = (Host::start().await, AtomicBool::new(false));
    // A key and its audit entry are committed together, in two tables.
    let issue = async |number: u32| {
        host.key(json!({"name": format!("k{number}"), "role": "agent"}))
            .await
    };
    issue(0).await;
    let busy = async {
        for number in (1..).take_while(|_| !done.load(Ordering::SeqCst)) {
            issue(number).await;
        }
    };
    tokio::join!(busy, async {
        command(&host.path(""), &["backup", "busy.db", "--data-dir", "data"])
            .await
            .ok();
        done.store(true, Ordering::SeqCst);
    });
    command(
        &host.path(""),
        &["restore", "busy.db", "--data-dir", "copy"],
    )
    .await
    .ok();
    let copy = serve(&["--data-dir", host.path("copy").to_str().unwrap()]).await;
    let keys = copy.get("keys").await.ok()["keys"]
        .as_array()
        .unwrap()
        .len();
    assert!(keys >= 2);
    assert_eq!(
        copy.get("audit?limit=1").await.ok()["entries"][0]["subject"],
        format!("k{}", keys - 2)
    );
}

#[tokio::test]
async fn a_backup_that_fails_leaves_no_file_and_replaces_nothing() {
    let host = Host::start().await;
    let folder = host.path("");
    let operator = host.key(json!({"name": "olga", "role": "operator"})).await;
    host.cli(&["backup", "kept.db"]).await.ok();
    let listing = || std::fs::read_dir(&folder).unwrap().count();
    let before = (listing(), std::fs::read(host.path("kept.db")).unwrap());

    host.cli(&["backup", "kept.db", "--token", &operator.token])
        .await
        .failed("admin");
    let stranger = Upstream::answering(json!({})).await;
    host.cli(&["backup", "kept.db", "--url", &stranger.url])
        .await
        .failed("not a sound backup");
    host.cli(&["backup", "new.db", "--data-dir", "nowhere"])
        .await
        .failed("there is no store");
    host.cli(&["backup", "data/skillhost.db"])
        .await
        .failed("is not a backup");
    assert!((listing(), std::fs::read(host.path("kept.db")).unwrap()) == before);
    host.cli(&["backup", "kept.db"]).await.ok();
}

#[tokio::test]
async fn a_restore_takes_only_a_whole_backup_and_only_into_an_empty_store() {
    let host = Host::start().await;
    let folder = host.path("");
    host.cli(&["backup", "whole.db"]).await.ok();
    let whole = std::fs::read(host.path("whole.db")).unwrap();
    std::fs::write(host.path("half.db"), &whole[..whole.len() / 2]).unwrap();
    for (file, why) in [
        ("half.db", "damaged"),
        ("log", "not a file that"),
        ("absent.db", "absent.db"),
    ] {
        command(&folder, &["restore", file, "--data-dir", "new"])
            .await
            .failed(why);
        assert!(!host.path("new").exists());
    }
    command(&folder, &["restore", "whole.db", "--data-dir", "data"])
        .await
        .failed("another skillhost");
    command(&folder, &["restore", "whole.db", "--data-dir", "new"])
        .await
        .ok();
    command(&folder, &["restore", "whole.db", "--data-dir", "new"])
        .await
        .failed("not empty");
}

#[tokio::test]
async fn restore_repeats_only_idempotent_tasks_and_lists_halted_tasks_and_active_keys() {
    let host = Host::start().await;
    let billing = host.key(json!({"name": "billing", "role": "agent"})).await;
    host.key(json!({"name": "departed", "role": "agent"})).await;
    host.delete("keys/departed").await.ok();
    let contract = manifest("by_contract", json!({"idempotent": true}));
    host.register(contract, None).await.ok();
    let worker =
        json!({"node_id": "worker", "capabilities": ["by_worker"], "idempotent": true, "ttl": 600});
    host.post("agents", worker).await.ok();
    // Each task type, and whether its task may run again.
    let cases = [
        ("charge", false),
        ("escalating", false),
        ("by_request", true),
        ("by_contract", true),
        ("by_worker", true),
    ];
    let mut task_ids = Vec::new();
    for (task_type, _) in cases {
        let task =
            json!({"task_type": task_type, "payload": 1, "idempotent": task_type == "by_request"});
        let accepted = billing.post("tasks", task).await.ok();
        task_ids.push(accepted["task_id"].as_str().unwrap().to_owned());
    }
    host.cli(&["backup", "old.db"]).await.ok();
    host.delete("keys/billing").await.ok();

    let restore = ["restore", "old.db", "--data-dir", "restored"];
    let report = command(&host.path(""), &restore).await.ok().stdout;
    let restored = Host::with(Setup {
        config: "[tasks.escalating]\nescalate = {}\n[tasks.charge]\ndegraded_response = 0".into(),
        args: vec![
            "--data-dir".into(),
            host.path("restored").to_str().unwrap().into(),
        ],
        ..Setup::default()
    })
    .await;
    let agent = Upstream::answering(json!("done")).await;
    restored.delete("agents/worker").await.ok();
    let task_types = cases.map(|(task_type, _)| task_type);
    let node =
        json!({"node_id": "n", "endpoint": agent.url, "capabilities": task_types, "ttl": 600});
    restored.post("agents", node).await.ok();

    for ((task_type, is_idempotent), task_id) in cases.into_iter().zip(&task_ids) {
        let task = eventually("the task leaves the queue", async || {
            let task = restored.get(&format!("tasks/{task_id}")).await.ok();
            (task["status"] != "pending" && task["status"] != "running").then_some(task)
        })
        .await;
        let expected = match task_type {
            "charge" => json!(["failed", "outcome_unknown"]),
            "escalating" => json!(["escalated", "outcome_unknown"]),
            _ => json!(["succeeded", null]),
        };
        assert_eq!(
            json!([task["status"], task["error"]["code"]]),
            expected,
            "{task}"
        );
        assert_eq!(
            report.contains(task_id),
            !is_idempotent,
            "{task_type}: {report}"
        );
    }
    assert_eq!(agent.seen().len(), 3);
    let lists_key = |name: &str| report.lines().any(|line| line.trim() == name);
    assert!(lists_key("billing") && !lists_key("departed"), "{report}");
}

#[tokio::test]
async fn restored_edge_delivers_only_idempotent_tasks() {
    let hub = Host::start().await;
    let site = hub.key(json!({"name": "site", "role": "agent"})).await;
    let start_edge = async |args: &[&str]| {
        let setup = Setup {
            args: args.iter().map(ToString::to_string).collect(),
            env: vec![("SKILLHOST_UPSTREAM_TOKEN".into(), site.token.clone())],
            ..Setup::default()
        };
        Host::with(setup).await
    };
    let unreachable_url = format!("http://127.0.0.1:{}", find_free_port());
    let edge = start_edge(&["--upstream", &unreachable_url]).await;
    let submit_task = async |idempotent: bool| {
        let task = json!({"task_type": "work", "payload": 1, "idempotent": idempotent});
        let accepted = edge.post("tasks", task).await.ok();
        accepted["task_id"].as_str().unwrap().to_owned()
    };
    let (unsafe_id, idempotent_id) = (submit_task(false).await, submit_task(true).await);
    edge.cli(&["backup", "edge.db"]).await.ok();

    let data_dir = edge.path("restored").to_str().unwrap().to_owned();
    let restore = ["restore", "edge.db", "--data-dir", &data_dir];
    let report = command(&edge.path(""), &restore).await.ok().stdout;
    let restored = start_edge(&["--upstream", &hub.url, "--data-dir", &data_dir]).await;
    until("the outbox is empty", async || {
        restored.get("edge").await.ok()["waiting"] == 0
    })
    .await;
    hub.get(&format!("tasks/{idempotent_id}")).await.ok();
    assert_eq!(hub.get(&format!("tasks/{unsafe_id}")).await.status, 404);
    let halted = restored.get(&format!("tasks/{unsafe_id}")).await.ok();
    assert_eq!(halted["error"]["code"], "outcome_unknown");
    assert!(report.contains(&unsafe_id), "{report}");
}

#[tokio::test]
async fn backup_without_a_temporary_directory_is_an_internal_error_and_is_logged() {
    let host = Host::with(Setup {
        env: vec![("TMPDIR".into(), "missing-directory".into())],
        ..Setup::default()
    })
    .await;
    let response = host.get("backup").await;
    response.refused(500, "internal", "temporary file");
    until("the source is logged", async || {
        host.log().contains("missing-directory")
    })
    .await;
}
