//! A Rust skill's init function, which `skillhost build` runs once.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Host, Ran, manifest, run, skillhost};

const SKILL: &str = r#"
#![allow(unused_imports)]
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use serde_json::{Value, json};
use skillhost_sdk::{Failure, call, config, context, http, init, log, skill, state};

unsafe extern "C" {
    safe fn arc4random() -> u32;
}

#[init]
fn squares() -> Result<HashMap<u64, u64>, Failure> {
    EXTRA;
    Ok((0..20_000).map(|n| (n, n * n)).collect())
}

#[skill]
fn run(n: u64) -> Result<Value, Failure> {
    println!("called");
    Ok(json!({
        "square": squares()[&n],
        "random": {
            "hasher": RandomState::new().hash_one(0),
            "getrandom": getrandom::u64().unwrap(),
            "rand": rand::random::<u64>(),
            "libc": [arc4random(), arc4random()],
        },
    }))
}
"#;

struct Project {
    name: &'static str,
    folder: TempDir,
}

/// Shared, so that dependencies are built once.
fn target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests")
}

impl Project {
    async fn new(name: &'static str) -> Self {
        let folder = TempDir::new().unwrap();
        run(skillhost(folder.path()).args(["new", name])).await.ok();
        let project = Self { name, folder };
        let settings = fs::read_to_string(project.path("Cargo.toml")).unwrap();
        let more = "[dependencies]\ngetrandom = \"0.4\"\nrand = \"0.10\"\nserde_json = \"1\"";
        let settings = settings.replace("[dependencies]", more);
        fs::write(project.path("Cargo.toml"), settings).unwrap();
        let fields =
            json!({"component": "skill.wasm", "variants": {"fixed": {"deterministic": true}}});
        fs::write(project.path("skill.yaml"), manifest(name, fields)).unwrap();
        project
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(self.name).join(file)
    }

    /// With a statement added to the init function.
    async fn build(&self, extra: &str) -> Ran {
        fs::write(self.path("src/lib.rs"), SKILL.replace("EXTRA", extra)).unwrap();
        let mut command = skillhost(&self.path(""));
        run(command.arg("build").env("CARGO_TARGET_DIR", target())).await
    }

    fn component(&self) -> Vec<u8> {
        fs::read(self.path("skill.wasm")).unwrap()
    }

    fn cargo_output(&self, ending: &str) -> PathBuf {
        target().join(format!(
            "wasm32-wasip2/release/skill_{}.{ending}",
            self.name
        ))
    }

    /// A cached snapshot would hide what the build does.
    fn forget_snapshot(&self) {
        fs::remove_file(self.cargo_output("snapshot")).ok();
    }
}

#[tokio::test]
async fn a_snapshot_saves_the_work_of_init_and_changes_no_answer() {
    let (host, project) = (Host::start().await, Project::new("tables").await);
    project.forget_snapshot();
    let built = project.build("log::info(\"squaring\")").await.ok();
    assert!(built.stderr.contains("squaring"), "{built:#?}");
    let plain = fs::read(project.cargo_output("wasm")).unwrap();
    let own = fs::read_to_string(project.path("skill.yaml")).unwrap();
    host.register(&own, Some(&project.component())).await.ok();
    host.register(&manifest("plain", json!({})), Some(&plain))
        .await
        .ok();

    let mut fuel = Vec::new();
    for name in ["tables", "plain"] {
        let first = host.invoke(name, json!(12)).await.ok();
        let second = host.invoke(name, json!(12)).await.result();
        assert_eq!(first["result"]["square"], 144);
        for (source, value) in first["result"]["random"].as_object().unwrap() {
            assert_ne!(value, &second["random"][source], "{name}: {source}");
        }
        fuel.push(first["usage"]["fuel"].as_u64().unwrap());
    }
    assert!(fuel[0] * 20 < fuel[1], "{fuel:?}");

    let task = json!({"task_type": "tables", "payload": 3, "variant": "fixed"});
    let fixed = async || -> Value { host.post("invoke", task.clone()).await.result() };
    assert_eq!(fixed().await, fixed().await);
}

#[tokio::test]
async fn the_same_source_in_another_folder_gives_the_same_snapshot() {
    let mut components = Vec::new();
    for _ in 0..2 {
        let project = Project::new("twice").await;
        project.forget_snapshot();
        project.build("()").await.ok();
        components.push(project.component());
        project.build("()").await.ok();
        components.push(project.component());
    }
    assert!(components.iter().all(|wasm| *wasm == components[0]));
}

#[tokio::test]
async fn an_init_that_would_freeze_an_answer_is_refused_by_name() {
    let project = Project::new("greedy").await;
    for (extra, saying) in [
        (
            "http::get(\"http://127.0.0.1:1\").send()?",
            "tried to use the network",
        ),
        (
            "config::get(\"key\")?",
            "tried to read a setting or a secret",
        ),
        ("state::get(\"key\")?", "tried to use state"),
        ("context()", "tried to use a call's context"),
        ("std::fs::read(\"/data\").ok()", "tried to use files"),
        ("std::time::SystemTime::now()", "tried to use a clock"),
        ("rand::random::<u8>()", "tried to draw random numbers"),
        ("arc4random()", "tried to draw random numbers"),
        ("println!(\"ready\")", "in place of `println!`"),
    ] {
        let ran = project.build(extra).await.failed(saying);
        ran.failed("the init function of greedy@1.0.0");
        assert!(!project.path("skill.wasm").exists());
    }
}

#[tokio::test]
async fn an_init_that_fails_or_runs_away_stops_the_build_with_the_cause() {
    let project = Project::new("broken").await;
    for (extra, saying) in [
        ("assert!(1 > 2, \"a bad table\")", "a bad table"),
        ("\"x\".parse::<u8>()?", "`squares` failed: invalid digit"),
        (
            "while std::hint::black_box(true) {}",
            "look for an endless loop",
        ),
        (
            "std::hint::black_box(vec![1u8; 100 << 20])",
            "needed more than 64 MB (max_memory_mb",
        ),
    ] {
        project.build(extra).await.failed(saying);
    }
}
