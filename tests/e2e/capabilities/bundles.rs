//! Running with no server: pulled bundles, and recorded answers.

use std::fs;
use std::path::Path;

use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::{allow, fetch};
use crate::harness::{Host, Ran, Seen, Upstream, example_skill, guest, run, sample, skillhost};

async fn run_in(folder: &Path, target: &str, input: &Value, options: &[&str]) -> Ran {
    let input = input.to_string();
    run(skillhost(folder)
        .args(["run", target, "--input", &input])
        .args(options)
        .env("API_KEY", "hunter2"))
    .await
}

#[tokio::test]
async fn a_pulled_bundle_runs_with_no_server_as_its_variant_and_only_if_intact() {
    let (host, away) = (Host::start().await, tempfile::tempdir().unwrap());
    let (_, wasm) = example_skill("calculate_tax");
    host.register(sample("calculate_tax.v2.1.yaml"), Some(&wasm))
        .await
        .ok();
    let pull = |variant| ["pull", "calculate_tax@2.1", "--variant", variant];
    host.cli(&pull("other")).await.failed("it has: sandbox");
    let written = host.cli(&pull("sandbox")).await.ok().stdout;
    let mut bundle = fs::read(host.path(written.trim())).unwrap();
    drop(host);

    let input = json!({"income": 1000, "tax_rate": 0.2, "currency": "EUR"});
    let try_out = async |bundle: &[u8], options: &[&str]| {
        fs::write(away.path().join("tax.skill"), bundle).unwrap();
        run_in(away.path(), "tax.skill", &input, options).await
    };
    let outcome = try_out(&bundle, &["--json"]).await.json();
    assert_eq!(outcome["result"]["tax_amount"].as_f64(), Some(1560.0));
    assert_eq!(outcome["route"]["canned"], true);
    try_out(&bundle, &["--variant", "other"])
        .await
        .failed("runs only as that");

    let middle = bundle.len() / 2;
    try_out(&bundle[..middle], &[]).await.failed("is damaged");
    bundle[middle] ^= 1;
    try_out(&bundle, &[])
        .await
        .failed("does not match its hash");
}

#[tokio::test]
async fn a_recording_holds_no_credentials_and_replays_as_it_was_written() {
    let server = Upstream::start(async |seen: Seen| match &*seen.path {
        "/login" => axum::Json(json!({"access_token": "hunter3", "author": "Ada"})).into_response(),
        "/image" => vec![0xff_u8, 0xfe].into_response(),
        path => {
            let headers = [("set-cookie", "id=hunter4"), ("x-author", "007")];
            let echo = seen.headers["x-api-key"].to_str().unwrap();
            let page = path.split("&api_key").next().unwrap();
            (headers, format!("{page}\r\n  no: 1.10 {echo}\n")).into_response()
        }
    })
    .await;
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let text = "name: probe\nversion: 1\ncomponent: probe.wasm\nsecrets: [key]\n\
                contract: {input_schema: {}, output_schema: {}}\nruntime_constraints: {network_access: true}\n";
    write("skill.yaml", text);
    fs::write(folder.path().join("probe.wasm"), guest("probe")).unwrap();
    let secret = format!(
        "{{ env = 'API_KEY', header = 'x-api-key', host = {:?} }}",
        server.url
    );
    write(
        "grants.toml",
        &format!(
            "{}skills.probe.secrets.key = {secret}",
            allow(&[&server.url])
        ),
    );
    let paths = [
        "/?keyword=a&api_key=hunter5",
        "/?keyword=b&api_key=hunter5",
        "/?pageToken=1",
        "/?pageToken=2",
        "/image",
        "/login",
    ];
    let input =
        json!({"op": "all", "ops": paths.map(|path| fetch(&format!("{}{path}", server.url)))});

    let record = ["--config", "grants.toml", "--record", "answers.yaml"];
    let live = run_in(folder.path(), ".", &input, &record).await.json();
    let recording = fs::read_to_string(folder.path().join("answers.yaml")).unwrap();
    assert!(
        !recording.contains("hunter") && recording.contains("Ada"),
        "{recording}"
    );
    run_in(folder.path(), ".", &input, &record)
        .await
        .failed("does not overwrite");

    let indented = recording.replace('\n', "\n    ");
    write(
        "skill.yaml",
        &format!("{text}variants:\n  sandbox:\n    {indented}"),
    );
    let replayed = run_in(folder.path(), ".", &input, &["--variant", "sandbox"])
        .await
        .json();
    assert_eq!(server.seen().len(), paths.len());
    for nth in 0..5 {
        assert_eq!(replayed[nth]["body"], live[nth]["body"]);
    }
    assert_eq!(replayed[0]["headers"]["x-author"], "007");
}
