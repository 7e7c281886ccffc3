//! Who sees and calls each status; promotion, rollback and pruning.

use serde_json::{Value, json};

use super::{answering, listed, register_echo, set_status};
use crate::harness::{Api, Host, Upstream, guest, manifest, until};

/// Whether a key can list, show, pull, call and explain echo@1.0. They must all agree.
async fn reaches(api: &Api) -> bool {
    let task = json!({"task_type": "echo", "payload": {}, "version": "1.0.0"});
    let explained = api.post("explain", task.clone()).await;
    let near_miss = api.invoke("ecoh", json!({})).await;
    let ways = [
        !listed(api, "").await.is_empty(),
        !listed(api, "q=echo").await.is_empty(),
        api.get("skills/echo/1.0").await.status == 200,
        api.get("skills/echo/1.0/component").await.status == 200,
        api.post("invoke", task).await.status == 200,
        explained.text.contains("1.0.0"),
        near_miss.text.contains("Did you mean"),
    ];
    assert!(ways.iter().all(|way| *way == ways[0]), "{ways:?}");
    ways[0]
}

#[tokio::test]
async fn each_status_reaches_only_its_audience_by_every_way_in() {
    let host = Host::start().await;
    let mut keys = Vec::new();
    for (name, role) in [
        ("ada", "author"),
        ("pilot", "agent"),
        ("rival", "author"),
        ("ops", "operator"),
        ("bot", "agent"),
    ] {
        keys.push(host.key(json!({"name": name, "role": role})).await);
    }
    register_echo(
        &keys[0],
        "1.0",
        json!({"status": "draft", "allowed_agents": ["pilot"]}),
    )
    .await
    .ok();
    for (status, audience) in [("draft", 1), ("staged", 2), ("active", 5)] {
        set_status(&keys[0], "1.0", status).await.ok();
        assert!(reaches(&host).await);
        for (index, key) in keys.iter().enumerate() {
            assert_eq!(
                reaches(key).await,
                index < audience,
                "{status}, key {index}"
            );
        }
    }
    set_status(&keys[2], "1.0", "disabled").await.refused(
        403,
        "forbidden",
        "belongs to the key ada",
    );
    set_status(&keys[3], "1.0", "disabled").await.ok();
    set_status(&keys[0], "1.0", "active")
        .await
        .refused(403, "forbidden", "only an operator");
    keys[4]
        .get("skills/echo/1.0/component")
        .await
        .refused(403, "forbidden", "disabled");
    host.invoke("echo", json!({}))
        .await
        .refused(503, "no_provider", "disabled");
}

#[tokio::test]
async fn an_operator_who_asks_for_staged_versions_finds_them_and_no_drafts() {
    let host = Host::start().await;
    let ops = host.key(json!({"name": "ops", "role": "operator"})).await;
    let rival = host.key(json!({"name": "rival", "role": "author"})).await;
    for (version, status) in [("1.0", "staged"), ("1.1", "draft")] {
        register_echo(&host, version, json!({"status": status}))
            .await
            .ok();
    }
    assert_eq!(listed(&ops, "status=staged").await, ["echo@1.0.0"]);
    for (key, query) in [
        (&rival, "status=staged"),
        (&ops, "status=draft"),
        (&ops, "status=active"),
    ] {
        assert!(listed(key, query).await.is_empty(), "{query}");
    }
    set_status(&ops, "1.0", "active").await.ok();
    assert!(reaches(&rival).await);
}

#[tokio::test]
async fn a_draft_that_is_retired_does_not_become_public() {
    let host = Host::start().await;
    let bot = host.key(json!({"name": "bot", "role": "agent"})).await;
    register_echo(&host, "1.0", json!({"status": "draft"}))
        .await
        .ok();
    set_status(&host, "1.0", "deprecated").await.ok();
    assert!(!reaches(&bot).await);
}

async fn publish(host: &Host) -> String {
    let task = host
        .post("tasks", json!({"task_type": "echo", "payload": {}}))
        .await
        .ok();
    format!("tasks/{}?wait_ms=60000", task["task_id"].as_str().unwrap())
}

#[tokio::test]
async fn a_deprecated_version_finishes_accepted_tasks_and_a_disabled_one_does_not() {
    // With only agents in its order, the task waits until the order changes.
    let held = "[tasks.echo]\norder = [\"agents\"]";
    let mut host = Host::with_config(held).await;
    register_echo(&host, "1.0", json!({})).await.ok();
    let accepted = publish(&host).await;
    set_status(&host, "1.0", "deprecated").await.ok();
    host.post("tasks", json!({"task_type": "echo", "payload": {}}))
        .await
        .refused(503, "no_provider", "deprecated");
    host.restart().await;
    assert_eq!(
        host.post("prune", json!({})).await.ok()["versions"],
        json!([])
    );
    host.reconfigure("").await;
    assert_eq!(host.get(&accepted).await.result(), json!({}));
    host.invoke("echo", json!({}))
        .await
        .refused(503, "no_provider", "deprecated");

    host.reconfigure(held).await;
    set_status(&host, "1.0", "active").await.ok();
    let accepted = publish(&host).await;
    set_status(&host, "1.0", "disabled").await.ok();
    let task = host.get(&accepted).await.ok();
    assert_eq!(
        (&task["status"], &task["error"]["code"]),
        (&json!("failed"), &json!("no_provider"))
    );
}

#[tokio::test]
async fn disabling_a_version_stops_an_attempt_that_is_running() {
    let (host, agent) = (
        Host::start().await,
        Upstream::start(|_| std::future::pending::<()>()).await,
    );
    host.register(manifest("echo", json!({})), None).await.ok();
    host.post(
        "agents",
        json!({"node_id": "slow", "endpoint": agent.url, "capabilities": ["echo"], "ttl": 600}),
    )
    .await
    .ok();
    let accepted = publish(&host).await;
    until("the agent has the task", async || !agent.seen().is_empty()).await;
    set_status(&host, "1.0", "disabled").await.ok();
    let task = host.get(&accepted).await.ok();
    assert_eq!(task["error"]["code"], "outcome_unknown");
    assert!(
        task["error"]["message"]
            .as_str()
            .unwrap()
            .contains("disabled while it ran"),
        "{task}"
    );
}

#[tokio::test]
async fn a_new_major_changes_nothing_until_it_is_promoted_and_rollback_undoes_each_step() {
    let mut host = Host::start().await;
    for version in ["2.0", "2.1", "3.0"] {
        register_echo(&host, version, json!({"task_type": "mirror"}))
            .await
            .ok();
    }
    host.restart().await;
    assert_eq!(
        [
            answering(&host, "echo").await,
            answering(&host, "mirror").await
        ],
        ["2.1.0"; 2]
    );
    let named = async || {
        host.post(
            "invoke",
            json!({"task_type": "echo", "payload": 1, "version": "^3"}),
        )
        .await
        .ok()["route"]["version"]
            .take()
    };
    assert_eq!(named().await, "3.0.0");
    host.cli(&["promote", "echo", "4"])
        .await
        .failed("no active version 4.x");

    host.cli(&["promote", "echo", "3"]).await.ok();
    assert_eq!(
        [
            answering(&host, "echo").await,
            answering(&host, "mirror").await
        ],
        ["3.0.0"; 2]
    );
    assert_eq!(
        host.cli(&["rollback", "echo", "--json"]).await.json(),
        json!({"version": "2.1.0", "disabled": []})
    );
    assert_eq!(named().await, "3.0.0");
    host.cli(&["status", "echo@2.0", "deprecated"]).await.ok();
    assert_eq!(
        host.cli(&["rollback", "echo", "--json"]).await.json(),
        json!({"version": "2.0.0", "disabled": ["2.1.0"]})
    );
    assert_eq!(answering(&host, "mirror").await, "2.0.0");
    host.cli(&["rollback", "echo"])
        .await
        .failed("no earlier version");

    let again = register_echo(&host, "2.1", json!({"task_type": "mirror"}))
        .await
        .ok();
    assert_eq!(
        (&again["status"], &again["updated"]),
        (&json!("disabled"), &json!(false))
    );
}

#[tokio::test]
async fn pruning_frees_only_what_no_other_version_uses_and_registering_again_restores_it() {
    let host = Host::start().await;
    let tax = manifest("tax", json!({}));
    host.register(&tax, Some(&guest("flat_tax"))).await.ok();
    for version in ["1.0", "1.1"] {
        register_echo(&host, version, json!({})).await.ok();
    }
    set_status(&host, "1.0", "deprecated").await.ok();
    host.cli(&["status", "tax@1.0", "disabled"]).await.ok();
    let expected = |dry_run| json!({"dry_run": dry_run, "versions": ["echo@1.0.0", "tax@1.0.0"], "components_freed": 1});
    assert_eq!(
        host.cli(&["prune", "--dry-run", "--json"]).await.json(),
        expected(true)
    );
    assert_eq!(host.get("skills/tax/1.0/component").await.status, 200);

    assert_eq!(host.cli(&["prune", "--json"]).await.json(), expected(false));
    host.get("skills/tax/1.0/component")
        .await
        .refused(404, "not_found", "pruned");
    assert_eq!(host.get("skills/echo/1.1/component").await.status, 200);
    host.cli(&["status", "tax@1.0", "active"])
        .await
        .failed("register that version again");

    host.register(&tax, Some(&guest("flat_tax"))).await.ok();
    host.cli(&["status", "tax@1.0", "active"]).await.ok();
    assert_eq!(
        host.invoke("tax", json!({"income": 100})).await.result()["tax"],
        10
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_idle_skill_holds_no_file_handle() {
    let host = Host::with_config("[pool]\nunload_after_ms = 1500").await;
    let images = || {
        let handles =
            std::fs::read_dir(format!("/proc/{}/fd", host.pid().as_raw_nonzero())).unwrap();
        handles
            .flatten()
            .filter_map(|handle| std::fs::read_link(handle.path()).ok())
            .map(|to| to.to_string_lossy().into_owned())
            .filter(|to| to.contains("memfd") || to.contains(".native"))
            .count()
    };
    register_echo(&host, "1.0", json!({"examples": [{"input": 1}]}))
        .await
        .ok();
    assert_eq!(images(), 0);
    until("a call has loaded the component", async || {
        host.invoke("echo", Value::Null).await.status == 200 && images() > 0
    })
    .await;
    until("it is unloaded", async || images() == 0).await;
    assert_eq!(host.invoke("echo", json!(2)).await.result(), 2);
}

#[tokio::test]
async fn a_version_that_was_rolled_back_gets_no_waiting_task_by_being_deprecated() {
    let host = Host::with_config("[tasks.echo]\norder = [\"agents\"]").await;
    for version in ["1.0", "1.1"] {
        register_echo(&host, version, json!({})).await.ok();
    }
    let accepted = publish(&host).await;
    host.cli(&["rollback", "echo"]).await.ok();
    set_status(&host, "1.1", "deprecated").await.ok();
    host.reconfigure("").await;
    assert_eq!(host.get(&accepted).await.ok()["route"]["version"], "1.0.0");
}

#[tokio::test]
async fn unknown_key_in_allowed_agents_is_an_error_that_names_it() {
    let host = Host::start().await;
    host.key(json!({"name": "billing", "role": "agent"})).await;
    register_echo(&host, "1.0", json!({"status": "draft"}))
        .await
        .ok();
    host.cli(&["status", "echo@1.0", "staged", "--allow", "billing,biling"])
        .await
        .failed("no key named biling");
    assert_eq!(host.get("skills/echo/1.0").await.ok()["status"], "draft");
    host.cli(&["status", "echo@1.0", "staged", "--allow", "billing"])
        .await
        .ok();

    let build_fields = |name| json!({"status": "staged", "allowed_agents": [name]});
    register_echo(&host, "1.1", build_fields("biling"))
        .await
        .refused(400, "bad_request", "no key named biling");
    register_echo(&host, "1.1", build_fields("billing"))
        .await
        .ok();
    host.delete("keys/billing").await.ok();
    register_echo(&host, "1.1", build_fields("billing"))
        .await
        .ok();
}

#[tokio::test]
async fn change_with_a_stale_revision_is_refused_and_rollback_skips_a_disabled_version() {
    let host = Host::start().await;
    for version in ["1.0", "1.1", "1.2", "2.0"] {
        register_echo(&host, version, json!({})).await.ok();
    }
    let get_review = async || host.get("skills/echo/1.2/review").await.ok();
    let stale = get_review().await;
    assert_eq!(stale["rollback_target"], "1.1.0");
    set_status(&host, "1.1", "disabled").await.ok();

    let revision = &stale["revision"];
    for response in [
        host.post(
            "skills/echo/rollback",
            json!({"expected_revision": revision}),
        )
        .await,
        host.post(
            "skills/echo/rollback",
            json!({"to": "1.1", "expected_revision": revision}),
        )
        .await,
        host.put(
            "skills/echo/1.2/status",
            json!({"status": "disabled", "expected_revision": revision}),
        )
        .await,
        host.put(
            "skills/echo/default-major",
            json!({"major": 2, "expected_revision": revision}),
        )
        .await,
    ] {
        response.refused(409, "conflict", "has changed since it was loaded");
    }
    assert_eq!(answering(&host, "echo").await, "1.2.0");

    let current = get_review().await;
    assert_eq!(current["rollback_target"], "1.0.0");
    let request = json!({"expected_revision": current["revision"]});
    host.post("skills/echo/rollback", request).await.ok();
    assert_eq!(answering(&host, "echo").await, "1.0.0");
    host.cli(&["rollback", "echo", "--to", "1.1"]).await.ok();
    assert_eq!(answering(&host, "echo").await, "1.1.0");
}
