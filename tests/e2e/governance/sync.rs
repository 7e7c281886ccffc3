//! Git as the source of truth.

use std::path::Path;

use reqwest::Method;
use ring::hmac;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{answering, audited, echo_manifest, listed};
use crate::harness::{Answer, Api, Host, Setup, eventually, guest, manifest};

pub(super) struct Repository(TempDir);

impl Repository {
    pub fn create_empty() -> Self {
        let repository = Self(TempDir::new().unwrap());
        repository.git(&["init", "--quiet", "--initial-branch=main"]);
        repository
    }

    /// With echo@1.0 and echo@1.1, which share one component, and files that are not manifests.
    pub fn new() -> Self {
        let repository = Self::create_empty();
        repository.write("echo.wasm", guest("echo"));
        repository.write("package.json", r#"{"name": "tools", "version": "1.0.0"}"#);
        repository.write(".github/workflows/ci.yml", "component: none");
        repository.echo("1.0", json!({}));
        repository.echo("1.1", json!({}));
        repository
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn echo(&self, version: &str, mut fields: Value) {
        fields["component"] = "../echo.wasm".into();
        self.write(
            &format!("skills/echo.v{version}.yaml"),
            echo_manifest(version, fields),
        );
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = std::process::Command::new("git");
        let settings = [
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "commit.gpgsign=false",
        ];
        let output = git
            .current_dir(self.path())
            .args(settings)
            .args(args)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    pub fn commit(&self) -> String {
        self.git(&["add", "--all", "--force"]);
        self.git(&["commit", "--quiet", "--message", "Change the skills"]);
        self.git(&["rev-parse", "HEAD"])
    }
}

fn stricter() -> Value {
    json!({"contract": {"input_schema": {"required": ["new"]}, "output_schema": {}}})
}

#[tokio::test]
async fn a_sync_is_all_or_nothing_and_records_its_commit() {
    let (host, repository) = (Host::start().await, Repository::new());
    let url = format!("file://{}", repository.path());
    repository.echo("1.2", stricter());
    repository.commit();
    host.cli(&["sync", &url])
        .await
        .failed("breaking_change")
        .failed("skills/echo.v1.2.yaml");
    assert!(listed(&host, "").await.is_empty());

    repository.echo("1.2", json!({}));
    let commit = repository.commit();
    let trial = host.cli(&["sync", &url, "--dry-run"]).await.ok();
    assert!(
        trial.stdout.contains("Would sync") && trial.stderr.contains("skipped package.json"),
        "{trial:#?}"
    );
    assert!(listed(&host, "").await.is_empty() && audited(&host, "action=synced").await.is_empty());

    assert!(
        host.cli(&["sync", &url])
            .await
            .ok()
            .stdout
            .contains("3 changed, 0 unchanged")
    );
    assert_eq!(host.get("skills/echo/1.2").await.ok()["commit"], commit);
    assert_eq!(audited(&host, "action=synced").await[0]["subject"], commit);
    assert!(
        host.cli(&["sync", repository.path()])
            .await
            .ok()
            .stdout
            .contains(&format!("{commit}: 0 changed"))
    );
    repository.echo("1.2", json!({"tags": ["new"]}));
    assert!(
        host.cli(&["sync", repository.path()])
            .await
            .ok()
            .stdout
            .contains(&format!("{commit}-dirty: 1 changed"))
    );
}

#[tokio::test]
async fn an_edited_status_is_applied_and_an_unchanged_file_never_undoes_a_rollback_or_a_prune() {
    let (host, repository) = (Host::start().await, Repository::new());
    let sync = async || host.cli(&["sync", repository.path()]).await.ok();
    repository.echo("1.1", json!({"status": "disabled"}));
    sync().await;
    assert_eq!(answering(&host, "echo").await, "1.0.0");
    repository.echo("1.1", json!({"status": "active"}));
    sync().await;
    assert_eq!(answering(&host, "echo").await, "1.1.0");

    host.cli(&["rollback", "echo"]).await.ok();
    host.cli(&["prune"]).await.ok();
    repository.echo(
        "1.1",
        json!({"status": "active", "description": "Only its words changed."}),
    );
    sync().await;
    assert_eq!(answering(&host, "echo").await, "1.0.0");
    assert_eq!(host.get("skills/echo/1.1").await.ok()["pruned"], true);
}

#[tokio::test]
async fn a_sync_neither_compiles_nor_caches_a_pruned_component() {
    let setup = Setup {
        own_cache: true,
        ..Setup::default()
    };
    let (host, repository) = (Host::with(setup).await, Repository::new());
    repository.write("tax.wasm", guest("flat_tax"));
    repository.write("tax.yaml", "{name: tax, version: 1, component: tax.wasm, contract: {input_schema: {}, output_schema: {}}}");
    host.cli(&["sync", repository.path()]).await.ok();
    assert_eq!(host.cached_components(), 2);
    host.cli(&["status", "tax@1.0", "disabled"]).await.ok();
    host.cli(&["prune"]).await.ok();
    host.cli(&["sync", repository.path()]).await.ok();
    assert_eq!(host.cached_components(), 1);
    assert_eq!(host.metric("skillhost_compilations").await, 2.0);
}

#[tokio::test]
async fn a_manifest_that_is_doubled_mistyped_or_reaches_outside_stops_the_sync() {
    let (host, repository, outside) = (
        Host::start().await,
        Repository::new(),
        TempDir::new().unwrap(),
    );
    std::fs::write(outside.path().join("private.wasm"), guest("echo")).unwrap();
    std::os::unix::fs::symlink(outside.path(), Path::new(repository.path()).join("link")).unwrap();
    for (text, saying) in [
        (echo_manifest("1.0", json!({})), "are both echo@1.0.0"),
        (
            "name: a\nversion: 1\ncontract: {input_schema: [".into(),
            "extra.yaml",
        ),
        (
            manifest(
                "a",
                json!({"component": outside.path().join("private.wasm")}),
            ),
            "inside the repository",
        ),
        (
            manifest("a", json!({"component": "link/private.wasm"})),
            "inside the repository",
        ),
    ] {
        repository.write("extra.yaml", text);
        host.cli(&["sync", repository.path()]).await.failed(saying);
    }
    assert!(listed(&host, "").await.is_empty());
}

const SECRET: &str = "the webhook's secret";

async fn deliver(
    host: &Host,
    branch: &str,
    header: impl Fn(&str) -> (&'static str, String),
) -> Answer {
    let body = json!({"ref": format!("refs/heads/{branch}"), "repository": {"clone_url": "file:///nowhere"}}).to_string();
    let (name, value) = header(&body);
    Answer::to(
        Api::new(&host.url, "none")
            .request(Method::POST, "git/skills")
            .header(name, value)
            .body(body),
    )
    .await
    .unwrap()
}

fn github(secret: &str) -> impl Fn(&str) -> (&'static str, String) {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    move |body| {
        (
            "x-hub-signature-256",
            format!("sha256={}", hex::encode(hmac::sign(&key, body.as_bytes()))),
        )
    }
}

fn gitlab(secret: &'static str) -> impl Fn(&str) -> (&'static str, String) {
    move |_| ("x-gitlab-token", secret.into())
}

#[tokio::test]
async fn a_signed_push_syncs_the_configured_branch_as_the_configured_key() {
    let repository = Repository::new();
    let commit = repository.commit();
    let config = format!(
        "[git.skills]\nurl = 'file://{}'\npath = 'skills'\nkey = 'deploy'\nsecret.env = 'HOOK'",
        repository.path()
    );
    let host = Host::with(Setup {
        config,
        env: vec![("HOOK".into(), SECRET.into())],
        ..Setup::default()
    })
    .await;
    host.key(json!({"name": "deploy", "role": "author"})).await;
    deliver(&host, "main", github("a guess"))
        .await
        .refused(401, "unauthorized", "does not match");
    deliver(&host, "main", gitlab("a guess"))
        .await
        .refused(401, "unauthorized", "does not match");
    assert_eq!(
        deliver(&host, "feature", github(SECRET)).await.ok()["status"],
        "ignored"
    );
    assert!(listed(&host, "").await.is_empty());

    // On a slow machine the answer is 202, so the audit log is what tells.
    let logged = async |action: &str| {
        eventually(action, async || {
            audited(&host, &format!("action={action}")).await.pop()
        })
        .await
    };
    deliver(&host, "main", github(SECRET)).await.ok();
    let entry = logged("synced").await;
    assert_eq!([&entry["actor"], &entry["subject"]], ["deploy", &commit]);
    assert_eq!(answering(&host, "echo").await, "1.1.0");

    repository.echo("1.2", stricter());
    repository.commit();
    assert!(matches!(
        deliver(&host, "main", gitlab(SECRET)).await.status,
        202 | 409
    ));
    assert_eq!(
        logged("sync_refused").await["detail"]["code"],
        "breaking_change"
    );
    assert_eq!(answering(&host, "echo").await, "1.1.0");
}

#[tokio::test]
async fn a_refused_or_accepted_push_shows_no_recorded_payload_to_the_git_service_or_the_logs() {
    let repository = Repository::new();
    let host = start_webhook_host(&repository, "[skills.tax]\nrecord_calls = 1", Vec::new()).await;
    host.register(manifest("tax", json!({})), Some(&guest("progressive_tax")))
        .await
        .ok();
    host.invoke("tax", json!({"income": 90_000, "name": "a private name"}))
        .await
        .ok();
    repository.write("tax.wasm", guest("flat_tax"));
    repository.write(
        "tax.yaml",
        manifest("tax", json!({"version": "1.1", "component": "tax.wasm"})),
    );
    repository.commit();
    let answer = deliver(&host, "main", github(SECRET)).await;
    let entry = eventually("it is refused", async || {
        audited(&host, "action=sync_refused").await.pop()
    })
    .await;
    assert_eq!(entry["detail"]["code"], "behavior_change");
    assert!(!format!("{}{entry}{}", answer.text, host.log()).contains("a private name"));

    let fields =
        json!({"version": "1.1", "component": "tax.wasm", "accept_behavior_change": "simpler"});
    repository.write("tax.yaml", manifest("tax", fields));
    repository.commit();
    let report = deliver(&host, "main", github(SECRET)).await.ok();
    assert!(!report.to_string().contains("a private name"), "{report}");
}

/// Starts a host whose source `skills` is `repository`, synced as the admin.
async fn start_webhook_host(
    repository: &Repository,
    config: &str,
    mut env: Vec<(String, String)>,
) -> Host {
    env.push(("HOOK".into(), SECRET.into()));
    let url = format!("file://{}", repository.path());
    Host::with(Setup {
        config: format!(
            "[git.skills]\nurl = '{url}'\nkey = 'admin'\nsecret.env = 'HOOK'\n{config}"
        ),
        env,
        ..Setup::default()
    })
    .await
}

#[tokio::test]
async fn failure_to_create_a_temporary_directory_is_an_internal_error_with_a_logged_cause() {
    let repository = Repository::new();
    repository.commit();
    let missing_directory = format!("{}/missing-tmpdir", repository.path());
    let host =
        start_webhook_host(&repository, "", vec![("TMPDIR".into(), missing_directory)]).await;
    let response = deliver(&host, "main", github(SECRET)).await;
    assert!(
        !response.text.contains("missing-tmpdir"),
        "{}",
        response.text
    );
    response.refused(500, "internal", "temporary directory");
    assert!(host.log().contains("missing-tmpdir"), "{}", host.log());
}
