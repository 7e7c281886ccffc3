//! A PgBouncer of a test's own, on loopback.

use std::path::Path;

use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::harness::{Postgres, create_server_directory, find_free_port, repository, run, until};

pub struct PgBouncer {
    pub url: String,
    _process: Child,
    _directory: TempDir,
}

impl PgBouncer {
    /// `settings` are further lines of its `[pgbouncer]` section.
    pub async fn start(database: &Postgres, settings: &str) -> Self {
        let script = repository().join("scripts/find-pgbouncer");
        let program = run(&mut Command::new(script)).await.ok().stdout;
        let program = Path::new(program.trim());
        let ((directory, user), port) = (create_server_directory(), find_free_port());
        let config = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user=skillhost\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n{settings}\n",
            database.port
        );
        std::fs::write(directory.path().join("pgbouncer.ini"), config).unwrap();

        let mut command = Command::new(program);
        // Where an unpacked copy has its libraries.
        let libraries = format!("../lib/{}-linux-gnu", std::env::consts::ARCH);
        command
            .args(["--quiet", "pgbouncer.ini"])
            .current_dir(directory.path())
            .env(
                "LD_LIBRARY_PATH",
                program.with_file_name("").join(libraries),
            )
            .kill_on_drop(true);
        if let Some(user) = user {
            command.uid(user).gid(user);
        }
        let mut process = command.spawn().unwrap();
        until("PgBouncer listens", async || {
            assert_eq!(process.try_wait().unwrap(), None, "PgBouncer exited");
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        })
        .await;
        Self {
            url: format!("postgres://skillhost@127.0.0.1:{port}/postgres"),
            _process: process,
            _directory: directory,
        }
    }
}
