//! `skillhost dev`.

use std::fs;
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use crate::harness::{guest, run, skillhost, until};

/// A Rust project with no dependencies, so that each build is quick: its world comes as text.
const CARGO_TOML: &str = r#"
[package]
name = "answer"
edition = "2021"

[lib]
crate-type = ["cdylib"]

[workspace]
"#;

const BUILD_RS: &str = r#"fn main() {
    println!("cargo::rustc-link-arg=--component-type={}/answer.wit", env!("CARGO_MANIFEST_DIR"));
}"#;

#[tokio::test]
async fn dev_rebuilds_and_reruns_the_examples_on_each_save_and_outlives_errors() {
    let folder = TempDir::new().unwrap();
    let (project, log) = (folder.path().join("answer"), folder.path().join("log"));
    fs::create_dir_all(project.join("src")).unwrap();
    let save = |name: &str, text: &str| fs::write(project.join(name), text).unwrap();
    let code = |body: &str| {
        save(
            "src/lib.rs",
            &format!("#[no_mangle] extern \"C\" fn answer() -> u32 {{ {body} }}"),
        )
    };
    let expect = |number: u32| {
        let example = format!("examples: [{{input: {{}}, output: {number}}}]");
        save(
            "skill.yaml",
            &format!("{{name: answer, version: 1, component: a.wasm, export: answer, {example}}}"),
        );
    };
    save("Cargo.toml", CARGO_TOML);
    save("build.rs", BUILD_RS);
    save(
        "answer.wit",
        "package a:b; world w { export answer: func() -> u32; }",
    );
    code("1");
    expect(1);
    run(skillhost(&project).arg("build")).await.ok();

    let output = fs::File::create(&log).unwrap();
    let mut dev = skillhost(folder.path());
    dev.args(["dev", "answer"])
        .stdout(output.try_clone().unwrap())
        .stderr(output);
    let mut dev = dev.spawn().unwrap();
    let rounds = || {
        Vec::from_iter(
            fs::read_to_string(&log)
                .unwrap()
                .split("Watching")
                .map(String::from),
        )
    };
    let says = async |round: usize, words: &str| {
        until("dev is watching again", async || rounds().len() > round + 1).await;
        assert!(rounds()[round].contains(words), "{:#?}", rounds());
    };
    says(0, "1 passed, 0 failed").await;
    code("22");
    says(1, "0 passed, 1 failed").await;
    expect(22);
    says(2, "1 passed, 0 failed").await;
    code("not_defined");
    says(3, "not_defined").await;
    code("20 + 2");
    says(4, "1 passed, 0 failed").await;
    assert!(dev.try_wait().unwrap().is_none());
}

#[tokio::test]
async fn old_builds_do_not_fill_the_users_cache() {
    let folder = TempDir::new().unwrap();
    let cache = folder.path().join("skillhost");
    fs::create_dir(&cache).unwrap();
    let files = ["new.native", "old.native", "other"];
    for (days, name) in (1..).zip(files) {
        let sparse = fs::File::create(cache.join(name)).unwrap();
        sparse.set_len(600 << 20).unwrap();
        sparse
            .set_modified(SystemTime::now() - Duration::from_secs(days * 86_400))
            .unwrap();
    }
    fs::write(folder.path().join("echo.wasm"), guest("echo")).unwrap();
    let mut command = skillhost(folder.path());
    command.args(["run", "echo.wasm", "--input", "1"]);
    assert_eq!(
        run(command.env("XDG_CACHE_HOME", folder.path()))
            .await
            .json(),
        1
    );
    assert_eq!(
        files.map(|name| cache.join(name).exists()),
        [true, false, true]
    );
}
