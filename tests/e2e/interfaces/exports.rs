//! Components written for other hosts: `export` and `inspect`.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Answer, Host, Setup, guest, patient, run, skillhost};

async fn register(host: &Host, name: &str, mut fields: Value) -> Answer {
    (fields["name"], fields["version"]) = (name.into(), "1.0".into());
    host.register(fields.to_string(), Some(&guest("foreign")))
        .await
}

async fn serving(exports: &[(&str, &str)]) -> Host {
    let host = Host::start().await;
    for (name, export) in exports {
        register(&host, name, json!({"export": export})).await.ok();
    }
    host
}

#[tokio::test]
async fn one_component_serves_a_skill_for_each_of_its_functions() {
    let host = &mut serving(&[
        ("count", "count"),
        ("text_size", "example:tools/text@0.3.0#size"),
        ("unversioned", "example:tools/text#size"),
        ("blob_size", "blobs#size"),
        ("nothing", "nothing"),
    ])
    .await;
    host.restart().await;
    for (name, payload, result) in [
        (
            "count",
            json!({"text": "a bb ccc"}),
            json!({"words": 3, "longest-word": "ccc"}),
        ),
        (
            "count",
            json!({"text": "a bb", "min-length": 3}),
            json!({"words": 0, "longest-word": null}),
        ),
        ("text_size", json!({"text": "AAAA"}), json!(4)),
        ("unversioned", json!({"text": "é"}), json!(2)),
        ("blob_size", json!({"data": "AAAA"}), json!(3)),
        ("nothing", json!({}), json!(null)),
    ] {
        assert_eq!(host.invoke(name, payload).await.result(), result);
    }
    for (name, payload, saying) in [
        (
            "count",
            json!({"text": "", "min-length": 256}),
            "/min-length",
        ),
        ("count", json!({"text": "", "other": 1}), "other"),
        ("count", json!({}), "text"),
        ("blob_size", json!({"data": "not base64"}), "/data"),
    ] {
        host.invoke(name, payload)
            .await
            .refused(422, "invalid_input", saying);
    }
}

#[tokio::test]
async fn numbers_are_exact_and_an_err_is_a_failed_call() {
    let host = serving(&[
        ("add", "checked-add"),
        ("divide", "divide"),
        ("setting", "setting"),
    ])
    .await;
    let add = async |a: u64, b: u64| host.invoke("add", json!({"a": a, "b": b})).await;
    assert_eq!(add(u64::MAX - 2, 1).await.result(), u64::MAX - 1);
    add(u64::MAX, 1)
        .await
        .refused(502, "skill_failed", r#"{"overflow":18446744073709551615}"#);
    let unset = host.invoke("setting", json!({"key": "locale"})).await;
    unset.refused(502, "skill_failed", "failed: locale is not set");
    for (a, b, result) in [
        (1, 4, json!(0.25)),
        (0, 0, json!("NaN")),
        (1, 0, json!("Infinity")),
        (-1, 0, json!("-Infinity")),
    ] {
        assert_eq!(
            host.invoke("divide", json!({"a": a, "b": b}))
                .await
                .result(),
            result
        );
    }
}

#[tokio::test]
async fn an_export_runs_under_its_grant_and_passes_its_examples_first() {
    let host = Host::with_config("[skills.setting]\nconfig = { locale = \"fr\" }").await;
    register(
        &host,
        "setting",
        json!({"export": "setting", "config": ["locale"]}),
    )
    .await
    .ok();
    assert_eq!(
        host.invoke("setting", json!({"key": "locale"}))
            .await
            .result(),
        "fr"
    );

    let limited = json!({"export": "spin", "runtime_constraints": {"max_fuel": 100_000}});
    register(&host, "spin", limited).await.ok();
    host.invoke("spin", json!({}))
        .await
        .refused(502, "fuel_exhausted", "max_fuel");

    let promising = |words: u32| json!({"export": "count", "examples": [{"input": {"text": "a b"}, "output": {"words": words}}]});
    assert_eq!(register(&host, "count", promising(3)).await.status, 422);
    assert_eq!(
        register(&host, "count", promising(2)).await.ok()["examples_passed"],
        1
    );
}

#[tokio::test]
async fn the_environment_holds_only_what_is_asked_for_given_and_readable() {
    let config = r#"[skills.variables]
        config = { LOCALE = "fr", UNASKED = "no" }
        secrets.API_KEY = { env = "KEY" }
        secrets.SENT = { env = "KEY", header = "Authorization", host = "https://api.test" }"#;
    let env = vec![("KEY".into(), "hunter2".into())];
    let host = Host::with(Setup {
        config: config.into(),
        env,
        ..Setup::default()
    })
    .await;
    let asks = json!({"export": "variables", "config": ["LOCALE", "PATH"], "secrets": ["API_KEY", "SENT"]});
    register(&host, "variables", asks).await.ok();
    let all = host.invoke("variables", json!({})).await.result();
    assert_eq!(all, json!([["LOCALE", "fr"], ["API_KEY", "hunter2"]]));
    let sandboxed = json!({"task_type": "variables", "payload": {}, "variant": "sandbox"});
    assert_eq!(
        host.post("invoke", sandboxed).await.result(),
        json!([["LOCALE", "fr"]])
    );
}

#[tokio::test]
async fn the_usual_signatures_carry_megabytes() {
    let host = Host::with_config(patient("")).await;
    for name in ["size", "reverse", "encode", "decode", "prefix"] {
        register(&host, name, json!({"export": format!("blobs#{name}")}))
            .await
            .ok();
    }
    let base64 = |text: &str| json!(BASE64_STANDARD.encode(text));
    let (text, large) = ("ab".repeat(1 << 20), "ab".repeat(5 << 20));
    let data = base64(&text);
    for (name, payload, result) in [
        ("size", json!({"data": base64(&large)}), json!(10 << 20)),
        (
            "reverse",
            json!({"data": data}),
            base64(&"ba".repeat(1 << 20)),
        ),
        ("encode", json!({"text": text}), data.clone()),
        (
            "decode",
            json!({"data": data, "charset": "UTF-8"}),
            json!(text),
        ),
        (
            "prefix",
            json!({"text": "!", "data": data}),
            base64(&format!("!{text}")),
        ),
    ] {
        assert!(
            host.invoke(name, payload).await.result() == result,
            "{name}"
        );
    }
    host.invoke("decode", json!({"data": "/w==", "charset": "UTF-8"}))
        .await
        .refused(502, "skill_failed", "it is not UTF-8");
}

#[tokio::test]
async fn values_may_take_no_more_of_the_hosts_memory_than_the_call_has() {
    let host = serving(&[("total", "total"), ("zeros", "zeros")]).await;
    let zeros = |length: usize| BASE64_STANDARD.encode(vec![0; length]);
    let size = async |length| {
        host.invoke("total", json!({"parts": [zeros(length)]}))
            .await
    };
    assert_eq!(size(1 << 20).await.result(), 1 << 20);
    size(2 << 20)
        .await
        .refused(422, "invalid_input", "max_memory_mb");
    let make = async |length: u32| host.invoke("zeros", json!({"length": length})).await;
    assert!(make(1 << 20).await.result() == zeros(1 << 20));
    make(2 << 20)
        .await
        .refused(502, "invalid_output", "max_memory_mb");
}

#[tokio::test]
async fn a_manifests_own_schema_wins_and_cannot_get_a_wrong_type_through() {
    let host = Host::start().await;
    let loose = json!({"export": "count", "contract": {"input_schema": {"properties": {"text": {"maxLength": 3}}}}});
    register(&host, "count", loose).await.ok();
    assert_eq!(
        host.invoke("count", json!({"text": "a b"})).await.result()["words"],
        2
    );
    for (payload, saying) in [
        (json!({"text": "a b c"}), "/text"),
        (json!({"text": 1}), "/text must be of the WIT type string"),
        (
            json!({"text": "", "min-length": 1.5}),
            "/min-length must be of the WIT type u8",
        ),
        (json!([]), "must be an object"),
    ] {
        host.invoke("count", payload)
            .await
            .refused(422, "invalid_input", saying);
    }
}

#[tokio::test]
async fn an_export_that_cannot_be_a_skill_is_refused_at_registration() {
    let host = serving(&[("taken", "divide")]).await;
    for (fields, saying) in [
        (json!({"export": "open"}), "its result holds a resource"),
        (
            json!({"export": "size"}),
            "could mean example:tools/text@0.3.0#size, ",
        ),
        (json!({"export": "absent"}), "no function absent"),
        (json!({"export": "blobs#count"}), "no function blobs#count"),
        (json!({}), "Name a function with `export`"),
    ] {
        register(&host, "tool", fields)
            .await
            .refused(422, "invalid_component", saying);
    }
    let bare = host
        .register("{name: tool, version: 1, export: count}", None)
        .await;
    bare.refused(422, "invalid_manifest", "no `component`");
    let changed = register(&host, "taken", json!({"export": "count"})).await;
    changed.refused(409, "conflict", "`export`");
}

#[tokio::test]
async fn inspect_shows_a_component_and_writes_a_manifest_that_runs() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("my #1.wasm"), guest("foreign")).unwrap();
    std::fs::create_dir(folder.path().join("skill")).unwrap();
    let cli = async |args: &[&str]| run(skillhost(folder.path()).args(args)).await;

    let shown = cli(&["inspect", "my #1.wasm"]).await.ok().stdout;
    for line in [
        "#count: func(text: string, min-length: option<u8>) -> record { words: u32, ",
        "#open: cannot be a skill: its result holds a resource",
        "wasi:config/store@0.2.0-draft",
        "`config` and `secrets`",
    ] {
        assert!(shown.contains(line), "{line} is not in {shown}");
    }
    assert!(!shown.contains("allowed_hosts"), "{shown}");

    let write = [
        "inspect",
        "my #1.wasm",
        "--write",
        "skill/skill.yaml",
        "--export",
        "checked-add",
    ];
    cli(&write[..4]).await.failed("add --export");
    cli(&write).await.ok();
    cli(&write).await.failed("exists");
    let input = r#"{"a": 1, "b": 2}"#;
    assert_eq!(cli(&["run", "skill", "--input", input]).await.json(), 3);
    let bare = ["run", "my #1.wasm", "--export", "divide", "--input", input];
    assert_eq!(cli(&bare).await.json(), 0.5);

    let needy =
        wat::parse_str(r#"(component (import "acme:gpu/draw" (instance (export "go" (func)))))"#);
    std::fs::write(folder.path().join("needy.wasm"), needy.unwrap()).unwrap();
    let report = cli(&["inspect", "needy.wasm", "--json"]).await.json();
    assert_eq!(report["imports"], json!(["acme:gpu/draw"]));
    assert!(
        report["refusal"]
            .as_str()
            .unwrap()
            .contains("acme:gpu/draw")
    );
    cli(&["inspect", "skill/skill.yaml"])
        .await
        .failed("is not WebAssembly");
}
