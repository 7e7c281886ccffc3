//! Runs the binary.

use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use tokio::process::Command;

/// The binary, cut off from the developer's own settings and data. An absolute path in
/// `SKILLHOST_BIN` selects another build.
pub fn skillhost(directory: &Path) -> Command {
    let program = std::env::var("SKILLHOST_BIN");
    isolated(
        program
            .as_deref()
            .unwrap_or(env!("CARGO_BIN_EXE_skillhost")),
        directory,
    )
}

/// The same, for a program that runs the binary.
pub fn isolated(program: &str, directory: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("SKILLHOST_") || name.starts_with("RUST_"))
    {
        command.env_remove(name);
    }
    command
        .current_dir(directory)
        .env("SKILLHOST_DATA_DIR", directory.join("data"))
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub async fn run(command: &mut Command) -> Ran {
    let output = command.output().await.unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran {
        code: output.status.code(),
        stdout,
        stderr,
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// The standard output of a command that succeeded.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).unwrap()
    }

    /// Asserts that it failed, and said why.
    #[track_caller]
    pub fn failed(self, saying: &str) -> Self {
        assert!(
            self.code.is_some_and(|code| code != 0) && self.stderr.contains(saying),
            "{self:#?}"
        );
        self
    }
}
