//! Directories that the operator names.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::harness::{Api, Host, Setup, patient};

/// `/in` is read-only, `/out` is writable and shared, and `private.txt` is beside both.
async fn host() -> Host {
    let config = "limits.resources.max_file_write_mb = 1
        [skills.probe.directories]
        '/in' = { path = 'in' }
        '/out' = { path = 'out', writable = true, shared = true, quota_mb = 16 }
        '/unasked' = { path = 'in' }";
    start_host(config).await
}

async fn start_host(config: &str) -> Host {
    let files = [
        ("in/a.txt", "模板"),
        ("out/old.txt", "old"),
        ("private.txt", "private"),
    ];
    let host = Host::with(Setup {
        config: patient(config),
        files: files.map(|(path, text)| (path.into(), text.into())).into(),
        ..Setup::default()
    })
    .await;
    host.add_probe("probe", json!({"directories": ["/in", "/out", "/ungiven"]}))
        .await;
    host
}

/// A writable `/out` with the default settings, and so a quota of 1 MB.
const WRITABLE_CONFIG: &str = "limits.resources.max_file_write_mb = 1
    skills.probe.directories.'/out' = { path = 'out', writable = true }
";

async fn create_group_key(host: &Host, group: &str) -> Api {
    host.key(json!({"name": group, "role": "agent", "group": group}))
        .await
}

/// Writes a file that takes most of a 1 MB quota.
fn write_large_file(name: &str) -> Value {
    json!({"op": "write", "path": format!("/out/{name}"), "text": "x".repeat(1000), "times": 900})
}

fn read(path: &str) -> Value {
    json!({"op": "read", "path": path})
}

fn write(path: &str) -> Value {
    json!({"op": "write", "path": path, "text": "written"})
}

async fn all_fail(host: &Host, payloads: impl IntoIterator<Item = Value>) {
    for payload in payloads {
        let answer = host.probe(payload.clone()).await;
        assert_ne!(answer.status, 200, "{payload}");
        answer.refused(502, "skill_failed", "probe@1.0.0 failed:");
    }
}

#[tokio::test]
async fn a_directory_is_there_only_if_asked_for_and_given() {
    let host = host().await;
    assert_eq!(host.probe(read("/in/a.txt")).await.result(), "模板");
    host.probe(write("/out/b.txt")).await.result();
    assert_eq!(
        fs::read_to_string(host.path("out/b.txt")).unwrap(),
        "written"
    );

    let by_host_path = read(host.path("in/a.txt").to_str().unwrap());
    all_fail(
        &host,
        [
            read("/unasked/a.txt"),
            write("/ungiven/b.txt"),
            by_host_path,
        ],
    )
    .await;
    host.probe_with(read("/in/a.txt"), json!({"variant": "sandbox"}))
        .await
        .refused(502, "skill_failed", "");
}

#[tokio::test]
async fn a_read_only_directory_cannot_be_changed_even_through_a_writable_one() {
    let host = host().await;
    let out = |op: &str| json!({"op": op, "path": "/in/a.txt", "to": "/out/a.txt"});
    let changes = [
        write("/in/a.txt"),
        write("/in/new.txt"),
        out("remove"),
        out("rename"),
        out("link"),
    ];
    all_fail(&host, changes).await;
    assert_eq!(fs::read_to_string(host.path("in/a.txt")).unwrap(), "模板");
    assert!(!host.path("in/new.txt").exists() && !host.path("out/a.txt").exists());
}

#[tokio::test]
async fn no_path_or_link_leads_out() {
    let host = host().await;
    symlink("../private.txt", host.path("out/relative")).unwrap();
    symlink(host.path("private.txt"), host.path("out/absolute")).unwrap();
    symlink("..", host.path("out/up")).unwrap();
    for path in [
        "/out/../private.txt",
        "/out/relative",
        "/out/absolute",
        "/out/up/private.txt",
    ] {
        all_fail(&host, [read(path), write(path)]).await;
    }
    let link = json!({"op": "link", "path": "/out/../private.txt", "to": "/out/mine"});
    all_fail(&host, [link]).await;
    assert_eq!(
        fs::read_to_string(host.path("private.txt")).unwrap(),
        "private"
    );

    symlink("a.txt", host.path("in/inside")).unwrap();
    assert_eq!(host.probe(read("/in/inside")).await.result(), "模板");
}

#[tokio::test]
async fn a_guest_cannot_leave_a_symbolic_link_for_other_programs() {
    let host = host().await;
    host.add_probe("probe", json!({"version": "1.1", "directories": ["/out"]}))
        .await;
    host.probe(json!({"op": "symlink", "path": "trap", "to": "../private.txt"}))
        .await
        .refused(502, "skill_failed", "not-permitted");
    assert!(!host.path("out/trap").is_symlink());
}

#[tokio::test]
async fn every_way_of_writing_counts_towards_the_cap() {
    let host = host().await;
    for op in ["write", "append", "resize"] {
        let path = format!("/out/{op}");
        let sized = |bytes: u32| json!({"op": op, "path": path, "text": "x", "times": bytes, "bytes": bytes});
        host.probe(sized(2 << 20)).await.denied("max_file_write_mb");
        assert!(host.path(&path[1..]).metadata().unwrap().len() <= 1 << 20);
        host.probe(sized(1 << 19)).await.result();
    }
    let entries = Vec::from_iter((0..300).map(|n| write(&format!("/out/{n}"))));
    let many = json!({"op": "all", "ops": entries});
    host.probe(many).await.denied("max_file_write_mb");
}

#[tokio::test]
async fn a_writable_directory_is_private_to_each_group_unless_shared() {
    let host = start_host(WRITABLE_CONFIG).await;
    let (group_a, group_b) = (
        create_group_key(&host, "a").await,
        create_group_key(&host, "b").await,
    );
    group_a.probe(write("/out/report")).await.result();
    assert_eq!(group_a.probe(read("/out/report")).await.result(), "written");
    for path in ["/out/report", "/out/../a/report", "/out/groups/a/report"] {
        group_b
            .probe(read(path))
            .await
            .refused(502, "skill_failed", "");
    }
    assert!(host.path("out/groups/a/report").exists());

    let shared_config =
        WRITABLE_CONFIG.replace("writable = true", "writable = true, shared = true");
    host.reconfigure(&patient(&shared_config)).await;
    group_a.probe(write("/out/common")).await.result();
    assert_eq!(group_b.probe(read("/out/common")).await.result(), "written");
}

#[tokio::test]
async fn a_read_only_grant_does_not_expose_other_groups_files() {
    let config =
        format!("{WRITABLE_CONFIG}skills.reader.directories.'/in' = {{ path = 'in/../out' }}");
    let host = start_host(&config).await;
    host.add_probe("reader", json!({"directories": ["/in"]}))
        .await;
    let (group_a, group_b) = (
        create_group_key(&host, "a").await,
        create_group_key(&host, "b").await,
    );
    group_a.probe(write("/out/report")).await.result();
    assert_eq!(
        group_a.invoke("reader", read("/in/report")).await.result(),
        "written"
    );
    for path in ["/in/report", "/in/groups/a/report"] {
        group_b
            .invoke("reader", read(path))
            .await
            .refused(502, "skill_failed", "");
    }

    host.reconfigure(&config.replace("in/../out", ".")).await;
    assert!(
        host.log().contains("could read other groups' files"),
        "{}",
        host.log()
    );
}

#[tokio::test]
async fn files_outside_the_group_directories_are_kept_and_reported_and_can_be_moved_in() {
    let host = start_host(WRITABLE_CONFIG).await;
    assert!(
        host.log().contains("move those to a group's directory"),
        "{}",
        host.log()
    );
    all_fail(&host, [read("/out/old.txt")]).await;
    fs::rename(
        host.path("out/old.txt"),
        host.path("out/groups/default/old.txt"),
    )
    .unwrap();
    assert_eq!(host.probe(read("/out/old.txt")).await.result(), "old");
}

#[tokio::test]
async fn the_quota_holds_across_concurrent_calls_and_restarts() {
    let mut host = start_host(WRITABLE_CONFIG).await;
    let calls = (0..8).map(|index| host.probe(write_large_file(&index.to_string())));
    let responses = futures_util::future::join_all(calls).await;
    let success_count = responses
        .iter()
        .filter(|response| response.status == 200)
        .count();
    assert!(
        success_count <= 1,
        "{success_count} calls each wrote 900 KB"
    );
    let entries = fs::read_dir(host.path("out/groups/default")).unwrap();
    let total_bytes: u64 = entries
        .map(|entry| entry.unwrap().metadata().unwrap().len())
        .sum();
    assert!((900_000..=1 << 20).contains(&total_bytes), "{total_bytes}");

    host.restart().await;
    host.probe(write_large_file("after-restart"))
        .await
        .denied("quota_mb");
    let other_group = create_group_key(&host, "other").await;
    other_group.probe(write_large_file("own")).await.result();
}

#[tokio::test]
async fn overwriting_or_removing_a_file_frees_its_quota() {
    let host = start_host(WRITABLE_CONFIG).await;
    for _ in 0..3 {
        host.probe(write_large_file("first")).await.result();
    }
    host.probe(write_large_file("second"))
        .await
        .denied("quota_mb");
    let remove_both =
        ["/out/first", "/out/second"].map(|path| json!({"op": "remove", "path": path}));
    host.probe(json!({"op": "all", "ops": remove_both}))
        .await
        .result();
    host.probe(write_large_file("third")).await.result();
    fs::remove_file(host.path("out/groups/default/third")).unwrap();
    host.probe(write_large_file("fourth")).await.result();
}

#[tokio::test]
async fn sparse_writes_empty_files_and_renames_cannot_exceed_the_quota() {
    let config = format!(
        "{WRITABLE_CONFIG}skills.probe.directories.'/in' = {{ path = 'in', writable = true }}"
    );
    let host = start_host(&config).await;
    host.probe(write_large_file("large")).await.result();
    let create_files = Vec::from_iter(
        (0..100).map(|index| json!({"op": "open_for_writing", "path": format!("/out/{index}")})),
    );
    for operation in [
        json!({"op": "write_at", "path": "/out/large", "offset": 1 << 30, "text": "x"}),
        json!({"op": "set_length", "path": "/out/large", "bytes": 1_500_000}),
        json!({"op": "append", "path": "/out/large", "text": "x", "times": 500_000}),
        json!({"op": "all", "ops": create_files}),
    ] {
        host.probe(operation).await.denied("quota_mb");
    }
    for op in ["rename", "link"] {
        host.probe(json!({"op": op, "path": "/out/large", "to": "/in/large"}))
            .await
            .refused(502, "skill_failed", "Cross-device");
    }
    host.probe(json!({"op": "rename", "path": "/out/large", "to": "/out/renamed"}))
        .await
        .result();
}

#[tokio::test]
async fn a_missing_directory_is_an_internal_error_with_the_cause_in_the_log() {
    let host = start_host(&WRITABLE_CONFIG.replace("path = 'out'", "path = 'unmounted'")).await;
    let problem =
        host.probe(write("/out/file"))
            .await
            .refused(500, "internal", "/out cannot be opened");
    assert!(!problem.to_string().contains("unmounted"), "{problem}");
    assert!(
        host.log().contains("unmounted: No such file"),
        "{}",
        host.log()
    );
    assert!(!host.path("unmounted").exists());
}
