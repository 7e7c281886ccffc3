//! The author's loop, away from the checkout. The steps are read from the manual.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Host, Ran, guest, isolated, manifest, repository, run, skillhost};

/// Runs the first shell block under a heading of `docs/authors.md`, in the host's folder.
async fn follow(host: &Host, heading: &str) -> Ran {
    let manual = fs::read_to_string(repository().join("docs/authors.md")).unwrap();
    let section = manual.split_once(&format!("# {heading}\n")).unwrap().1;
    let steps = section.split_once("```sh\n").unwrap().1;
    shell(host, steps.split_once("\n```").unwrap().0).await.ok()
}

async fn shell(host: &Host, steps: &str) -> Ran {
    let binaries = Path::new(env!("CARGO_BIN_EXE_skillhost")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    // Dependencies are built once, and not in every run.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests");
    run(isolated("bash", &host.path(""))
        .args(["-euc", steps])
        .env("PATH", path)
        .env("CARGO_TARGET_DIR", target)
        .env("SKILLHOST_URL", &host.url)
        .env("SKILLHOST_TOKEN", &host.token))
    .await
}

fn last_line(ran: &Ran) -> Value {
    ran.stdout.lines().last().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_new_project_builds_passes_registers_and_answers() {
    let host = Host::start().await;
    let ran = follow(&host, "The loop").await;
    assert!(ran.stdout.contains("2 passed, 0 failed"), "{ran:#?}");
    assert_eq!(last_line(&ran), json!({"message": "Hello, Ada!"}));
    let settings = fs::read_to_string(host.path("greeter/Cargo.toml")).unwrap();
    assert!(!settings.contains(repository().to_str().unwrap()));

    let source = host.path("greeter/src/lib.rs");
    let changed = fs::read_to_string(&source).unwrap().replace("Hello", "Bye");
    fs::write(source, changed).unwrap();
    shell(&host, "skillhost test greeter")
        .await
        .failed(r#"/message: expected "Hello, Ada!", got "Bye, Ada!""#);
    shell(&host, "skillhost new greeter")
        .await
        .failed("already exists");
}

#[tokio::test]
async fn a_cargo_component_project_runs_just_the_same() {
    let ran = follow(&Host::start().await, "With cargo component").await;
    assert!(ran.stdout.contains("1 passed, 0 failed"), "{ran:#?}");
    assert_eq!(last_line(&ran), "HELLO");
}

#[tokio::test]
async fn a_bare_wit_bindgen_project_runs_just_the_same() {
    let ran = follow(&Host::start().await, "With bare wit-bindgen").await;
    assert!(ran.stdout.contains("1 passed, 0 failed"), "{ran:#?}");
    assert_eq!(last_line(&ran), "hello");
}

#[tokio::test]
async fn run_takes_a_folder_a_manifest_or_a_component_and_shows_what_the_guest_wrote() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    write("probe.wasm", &guest("probe"));
    write(
        "skill.json",
        manifest("probe", json!({"component": "probe.wasm"})).as_bytes(),
    );
    write("input.json", "\u{feff}{\"op\": \"count\"}\r\n".as_bytes());
    let call = async |target: &str, input: &str| {
        run(skillhost(folder.path()).args(["run", target, "--input", input])).await
    };
    for target in [".", "skill.json", "probe.wasm"] {
        assert_eq!(call(target, "@input.json").await.json(), 1);
    }
    let printed = call(".", r#"{"op": "print", "text": "a note"}"#).await.ok();
    assert_eq!((&*printed.stdout, &*printed.stderr), ("null\n", "a note\n"));
    call(".", r#"{"op": "panic", "text": "a bug"}"#)
        .await
        .failed("a bug");
    call(".", "{op: count}").await.failed("is not JSON");
}
