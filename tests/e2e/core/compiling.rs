//! Components are compiled once, within limits, and kept on disk.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::handmade;
use crate::harness::{Host, Setup, guest, manifest, until};

const COMPILATIONS: &str = "skillhost_compilations_total";

async fn with_own_cache(config: &str) -> Host {
    Host::with(Setup {
        config: config.into(),
        own_cache: true,
        ..Setup::default()
    })
    .await
}

/// A host that has compiled `echo`, and the file that it keeps the result in.
pub async fn with_compiled_echo() -> (Host, PathBuf) {
    let host = with_own_cache("").await;
    host.register(manifest("echo", json!({})), Some(&guest("echo")))
        .await
        .ok();
    let mut files = fs::read_dir(host.path("data/cache")).unwrap();
    let file = files.next().unwrap().unwrap().path();
    (host, file)
}

#[tokio::test]
async fn after_kill_9_every_acknowledged_registration_is_there_and_nothing_is_compiled() {
    let (mut host, _) = with_compiled_echo().await;
    let (wasm, names) = (
        guest("echo"),
        Vec::from_iter((0..20).map(|n| format!("s{n}"))),
    );
    let registrations = names
        .iter()
        .map(|name| host.register(manifest(name, json!({})), Some(&wasm)));
    for answer in futures_util::future::join_all(registrations).await {
        answer.ok();
    }
    assert_eq!(host.metric(COMPILATIONS).await, 1.0);

    host.restart().await;
    for name in names {
        assert_eq!(host.invoke(&name, json!(name)).await.result(), name);
    }
    assert_eq!(host.metric(COMPILATIONS).await, 0.0);
}

#[tokio::test]
async fn a_damaged_or_missing_cache_file_is_compiled_again() {
    let (mut host, file) = with_compiled_echo().await;
    let whole = fs::read(&file).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [Some(&flipped[..]), Some(&whole[..10]), None] {
        damaged
            .map_or_else(|| fs::remove_file(&file), |bytes| fs::write(&file, bytes))
            .unwrap();
        host.restart().await;
        assert_eq!(host.invoke("echo", json!(7)).await.result(), 7);
        assert_eq!(host.metric(COMPILATIONS).await, 1.0);
    }
}

#[tokio::test]
async fn a_compile_that_passes_a_limit_is_refused_and_the_host_lives() {
    // Other systems do not hold a process to its memory limit.
    let limits = ["max_time_ms", "max_memory_mb"];
    for limit in &limits[..if cfg!(target_os = "linux") { 2 } else { 1 }] {
        let host = with_own_cache(&format!("compile.{limit} = 1")).await;
        host.register(manifest("probe", json!({})), Some(&guest("probe")))
            .await
            .refused(422, "invalid_component", &format!("compile.{limit}"));
        assert_eq!(host.get("skills").await.ok()["skills"], json!([]));
    }
}

#[tokio::test]
async fn a_refused_component_leaves_nothing_in_the_cache() {
    let host = with_own_cache("").await;
    let failing = manifest("odd", json!({"examples": [{"input": 1}]}));
    host.register(failing, Some(&handmade::skill("", "", 8)))
        .await
        .refused(422, "invalid_manifest", "example 1");
    assert_eq!(fs::read_dir(host.path("data/cache")).unwrap().count(), 0);
}

#[tokio::test]
async fn pruning_also_frees_what_another_engine_compiled() {
    let (host, file) = with_compiled_echo().await;
    let name = file.file_name().unwrap().to_str().unwrap();
    let (digest, _) = name.split_once('-').unwrap();
    let older = file.with_file_name(format!("{digest}-0000000000000000.native"));
    fs::copy(&file, older).unwrap();
    host.put("skills/echo/1.0/status", json!({"status": "disabled"}))
        .await
        .ok();
    host.post("prune", json!({})).await.ok();
    assert_eq!(fs::read_dir(host.path("data/cache")).unwrap().count(), 0);
}

/// A distinct component for each `seed`, which takes far longer to compile than to upload.
fn build_slow_component(seed: usize) -> Vec<u8> {
    let functions: String = (0..1000)
        .map(|index| format!("(func (export \"f{index}\") (result i32) (i32.const {seed}))"))
        .collect();
    handmade::skill(&functions, "", 0)
}

#[tokio::test]
async fn a_compilation_does_not_wait_for_another_keys_whole_backlog() {
    const BACKLOG_SIZE: usize = 14;
    let host = with_own_cache("compile.max_parallel = 1").await;
    let busy_author = host.key(json!({"name": "busy", "role": "author"})).await;
    let other_author = host.key(json!({"name": "other", "role": "author"})).await;
    let components = Vec::from_iter((0..BACKLOG_SIZE).map(build_slow_component));
    let backlog = components.iter().enumerate().map(|(index, wasm)| {
        busy_author.register(manifest(&format!("busy{index}"), json!({})), Some(wasm))
    });
    let register_other = async {
        until("the backlog is being compiled", async || {
            host.metric(COMPILATIONS).await >= 2.0
        })
        .await;
        let wasm = handmade::skill("", "", 0);
        other_author
            .register(manifest("other", json!({})), Some(&wasm))
            .await
            .ok();
        host.metric(COMPILATIONS).await
    };
    let (responses, started_count) =
        tokio::join!(futures_util::future::join_all(backlog), register_other);
    assert!(
        started_count < BACKLOG_SIZE as f64,
        "{started_count} compilations had started"
    );
    for response in responses {
        response.ok();
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn every_compiler_thread_has_a_seccomp_filter_before_the_input_is_read() {
    use std::path::Path;
    use std::process::Stdio;

    let read_status_field = |task: &Path, name: &str| -> u32 {
        let status = fs::read_to_string(task.join("status")).unwrap();
        let value = status.lines().find_map(|line| line.strip_prefix(name));
        value.unwrap().trim().parse().unwrap()
    };
    // A container's own filters are inherited.
    let inherited_count = read_status_field(Path::new("/proc/self"), "Seccomp_filters:");
    let directory = tempfile::tempdir().unwrap();
    let compiler = crate::harness::skillhost(directory.path())
        .args(["internal-compile", "4096", "600000"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let tasks_path = format!("/proc/{}/task", compiler.id().unwrap());
    until("every thread of the compiler is confined", async || {
        fs::read_dir(&tasks_path).unwrap().all(|task| {
            let task = task.unwrap().path();
            read_status_field(&task, "Seccomp_filters:") > inherited_count
                && read_status_field(&task, "NoNewPrivs:") == 1
        })
    })
    .await;
}

#[tokio::test]
async fn a_git_lfs_pointer_is_refused_with_the_command_that_fetches_the_component() {
    let host = Host::start().await;
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";
    host.register(manifest("pointer", json!({})), Some(pointer))
        .await
        .refused(422, "invalid_component", "git lfs pull");
}
