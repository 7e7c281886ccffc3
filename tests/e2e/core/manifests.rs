//! Manifests as teams write and save them.

use serde_json::{Value, json};

use crate::harness::{Host, Setup, example_skill, repository, sample};

const CLEAN: &str = "\
name: greet
version: 2.10
description: 向调用者问好
contract:
  input_schema: {type: object, properties: {country: {enum: [NO, CN]}}}
  output_schema: {type: object, properties: {country: {enum: [NO, CN]}}}
runtime_constraints: {max_memory_mb: 8, network_access: false}
";

#[tokio::test]
async fn every_sample_is_accepted() {
    let host = Host::with(Setup {
        config: sample("skillhost.toml"),
        env: vec![("REPORT_API_KEY".into(), "a-key".into())],
        ..Default::default()
    })
    .await;
    let (_, tax) = example_skill("calculate_tax");
    for entry in std::fs::read_dir(repository().join("tests/samples")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        if file == "skillhost.toml" {
            continue;
        }
        let (name, version) = file.trim_end_matches(".yaml").split_once(".v").unwrap();
        let component = (name == "calculate_tax").then_some(&tax[..]);
        let skill = host.register(sample(&file), component).await.ok();
        assert_eq!(skill["name"], name);
        assert_eq!(skill["version"], format!("{version}.0"));
    }
    let found = host.get("skills/estimate_tax/2.0").await.ok();
    assert_eq!(found["description"], "按收入和税率计算税额");
    let constraints = &found["runtime_constraints"];
    assert_eq!(constraints["required_packages"][0], "numpy==1.24.3");
    assert_eq!(constraints["max_execution_time_ms"], 5000);
}

#[tokio::test]
async fn a_manifest_reads_the_same_however_it_was_saved() {
    let schema = json!({"type": "object", "properties": {"country": {"enum": ["NO", "CN"]}}});
    let as_json = json!({
        "name": "greet", "version": "2.10", "description": "向调用者问好",
        "contract": {"input_schema": schema, "output_schema": schema},
        "runtime_constraints": [{"max_memory_mb": 8}, {"network_access": false}],
    });
    let (before, after) = CLEAN.split_once("  output_schema").unwrap();
    let anchored = format!(
        "{}  output_schema: *shape\n{}",
        before.replace("input_schema:", "input_schema: &shape"),
        after.split_once('\n').unwrap().1
    );
    let utf16 = format!("\u{feff}{CLEAN}");
    let host = Host::start().await;
    let read = async |text: &[u8]| -> Value {
        host.register(text, None).await.ok();
        host.get("skills/greet/2.10").await.ok()["manifest"].take()
    };
    let clean = read(CLEAN.as_bytes()).await;
    assert_eq!(clean["version"], "2.10.0");
    assert_eq!(clean["contract"]["output_schema"], schema);
    for text in [
        format!("\u{feff}{CLEAN}").into_bytes(),
        CLEAN.replace('\n', "\r\n").into_bytes(),
        format!("---\n# 注释\n{}", CLEAN.replace('\n', " # why\n")).into_bytes(),
        anchored.into_bytes(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        as_json.to_string().into_bytes(),
        format!("{as_json:#}").replace("  ", "\t").into_bytes(),
    ] {
        assert_eq!(read(&text).await, clean);
    }
}

#[tokio::test]
async fn a_slip_in_typing_is_named_in_plain_words() {
    let host = Host::start().await;
    for (right, wrong, saying) in [
        (
            "mb: 8",
            "mb: 8MB",
            "line 7 column 38: expected a whole number",
        ),
        ("name: greet", "name:", "this needs a value"),
        ("version: ", "version:\u{a0}", "Line 2 has a no-break space"),
        (
            "type: object",
            "type: dict",
            "\"dict\" is not a type: use array",
        ),
    ] {
        let answer = host.register(CLEAN.replace(right, wrong), None).await;
        answer.refused(422, "invalid_manifest", saying);
    }
}

#[tokio::test]
async fn aliases_cannot_multiply_without_end() {
    let levels = (1..40).map(|n| format!("  x-{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let text = format!(
        "name: a\nversion: 1\nruntime_constraints:\n  x-0: &a0 [x]\n{}",
        String::from_iter(levels)
    );
    let answer = Host::start().await.register(text, None).await;
    answer.refused(422, "invalid_manifest", "");
}
