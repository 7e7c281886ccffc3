//! The skills in `skills-src`, and the demo.

use std::fs;

use serde_json::json;

use crate::harness::{Api, Host, eventually, example_skill, repository, skillhost};

#[tokio::test]
async fn every_example_skill_passes_its_examples_and_states_its_schemas() {
    let host = Host::start().await;
    let folders = fs::read_dir(repository().join("skills-src")).unwrap();
    let folders = folders.map(|entry| entry.unwrap().path());
    for folder in folders.filter(|folder| folder.join("Cargo.toml").exists()) {
        let (text, wasm) = example_skill(folder.file_name().unwrap().to_str().unwrap());
        let registered = host.register(&text, Some(&wasm)).await.ok();
        assert_eq!(
            registered["examples_passed"],
            text.matches("- input:").count()
        );
    }
    let listed = host.get("skills").await.ok();
    assert_eq!(listed["skills"].as_array().unwrap().len(), 5);

    let tax = host.get("skills/calculate_tax/2.1").await.ok();
    let schema = &tax["contract"]["input_schema"];
    assert_eq!(schema["required"], json!(["income", "tax_rate"]));
    assert_eq!(
        schema["properties"]["income"]["description"],
        "The income, in `currency`."
    );
    assert!(
        tax["description"]
            .as_str()
            .unwrap()
            .starts_with("Works out the tax")
    );
}

#[tokio::test]
async fn the_demo_tells_its_story_and_keeps_serving() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let mut demo = skillhost(folder.path())
        .args(["demo", "--listen", "127.0.0.1:0"])
        .stderr(fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    let mut story = String::new();
    // Each of its compiles may be slow, so patience starts again with every line.
    while !story.contains("Sign in with") {
        story = eventually("the demo goes on", async || {
            let told = fs::read_to_string(&log).unwrap();
            assert!(demo.try_wait().unwrap().is_none(), "{told}");
            (told != story).then_some(told)
        })
        .await;
    }
    for told in [
        "Hello, Ada!",
        "did you mean",
        "allowed_hosts",
        "canned",
        "finance-desk",
    ] {
        assert!(story.contains(told), "{story}");
    }
    let url = story
        .split("Serving on ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    assert!(!folder.path().join("data/admin.token").exists());
    let (_, rest) = story.split_once("SKILLHOST_TOKEN=").unwrap();
    let answer = Api::new(url, rest.lines().next().unwrap())
        .invoke("hello_world", json!({"name": "you"}))
        .await;
    assert_eq!(answer.result()["message"], "Hello, you!");
}
