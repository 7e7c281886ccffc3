//! What a host reports at start-up and at a reload: unmatched names and stale tokens.

use serde_json::json;

use crate::harness::{Api, Host, Setup, manifest};

const STALE_TOKEN: &str = "skh_the-token-of-another-store";

fn list_warnings(log: &str) -> Vec<&str> {
    log.lines()
        .filter(|line| line.contains("matches nothing"))
        .collect()
}

#[tokio::test]
async fn each_unmatched_name_in_the_configuration_is_logged_at_reload_and_at_startup() {
    let mut host = Host::start().await;
    host.key(json!({"name": "sales-bot", "role": "agent"}))
        .await;
    let fields = json!({"task_type": "resize", "config": ["size"]});
    host.register(manifest("thumb", fields), None).await.ok();
    let agent = json!({"node_id": "desk", "capabilities": ["review"], "ttl": 600});
    host.post("agents", agent).await.ok();
    let valid = "[keys.sales-bot]\nrate_per_second = 1\n[tasks.review]\npolicy = 'thumb'\n";
    host.reconfigure(&format!(
        "{valid}[skills.thumb]\nconfig.size = 1\ncalls = ['review', 'mcp.roots']"
    ))
    .await;
    assert_eq!(list_warnings(&host.log()), [] as [&str; 0]);

    let invalid = "[keys.sales-bto]\nrate_per_second = 1\n[skills.thumbb]\nrate_per_second = 1\n\
        [skills.resize]\n[skills.thumb]\nconfig.szie = 1\ncalls = ['reveiw']\n\
        [tasks.resise]\n[tasks.resize]\npolicy = 'chooser'\norder = ['local:offline']";
    let expected_names = [
        "sales-bto",
        "thumbb",
        "resize is a task type",
        "szie",
        "reveiw",
        "resise",
        "chooser",
        "offline",
    ];
    let assert_warnings = |log: String| {
        let warnings = list_warnings(&log);
        assert_eq!(warnings.len(), expected_names.len(), "{log}");
        for name in expected_names {
            assert!(
                warnings.iter().any(|line| line.contains(name)),
                "{name}: {log}"
            );
        }
    };
    host.reconfigure(&format!("{valid}{invalid}")).await;
    assert_warnings(host.log());
    host.restart().await;
    assert_warnings(host.log());
}

#[tokio::test]
async fn grant_without_the_authors_key_as_owner_is_logged() {
    let host = Host::start().await;
    let author = host.key(json!({"name": "ada", "role": "author"})).await;
    author.add_probe("probe", json!({"state": true})).await;
    host.reconfigure("[skills.probe]\nrate_per_second = 1")
        .await;
    host.reconfigure("[skills.probe]\nowner = 'ada'\nstate_quota_mb = 1")
        .await;
    assert!(!host.log().contains("do not apply"), "{}", host.log());
    host.reconfigure("[skills.probe]\nowner = 'aad'\nstate_quota_mb = 1")
        .await;
    let log = host.log();
    assert!(
        log.contains("do not apply to probe@1.0.0") && log.contains("no key named aad"),
        "{log}"
    );
}

#[tokio::test]
async fn new_store_does_not_adopt_an_existing_admin_token_file() {
    let host = Host::with(Setup {
        env: vec![("SKILLHOST_ADMIN_TOKEN".into(), String::new())],
        files: vec![("data/admin.token".into(), STALE_TOKEN.into())],
        ..Setup::default()
    })
    .await;
    let read_file = |name| std::fs::read_to_string(host.path(name)).unwrap();
    assert_eq!(
        Api::new(&host.url, STALE_TOKEN).get("keys").await.status,
        401
    );
    Api::new(&host.url, read_file("data/admin.token").trim())
        .get("keys")
        .await
        .ok();
    assert_eq!(read_file("data/admin.token.stale-1"), STALE_TOKEN);
    assert!(
        host.log().contains("admin.token was stale"),
        "{}",
        host.log()
    );
}

#[tokio::test]
async fn admin_token_file_that_the_store_rejects_is_reported() {
    let mut host = Host::start().await;
    assert!(!host.log().contains("stale"));
    std::fs::write(host.path("data/admin.token"), STALE_TOKEN).unwrap();
    host.restart().await;
    let log = host.log();
    assert!(
        log.contains("admin.token is stale") && !log.contains(STALE_TOKEN),
        "{log}"
    );
}
