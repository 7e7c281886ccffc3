"""Runs a server for the length of a `with` block."""

import os
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.plan import BenchError
from harness.request import HOST, Request

START_SECONDS = 60
STOP_SECONDS = 10
LOG_TAIL_BYTES = 2000


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def scratch_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="skillhost-bench-") as directory:
        yield Path(directory)


@contextmanager
def server(
    command: Sequence[str | Path],
    ready: Request,
    environment: Mapping[str, str] | None = None,
) -> Iterator[int]:
    """Gives its pid once `ready` is answered. A `BenchError` leaves with the end of its log."""
    # Logging or tuning that was left in the shell must not change either side.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SKILLHOST_", "WASMTIME_", "RESTATE_", "RUST_LOG"))
    }
    with tempfile.TemporaryFile("a+b") as log:
        process = subprocess.Popen(
            command,
            env={**inherited, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            _wait_until_ready(process, ready)
            yield process.pid
        except BenchError as error:
            log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
            tail = log.read().decode(errors="replace").strip()
            raise BenchError(f"{error}\n\n{Path(command[0]).name} logged:\n{tail}") from error
        finally:
            _stop(process)


def _wait_until_ready(process: subprocess.Popen[bytes], ready: Request) -> None:
    deadline = time.monotonic() + START_SECONDS
    while (status := process.poll()) is None:
        try:
            ready.send()
        except BenchError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
        else:
            return
    raise BenchError(f"the server exited with status {status} before it was ready")


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def allow_many_connections() -> None:
    """A thousand pass the usual limit on open files. Programs started afterwards inherit this."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
