"""A PostgreSQL server on loopback, with its default durability."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import build, process
from harness.request import HOST

# PostgreSQL refuses to run as root.
NOBODY = 65534
SETTINGS = f"-c listen_addresses={HOST} -c unix_socket_directories= -c max_connections=300"


@contextmanager
def serve(*databases: str) -> Iterator[list[str]]:
    """Gives the URL of each new database."""
    programs = subprocess.check_output([build.ROOT / "scripts" / "find-postgres"], text=True)
    user, port = NOBODY if os.geteuid() == 0 else None, process.free_port()
    with process.scratch_directory() as directory:
        if user:
            os.chown(directory, user, user)

        def call(program: str, *arguments: str, stdin: str = "") -> None:
            subprocess.run(
                [Path(programs.strip()) / program, *arguments],
                input=stdin.encode(),
                stdout=subprocess.DEVNULL,
                env={"PGDATA": str(directory / "data")},
                cwd=directory,
                user=user,
                group=user,
                check=True,
            )

        call("initdb", "--username=bench", "--auth=trust", "--encoding=UTF8", "--no-locale")
        create = "".join(f"CREATE DATABASE {name};\n" for name in databases)
        call("postgres", "--single", "-c", "log_checkpoints=off", "postgres", stdin=create)
        call("pg_ctl", "start", "--log=log", f"--options=-p {port} {SETTINGS}")
        try:
            yield [f"postgresql://bench@{HOST}:{port}/{name}" for name in databases]
        finally:
            call("pg_ctl", "stop", "--mode=immediate")
