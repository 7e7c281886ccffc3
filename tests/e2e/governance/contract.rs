//! The contract gate, on registration and as `skillhost check`.

use serde_json::{Value, json};

use super::{echo_manifest, listed, register_echo};
use crate::harness::{Host, guest, manifest, run, skillhost};

fn taking(properties: Value) -> Value {
    json!({"contract": {"input_schema": {"type": "object", "properties": properties, "required": ["recipient"]}, "output_schema": {}}})
}

fn one_recipient() -> Value {
    taking(json!({"recipient": {"type": "string"}}))
}

fn many_recipients() -> Value {
    taking(json!({"recipient": {"type": "array", "items": {"type": "string"}}}))
}

fn with_subject() -> Value {
    taking(json!({"recipient": {"type": "string"}, "subject": {"type": "string"}}))
}

#[tokio::test]
async fn a_string_becoming_an_array_is_refused_in_a_minor_and_accepted_as_a_major() {
    let host = Host::start().await;
    register_echo(&host, "1.4", one_recipient()).await.ok();
    let problem = register_echo(&host, "1.5", many_recipients())
        .await
        .refused(409, "breaking_change", "register it as 2.0.0");
    let change = &problem["gate"]["comparisons"][0]["changes"][0];
    assert_eq!(
        (&change["path"], &change["verdict"]),
        (&json!("/recipient"), &json!("breaking"))
    );
    assert_eq!(listed(&host, "").await, ["echo@1.4.0"]);

    register_echo(&host, "2.0", many_recipients()).await.ok();
    let shown = async |version| {
        host.post(
            "invoke",
            json!({"task_type": "echo", "payload": change["example"], "version": version}),
        )
        .await
        .status
    };
    assert_eq!([shown("1").await, shown("2").await], [200, 422]);
    register_echo(&host, "1.5", many_recipients())
        .await
        .refused(409, "breaking_change", "register it as 3.0.0");
}

#[tokio::test]
async fn a_version_between_two_others_is_checked_against_both() {
    let host = Host::start().await;
    register_echo(&host, "1.0", one_recipient()).await.ok();
    register_echo(&host, "1.4", one_recipient()).await.ok();
    register_echo(&host, "1.2", with_subject()).await.refused(
        409,
        "breaking_change",
        "echo@1.2.0 -> echo@1.4.0",
    );
    let between = register_echo(&host, "1.2", one_recipient()).await.ok();
    assert_eq!(between["gate"]["comparisons"].as_array().unwrap().len(), 2);
    register_echo(&host, "1.5", with_subject()).await.ok();
}

#[tokio::test]
async fn a_skill_that_joins_a_task_type_is_held_to_its_contract() {
    let host = Host::start().await;
    let joining = |name, mut fields: Value| {
        fields["task_type"] = "send".into();
        manifest(name, fields)
    };
    host.register(joining("mail", one_recipient()), None)
        .await
        .ok();
    host.register(joining("sms", many_recipients()), Some(&guest("echo")))
        .await
        .refused(409, "breaking_change", "/recipient");
    let stranger = host
        .key(json!({"name": "stranger", "role": "author"}))
        .await;
    stranger
        .register(joining("sms", one_recipient()), None)
        .await
        .refused(403, "forbidden", "send belongs to");
    host.register(joining("sms", one_recipient()), Some(&guest("echo")))
        .await
        .ok();
}

#[tokio::test]
async fn two_conflicting_versions_sent_at_once_cannot_both_pass() {
    let host = Host::start().await;
    for major in 1..8 {
        let versions = [format!("{major}.1"), format!("{major}.2")];
        let (first, second) = tokio::join!(
            register_echo(&host, &versions[0], one_recipient()),
            register_echo(&host, &versions[1], many_recipients())
        );
        assert_eq!(
            (
                first.status.min(second.status),
                first.status.max(second.status)
            ),
            (201, 409)
        );
    }
}

#[tokio::test]
async fn check_exits_0_when_allowed_1_when_refused_and_2_when_it_cannot_tell() {
    let folder = tempfile::tempdir().unwrap();
    for (file, text) in [
        ("old.json", echo_manifest("1.4", one_recipient())),
        ("wider.json", echo_manifest("1.5", with_subject())),
        ("broken.json", echo_manifest("1.5", many_recipients())),
        ("unraised.json", echo_manifest("1.4", many_recipients())),
        ("major.json", echo_manifest("2.0", many_recipients())),
        ("other.json", manifest("other", json!({}))),
        ("typo.json", "{name: echo, verison: 1}".into()),
    ] {
        std::fs::write(folder.path().join(file), text).unwrap();
    }
    let check = async |args: &[&str]| {
        run(skillhost(folder.path())
            .args(["check", "old.json"])
            .args(args))
        .await
    };
    for (new, code, saying) in [
        ("wider.json", 0, "/subject"),
        ("major.json", 0, "nothing to compare"),
        ("broken.json", 1, "/recipient"),
        ("unraised.json", 1, "register it as 2.0.0"),
        ("other.json", 2, "share no name"),
        ("typo.json", 2, "verison"),
        ("absent.json", 2, "cannot read"),
    ] {
        let ran = check(&[new]).await;
        assert!(
            ran.code == Some(code)
                && (if code == 2 { &ran.stderr } else { &ran.stdout }).contains(saying),
            "{new}: {ran:#?}"
        );
    }
    let verdict: Value =
        serde_json::from_str(&check(&["broken.json", "--json"]).await.stdout).unwrap();
    assert_eq!(
        [
            &verdict["allowed"],
            &verdict["code"],
            &verdict["use_version"]
        ],
        [&json!(false), &json!("breaking_change"), &json!("2.0.0")]
    );
}
