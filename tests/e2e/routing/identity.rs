//! A key is its id and not its name, and a task type belongs to its first provider.

use serde_json::{Value, json};

use super::stage::*;
use crate::harness::{Api, Host, Postgres, Setup, guest, manifest, until};

/// Runs `test` on a host with `config`, once on each database.
async fn run_on_both_databases(config: &str, test: impl AsyncFn(Host)) {
    let database = Postgres::start();
    for args in [vec![], vec!["--storage".into(), database.url.clone()]] {
        let env = vec![("SECRET".into(), "hunter2".into())];
        test(
            Host::with(Setup {
                config: config.into(),
                args,
                env,
                ..Setup::default()
            })
            .await,
        )
        .await;
    }
}

async fn create_author(host: &Host, name: &str, may_provide: &[&str]) -> Api {
    host.key(json!({"name": name, "role": "author", "may_provide": may_provide}))
        .await
}

async fn read_secret(api: &Api) -> Value {
    api.probe(json!({"op": "config", "key": "token"}))
        .await
        .result()
}

#[tokio::test]
async fn author_cannot_take_a_task_type_that_agents_provided_first() {
    run_on_both_databases("", async |mut host| {
        host.agent_key("payments", "prod")
            .await
            .enrol("a", &dead_end(), json!({}))
            .await;
        host.delete("agents/a").await.ok();
        host.restart().await;
        let (echo, outsider) = (guest("echo"), create_author(&host, "outsider", &[]).await);
        for fields in [
            json!({"task_type": WORK}),
            json!({"name": WORK}),
            json!({"task_type": WORK, "status": "draft"}),
        ] {
            let answer = outsider
                .register(manifest("mine", fields), Some(&echo))
                .await;
            answer.refused(403, "forbidden", "belongs to the key payments");
        }
        let partner = create_author(&host, "partner", &["work.*"]).await;
        let answer = partner
            .register(contract("1.0", &[], json!({"idempotent": true})), None)
            .await;
        answer.refused(403, "forbidden", "idempotent");
        partner
            .register(contract("1.0", &[], json!({})), None)
            .await
            .ok();
    })
    .await;
}

#[tokio::test]
async fn grant_applies_only_to_a_named_owner_or_an_admins_version() {
    let config = "skills.probe.secrets.token = { env = 'SECRET' }";
    run_on_both_databases(config, async |mut host| {
        let author = create_author(&host, "author", &[]).await;
        let registered = author
            .add_probe("probe", json!({"secrets": ["token"]}))
            .await;
        assert_eq!(read_secret(&author).await, Value::Null);
        let advice = registered["not_granted"][0]["source"].as_str().unwrap();
        assert!(advice.contains("owner = \"author\""), "{advice}");

        for (owner, expected) in [("another", Value::Null), ("author", json!("hunter2"))] {
            host.reconfigure(&format!("{config}\nskills.probe.owner = '{owner}'"))
                .await;
            assert_eq!(read_secret(&author).await, expected);
        }
        host.reconfigure(config).await;
        host.add_probe("probe", json!({"version": "1.1", "secrets": ["token"]}))
            .await;
        host.restart().await;
        assert_eq!(read_secret(&host).await, "hunter2");
    })
    .await;
}

#[tokio::test]
async fn transfer_gives_the_previous_owners_versions_no_grant_of_the_new_owner() {
    let config = |owner| {
        format!("skills.probe = {{ owner = {owner}, secrets.token = {{ env = 'SECRET' }} }}")
    };
    run_on_both_databases(&config("'team'"), async |host| {
        let outsider = create_author(&host, "outsider", &[]).await;
        create_author(&host, "team", &[]).await;
        outsider
            .add_probe("probe", json!({"secrets": ["token"]}))
            .await;
        host.cli(&["transfer", "probe", "team"]).await.ok();
        assert_eq!(read_secret(&outsider).await, Value::Null);
        host.reconfigure(&config("['outsider', 'team']")).await;
        assert_eq!(read_secret(&outsider).await, "hunter2");
    })
    .await;
}

#[tokio::test]
async fn new_key_with_a_revoked_name_inherits_nothing_until_an_admin_transfers() {
    run_on_both_databases("", async |mut host| {
        let original = create_author(&host, "ci", &[]).await;
        original
            .add_probe(
                "probe",
                json!({"status": "draft", "task_type": "probe.run"}),
            )
            .await;
        host.add_probe(
            "staged",
            json!({"status": "staged", "allowed_agents": ["ci"]}),
        )
        .await;
        let count = json!({"task_type": "probe", "payload": {"op": "count"}});
        let id = original
            .publish_once("once", count.clone())
            .await
            .unwrap()
            .ok()["task_id"]
            .clone();
        original.reaches(id.as_str().unwrap(), "succeeded").await;
        original.call(count.clone()).await.ok();
        host.delete("keys/ci").await.ok();
        let token = create_author(&host, "ci", &[]).await.token;
        assert_eq!(
            Api::new(&host.url, &token).get("calls").await.ok()["calls"],
            json!([])
        );
        host.restart().await;

        let namesake = Api::new(&host.url, &token);
        assert_eq!(
            namesake
                .get(&format!("tasks/{}", id.as_str().unwrap()))
                .await
                .status,
            404
        );
        assert_eq!(namesake.get("tasks").await.ok()["tasks"], json!([]));
        assert_eq!(namesake.get("skills").await.ok()["skills"], json!([]));
        assert_ne!(
            namesake.publish_once("once", count).await.unwrap().ok()["task_id"],
            id
        );
        let next_version = manifest("probe", json!({"version": "1.1", "task_type": "probe.run"}));
        let register = async || {
            namesake
                .register(&next_version, Some(&guest("probe")))
                .await
        };
        register().await.refused(403, "forbidden", "transfer");

        host.cli(&["transfer", "probe", "ci"]).await.ok();
        namesake.get("skills/probe/1.0/grant").await.ok();
        register().await.ok();
        assert_eq!(
            host.get("audit?action=transferred").await.ok()["entries"][0]["subject"],
            "probe"
        );
    })
    .await;
}

#[tokio::test]
async fn rotated_key_keeps_its_tasks_and_nodes_and_loses_its_old_token() {
    run_on_both_databases("", async |mut host| {
        let key = host.agent_key("bot", "default").await;
        let id = key.publish(json!({})).await;
        key.enrol("idle", &dead_end(), json!({"capabilities": ["work.other"]}))
            .await;
        let second = host
            .cli(&["keys", "rotate", "bot"])
            .await
            .ok()
            .stdout
            .trim()
            .to_owned();
        key.get("whoami").await.refused(401, "unauthorized", "");

        let rotated = host
            .post("keys/bot/rotate", json!({"grace_ms": 600_000}))
            .await
            .ok();
        host.restart().await;
        let [second, third] =
            [&second, rotated["token"].as_str().unwrap()].map(|token| Api::new(&host.url, token));
        second.beat("idle", json!({})).await.ok();
        let lease = third.poll(json!({})).await.ok();
        second
            .on_lease(&lease, "complete", json!({"result": 1}))
            .await
            .ok();
        third.reaches(&id, "succeeded").await;

        host.post("keys/bot/rotate", json!({"grace_ms": 50}))
            .await
            .ok();
        assert_eq!(second.get("whoami").await.status, 401);
        until("the grace period is over", async || {
            third.get("whoami").await.status == 401
        })
        .await;
        host.post("keys/nobody/rotate", json!({}))
            .await
            .refused(404, "not_found", "nobody");
    })
    .await;
}

#[tokio::test]
async fn revocation_ends_a_rotations_grace_period() {
    let mut host = Host::start().await;
    let key = host.agent_key("bot", "default").await;
    host.post("keys/bot/rotate", json!({"grace_ms": 600_000}))
        .await
        .ok();
    host.delete("keys/bot").await.ok();
    assert_eq!(key.get("whoami").await.status, 401);
    host.agent_key("bot", "default").await;
    host.restart().await;
    assert_eq!(
        Api::new(&host.url, &key.token).get("whoami").await.status,
        401
    );
}
