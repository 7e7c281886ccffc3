//! Other people's clients, which `scripts/test` installs for `tests/clients`.

use std::process::Stdio;

use tokio::process::Command;

use super::repository;

/// A program by its path in the repository, to run in `tests/clients`.
fn client(program: &str) -> Command {
    let program = repository().join(program);
    assert!(
        program.exists(),
        "{program:?} is missing: scripts/test installs it"
    );
    let mut command = Command::new(program);
    command
        .current_dir(repository().join("tests/clients"))
        .env("NO_PROXY", "*")
        .env("no_proxy", "*")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    command
}

pub fn node_client() -> Command {
    client("tests/clients/node_modules/node/bin/node")
}

pub fn python_client() -> Command {
    client("target/venv/bin/python")
}
