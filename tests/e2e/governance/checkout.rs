//! What a sync does with a repository's Git configuration, submodules and LFS pointers.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use tempfile::TempDir;

use super::listed;
use super::sync::Repository;
use crate::harness::{Host, manifest};

/// Returns a repository with a checked-out submodule at `vendor`, which has the skill `vendored`.
fn create_repository_with_submodule() -> Repository {
    let (repository, submodule) = (Repository::new(), Repository::create_empty());
    submodule.write("skill.yaml", manifest("vendored", json!({})));
    submodule.commit();
    repository.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        submodule.path(),
        "vendor",
    ]);
    repository
}

#[tokio::test]
async fn sync_runs_no_program_that_the_repositorys_git_configuration_names() {
    let (host, repository) = (Host::start().await, create_repository_with_submodule());
    let commit = repository.commit();
    let scratch = TempDir::new().unwrap();
    let [marker, program, include] =
        ["marker", "post-index-change", "include"].map(|name| scratch.path().join(name));
    std::fs::write(
        &program,
        format!("#!/bin/sh\necho \"$0 $*\" >> {marker:?}\nexit 1\n"),
    )
    .unwrap();
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    let settings = format!(
        "[core]\nfsmonitor = {program:?}\nhooksPath = {:?}\npager = {program:?}\n\
         [filter \"test\"]\nclean = {program:?}\nsmudge = {program:?}\n\
         [diff \"test\"]\ntextconv = {program:?}\n[uploadpack]\npackObjectsHook = {program:?}\n",
        scratch.path()
    );
    std::fs::write(&include, settings).unwrap();
    for git_directory in [".git", ".git/modules/vendor"] {
        let config = format!("{git_directory}/config");
        repository.git(&[
            "config",
            "--file",
            &config,
            "include.path",
            include.to_str().unwrap(),
        ]);
        repository.write(
            &format!("{git_directory}/info/attributes"),
            "* filter=test diff=test",
        );
    }
    // A new modification time makes Git compare the content, through the filter.
    repository.echo("1.1", json!({}));
    repository.write("vendor/skill.yaml", manifest("vendored", json!({})));

    let dry_run = async || {
        host.cli(&["sync", repository.path(), "--dry-run"])
            .await
            .ok()
            .stdout
    };
    let clean_output = dry_run().await;
    repository.write(
        "vendor/skill.yaml",
        manifest("vendored", json!({"tags": ["new"]})),
    );
    let dirty_output = dry_run().await;
    let cloned = host
        .cli(&["sync", repository.path(), "--branch", "main", "--dry-run"])
        .await;
    assert_eq!(std::fs::read_to_string(&marker).ok(), None);
    assert!(
        clean_output.contains(&format!("{commit}: 3 changed")),
        "{clean_output}"
    );
    assert!(
        dirty_output.contains(&format!("{commit}-dirty")),
        "{dirty_output}"
    );
    cloned.failed("vendor is a Git submodule");
}

#[tokio::test]
async fn submodule_is_synced_from_a_checkout_and_named_when_it_is_not_checked_out() {
    let (host, repository) = (Host::start().await, create_repository_with_submodule());
    repository.commit();
    let url = format!("file://{}", repository.path());
    host.cli(&["sync", &url])
        .await
        .failed("vendor is a Git submodule that is not checked out");
    assert!(listed(&host, "").await.is_empty());

    repository.git(&[
        "config",
        "--file=.gitmodules",
        "submodule.vendor.update",
        "none",
    ]);
    repository.commit();
    let output = host.cli(&["sync", &url]).await.ok();
    assert!(
        output
            .stderr
            .contains("skipped vendor: it is a Git submodule"),
        "{output:#?}"
    );

    host.cli(&["sync", repository.path()]).await.ok();
    assert_eq!(listed(&host, "name=vendored").await, ["vendored@1.0.0"]);

    repository.write(
        "extra.yaml",
        manifest("extra", json!({"component": "vendor/extra.wasm"})),
    );
    repository.commit();
    host.cli(&["sync", &url])
        .await
        .failed("the component vendor/extra.wasm: vendor is a Git submodule");
}

#[tokio::test]
async fn component_that_is_an_lfs_pointer_is_named_with_the_cause() {
    let (host, repository) = (Host::start().await, Repository::new());
    let pointer = format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 70000\n",
        "a".repeat(64)
    );
    repository.write("echo.wasm", pointer);
    repository.commit();
    host.cli(&["sync", &format!("file://{}", repository.path())])
        .await
        .failed("the component ../echo.wasm: it is a Git LFS pointer");
}

#[tokio::test]
async fn subdirectory_of_a_linked_worktree_is_dirty_only_for_its_own_unignored_files() {
    let (host, repository, parent) = (
        Host::start().await,
        Repository::create_empty(),
        TempDir::new().unwrap(),
    );
    repository.write("skills/skill.yaml", manifest("review", json!({})));
    let commit = repository.commit();
    repository.write(".git/info/exclude", "*.log");
    let worktree = parent.path().join("linked");
    repository.git(&["worktree", "add", "--quiet", worktree.to_str().unwrap()]);
    let directory = worktree.join("skills");
    for (file, suffix) in [
        ("notes.txt", ""),
        ("skills/build.log", ""),
        ("skills/notes.txt", "-dirty"),
    ] {
        std::fs::write(worktree.join(file), "text").unwrap();
        let report = host
            .cli(&["sync", directory.to_str().unwrap(), "--dry-run", "--json"])
            .await
            .json();
        assert_eq!(report["commit"], format!("{commit}{suffix}"), "{file}");
    }
}
