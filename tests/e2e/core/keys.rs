//! Tokens and roles.

use std::os::unix::fs::PermissionsExt;

use reqwest::Method;
use serde_json::json;

use crate::harness::{Answer, Api, Host, Setup, manifest};

#[tokio::test]
async fn only_the_probes_answer_without_a_good_token() {
    let host = Host::start().await;
    for token in ["", "wrong"] {
        let stranger = Api::new(&host.url, token);
        assert_eq!(stranger.get("/health").await.ok(), json!({"status": "ok"}));
        stranger.get("/ready").await.ok();
        for (method, path) in [
            (Method::GET, "/metrics"),
            (Method::GET, "skills"),
            (Method::POST, "skills"),
            (Method::POST, "invoke"),
            (Method::POST, "keys"),
        ] {
            let answer = Answer::to(stranger.request(method, path)).await.unwrap();
            answer.refused(401, "unauthorized", "");
        }
    }
}

#[tokio::test]
async fn a_token_is_neither_stored_nor_listed_nor_logged() {
    let mut host = Host::start().await;
    let token = host
        .key(json!({"name": "billing", "role": "agent"}))
        .await
        .token;
    let mut kept = host.log() + &host.get("keys").await.text;
    host.restart().await;
    let files = std::fs::read_dir(host.path("data")).unwrap();
    let files = files.map(|entry| entry.unwrap().path());
    let stored = String::from_iter(
        files
            .filter(|path| path.is_file())
            .map(|path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()),
    );
    assert!(stored.contains("billing"));
    kept += &stored;
    assert!(!kept.contains(&token) && !kept.contains(&host.token));
    Api::new(&host.url, &token).get("skills").await.ok();
}

#[tokio::test]
async fn a_revoked_token_fails_at_once_and_after_a_restart() {
    let mut host = Host::start().await;
    let key = host.key(json!({"name": "billing", "role": "agent"})).await;
    key.get("skills").await.ok();
    host.cli(&["keys", "revoke", "billing"]).await.ok();
    key.get("skills").await.refused(401, "unauthorized", "");
    host.restart().await;
    let key = Api::new(&host.url, &key.token);
    key.get("skills").await.refused(401, "unauthorized", "");
}

#[tokio::test]
async fn each_role_may_do_only_its_own_work() {
    let host = Host::with_probe("", json!({})).await;
    for (role, expected) in [
        ("admin", [true, true, true, true]),
        ("operator", [true, false, true, false]),
        ("author", [true, true, false, false]),
        ("agent", [true, false, false, false]),
    ] {
        let key = host
            .key(json!({"name": format!("an-{role}"), "role": role}))
            .await;
        let answers = [
            key.probe(json!({"op": "count"})).await,
            key.register(manifest(role, json!({})), None).await,
            key.get("/metrics").await,
            key.post("keys", json!({"name": "new", "role": "admin"}))
                .await,
        ];
        for (answer, allowed) in answers.into_iter().zip(expected) {
            match allowed {
                true => answer.ok(),
                false => answer.refused(403, "forbidden", role),
            };
        }
    }
}

#[tokio::test]
async fn a_key_calls_only_what_its_patterns_list() {
    let host = Host::with_probe("", json!({})).await;
    host.add_probe("tax.rate", json!({})).await;
    let key = host
        .key(json!({"name": "bot", "role": "agent", "may_call": ["tax.*"]}))
        .await;
    assert_eq!(
        key.invoke("tax.rate", json!({"op": "count"}))
            .await
            .result(),
        1
    );
    key.probe(json!({"op": "count"}))
        .await
        .refused(403, "forbidden", "may_call");
}

#[tokio::test]
async fn the_first_start_writes_an_admin_token_that_only_its_user_can_read() {
    let mut host = Host::with(Setup {
        env: vec![("SKILLHOST_ADMIN_TOKEN".into(), String::new())],
        ..Setup::default()
    })
    .await;
    let path = host.path("data/admin.token");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let token = std::fs::read_to_string(&path).unwrap();
    assert!(!host.log().contains(token.trim()));
    host.restart().await;
    Api::new(&host.url, token.trim()).get("keys").await.ok();
}
