//! A running `skillhost serve`, with a folder of its own.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Child;

use super::{Api, Ran, eventually, isolated, run, skillhost, until};

const ADMIN_TOKEN: &str = "the-admin-token-of-this-test";

#[derive(Default, Clone)]
pub struct Setup {
    /// The text of `skillhost.toml`.
    pub config: String,
    pub env: Vec<(String, String)>,
    pub args: Vec<String>,
    /// A program and its arguments, which executes the binary in its own process.
    pub wrapper: Vec<String>,
    /// Files to write first, by their path in the host's folder.
    pub files: Vec<(String, String)>,
    /// Hosts share one compile cache, unless a test is about compiling.
    pub own_cache: bool,
}

/// Dereferences to a client with the admin's token.
pub struct Host {
    api: Api,
    child: Child,
    setup: Setup,
    folder: TempDir,
}

impl Deref for Host {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Host {
    pub async fn start() -> Self {
        Self::with_config("").await
    }

    pub async fn with_config(config: impl Into<String>) -> Self {
        Self::with(Setup {
            config: config.into(),
            ..Setup::default()
        })
        .await
    }

    pub async fn with(setup: Setup) -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("data")).unwrap();
        for (path, text) in setup
            .files
            .iter()
            .chain([&("skillhost.toml".into(), setup.config.clone())])
        {
            let path = folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        if !setup.own_cache {
            let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("skillhost");
            fs::create_dir_all(&cache).unwrap();
            std::os::unix::fs::symlink(cache, folder.path().join("data/cache")).unwrap();
        }
        let (child, api) = launch(folder.path(), &setup).await;
        Self {
            api,
            child,
            setup,
            folder,
        }
    }

    /// A path in the host's folder, which holds `skillhost.toml`, `log` and `data/`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What it has logged since it last started.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    /// For a host with its own cache.
    pub fn cached_components(&self) -> usize {
        let files = fs::read_dir(self.path("data/cache")).unwrap();
        files
            .filter(|file| file.as_ref().unwrap().path().extension() == Some("native".as_ref()))
            .count()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap().try_into().unwrap()).unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub async fn exit(&mut self) -> ExitStatus {
        tokio::time::timeout(super::PATIENCE, self.child.wait())
            .await
            .unwrap()
            .unwrap()
    }

    /// `kill -9`, if it still runs, and a start on the same folder and another port.
    pub async fn restart(&mut self) {
        self.child.kill().await.ok();
        (self.child, self.api) = launch(self.folder.path(), &self.setup).await;
    }

    /// Rewrites the configuration, sends SIGHUP, and waits until the host has taken or refused it.
    pub async fn reconfigure(&self, config: &str) {
        let verdicts = || {
            self.log().matches("configuration was reloaded").count()
                + self.log().matches("configuration stays").count()
        };
        let before = verdicts();
        fs::write(self.path("skillhost.toml"), config).unwrap();
        self.signal(Signal::HUP);
        until("the configuration is read again", async || {
            verdicts() > before
        })
        .await;
    }

    /// Runs a client command as the admin, in the host's folder.
    pub async fn cli(&self, args: &[&str]) -> Ran {
        run(skillhost(self.folder.path())
            .args(args)
            .env("SKILLHOST_URL", &self.url)
            .env("SKILLHOST_TOKEN", &self.token))
        .await
    }
}

async fn launch(folder: &Path, setup: &Setup) -> (Child, Api) {
    let log = folder.join("log");
    let mut command = skillhost(folder);
    if let [program, args @ ..] = &setup.wrapper[..] {
        let binary = command.as_std().get_program().to_owned();
        command = isolated(program, folder);
        command.args(args).arg(binary);
    }
    let mut child = command
        .args([
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--config",
            "skillhost.toml",
            "--log-format",
            "json",
        ])
        .args(&setup.args)
        .env("SKILLHOST_ADMIN_TOKEN", ADMIN_TOKEN)
        .envs(setup.env.clone())
        .stderr(fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    let url = eventually("the host listens", async || {
        let text = fs::read_to_string(&log).unwrap();
        assert!(
            child.try_wait().unwrap().is_none(),
            "the host stopped: {text}"
        );
        text.lines().find_map(|line| {
            Some(
                serde_json::from_str::<Value>(line).ok()?["url"]
                    .as_str()?
                    .to_owned(),
            )
        })
    });
    let api = Api::new(&url.await, ADMIN_TOKEN);
    (child, api)
}
