//! A PostgreSQL server of a test's own, on loopback. The store's tests use this file too.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/find-postgres");
    let output = Command::new(script).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().into()
});

/// Returns a directory for a server, and the user to run it as if that is not the current one.
pub fn create_server_directory() -> (TempDir, Option<u32>) {
    let directory = TempDir::new().unwrap();
    let user = (directory.path().metadata().unwrap().uid() == 0).then_some(NOBODY);
    chown(directory.path(), user, user).unwrap();
    (directory, user)
}

/// Outside the range that the kernel hands out, so that nothing takes it during a restart.
pub fn find_free_port() -> u16 {
    let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    std::iter::repeat_with(|| fastrand::u16(20_000..32_000))
        .find(is_free)
        .unwrap()
}

pub struct Postgres {
    pub url: String,
    pub port: u16,
    folder: TempDir,
    user: Option<u32>,
}

impl Postgres {
    pub fn start() -> Self {
        Self::with_files(&[])
    }

    fn allocate() -> Self {
        let ((folder, user), port) = (create_server_directory(), find_free_port());
        Self {
            url: format!("postgres://skillhost@127.0.0.1:{port}/postgres"),
            port,
            folder,
            user,
        }
    }

    /// `files` are put in its data folder first; `postgresql.auto.conf` holds further settings.
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let server = Self::allocate();
        server.run(
            "initdb",
            &[
                "--username=skillhost",
                "--auth=trust",
                "--encoding=UTF8",
                "--no-locale",
                "--no-sync",
            ],
        );
        server.configure_and_start(files);
        server
    }

    /// Starts an asynchronous streaming replica of this server.
    pub fn start_standby(&self) -> Self {
        let standby = Self::allocate();
        let options = [
            "--pgdata=data",
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
        ];
        standby.run(
            "pg_basebackup",
            &[&options[..], &["--dbname", &self.url]].concat(),
        );
        standby.configure_and_start(&[]);
        standby
    }

    /// Disconnects a standby from its primary, so that it lacks every later transaction.
    pub fn stop_replication(&self) {
        self.run_sql("ALTER SYSTEM SET primary_conninfo = ''");
        self.run("pg_ctl", &["restart", "--log=log", "--timeout=120"]);
    }

    pub fn promote(&self) {
        self.run("pg_ctl", &["promote", "--timeout=120"]);
    }

    /// Returns the SQL script that `pg_dump` writes.
    pub fn dump(&self) -> String {
        self.run("pg_dump", &[&self.url])
    }

    fn configure_and_start(&self, files: &[(&str, &str)]) {
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = ''\n",
            self.port
        );
        for (name, text) in files
            .iter()
            .chain([&("postgresql.conf", settings.as_str())])
        {
            let path = self.folder.path().join("data").join(name);
            std::fs::write(&path, text).unwrap();
            std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600))
                .unwrap();
            chown(&path, self.user, self.user).unwrap();
        }
        self.resume();
    }

    /// Stops it as a crash would.
    pub fn crash(&self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }

    pub fn resume(&self) {
        self.run("pg_ctl", &["start", "--log=log", "--timeout=120"]);
    }

    /// Runs `script` with psql, and returns the rows that it prints.
    pub fn run_sql(&self, script: &str) -> String {
        std::fs::write(self.folder.path().join("script.sql"), script).unwrap();
        let options = ["-qtAX", "--set=ON_ERROR_STOP=1", "--file=script.sql"];
        self.run("psql", &[&options[..], &[&self.url]].concat())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(PROGRAMS.join(program));
        command
            .current_dir(self.folder.path())
            .env("PGDATA", self.folder.path().join("data"));
        // Where an unpacked copy has its libraries.
        command.env(
            "LD_LIBRARY_PATH",
            PROGRAMS.join(format!("../../../{}-linux-gnu", std::env::consts::ARCH)),
        );
        self.user.inspect(|user| _ = command.uid(*user).gid(*user));
        command
    }

    fn run(&self, program: &str, args: &[&str]) -> String {
        let output = self.command(program).args(args).output().unwrap();
        let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        assert!(
            output.status.success(),
            "{program}: {}\n{log}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim().into()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.command("pg_ctl")
            .args(["stop", "--mode=immediate"])
            .output()
            .ok();
    }
}
