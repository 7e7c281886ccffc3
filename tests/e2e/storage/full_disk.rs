//! An operator can stop work on a host whose disk is full.

use std::io::Write;
use std::process::Stdio;

use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::harness::{Api, Host, Setup, manifest, until};

/// More than the space that is left over when the smallest submission is refused.
const ITEM_COUNT: usize = 12;

/// Registers keys, each with a worker, and skills. Returns the keys' clients.
async fn create_keys_and_skills(host: &Host) -> Vec<Api> {
    let mut clients = Vec::new();
    for name in (0..ITEM_COUNT).map(|index| format!("item{index}")) {
        let key = json!({"name": name, "role": "agent", "may_provide": ["*"]});
        let client = host.key(key).await;
        let worker = json!({"node_id": name, "capabilities": [format!("{name}.work")], "ttl": 600});
        client.post("agents", worker).await.ok();
        host.register(manifest(&name, json!({})), None).await.ok();
        clients.push(client);
    }
    clients
}

/// Returns the task's path, or `None` if the store is full.
async fn submit_task(host: &Host, payload_bytes: usize) -> Option<String> {
    let task = json!({"task_type": "later", "payload": "x".repeat(payload_bytes)});
    let response = host.post("tasks", task).await;
    if response.status == 503 {
        response.refused(503, "storage_unavailable", "");
        return None;
    }
    Some(format!("tasks/{}", response.ok()["task_id"].as_str()?))
}

/// Submits ever smaller tasks until none fits, and returns their paths.
async fn fill_store(host: &Host) -> Vec<String> {
    let mut task_paths = Vec::new();
    for payload_bytes in [300_000, 10_000, 1] {
        while let Some(path) = submit_task(host, payload_bytes).await {
            task_paths.push(path);
        }
    }
    task_paths
}

/// Cancels tasks, disables skills and revokes keys. After each round it submits tasks, which must
/// not get the space that the later rounds need.
async fn stop_work(host: &Host, task_paths: &[String]) {
    for (index, path) in task_paths[..ITEM_COUNT].iter().enumerate() {
        host.post(&format!("{path}/cancel"), json!({})).await.ok();
        let status_path = format!("skills/item{index}/1.0/status");
        host.put(&status_path, json!({"status": "disabled"}))
            .await
            .ok();
        host.delete(&format!("keys/item{index}")).await.ok();
        fill_store(host).await;
    }
}

async fn assert_work_is_stopped(host: &Host, clients: &[Api], task_paths: &[String]) {
    for (index, (client, path)) in clients.iter().zip(task_paths).enumerate() {
        assert_eq!(host.get(path).await.ok()["status"], "cancelled");
        let skill = host.get(&format!("skills/item{index}/1.0")).await.ok();
        assert_eq!(skill["status"], "disabled");
        let revoked = Api::new(&host.url, &client.token);
        assert_eq!(revoked.get("whoami").await.status, 401);
    }
}

#[tokio::test]
async fn at_the_file_size_limit_cancel_disable_and_revoke_succeed() {
    let mut host = Host::start().await;
    let clients = create_keys_and_skills(&host).await;
    let limit = Rlimit {
        current: Some(8 << 20),
        ..getrlimit(Resource::Fsize)
    };
    prlimit(Some(host.pid()), Resource::Fsize, limit).unwrap();
    let task_paths = fill_store(&host).await;
    stop_work(&host, &task_paths).await;
    host.restart().await;
    assert_work_is_stopped(&host, &clients, &task_paths).await;
}

#[tokio::test]
#[ignore = "needs user namespaces, which containers often lack; .ci/run runs it"]
async fn on_a_full_volume_cancel_disable_and_revoke_succeed() {
    // The volume exists only in this process's mount namespace, which the host enters.
    let mount_point = TempDir::new().unwrap();
    let data_dir = mount_point.path().to_str().unwrap();
    let mount = r#"mount -t tmpfs -o size=32m tmpfs "$0" && echo && exec cat"#;
    let mut namespace = Command::new("unshare")
        .args(["--map-root-user", "--mount", "sh", "-c", mount, data_dir])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mounted = namespace.stdout.as_mut().unwrap().read_u8().await;
    mounted.expect("cannot mount a tmpfs");
    let pid = namespace.id().unwrap().to_string();
    let nsenter = [
        "nsenter",
        "--user",
        "--mount",
        "--preserve-credentials",
        "--wd=.",
        "--target",
        &pid,
    ];
    let mut host = Host::with(Setup {
        wrapper: nsenter.map(String::from).into(),
        args: vec!["--data-dir".into(), data_dir.into()],
        ..Setup::default()
    })
    .await;
    let clients = create_keys_and_skills(&host).await;

    // Another file takes part of the volume, and then whatever the tasks leave.
    let other_path = format!("/proc/{pid}/root{data_dir}/other");
    let mut other_file = std::fs::File::create(&other_path).unwrap();
    other_file.write_all(&vec![1; 12 << 20]).unwrap();
    let task_paths = fill_store(&host).await;
    while other_file.write_all(&[1; 4096]).is_ok() {}

    stop_work(&host, &task_paths).await;
    host.restart().await;
    assert_work_is_stopped(&host, &clients, &task_paths).await;
    other_file.set_len(0).unwrap();
    until("submissions resume", async || {
        submit_task(&host, 300_000).await.is_some()
    })
    .await;
}
