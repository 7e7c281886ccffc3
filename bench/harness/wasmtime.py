"""`wasmtime serve`, as it comes and tuned by hand."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import build, process
from harness.compare import Contender
from harness.request import HOST, Request

FUEL = 1_000_000_000
MEMORY_MB = 64
SECONDS = 5

SAME_LIMITS = {
    "max_fuel": FUEL,
    "max_memory_mb": MEMORY_MB,
    "max_execution_time_ms": SECONDS * 1000,
}
"""The peer's limits, as a manifest states them."""

LIMITS = [f"-Wfuel={FUEL}", f"-Wmax-memory-size={MEMORY_MB << 20}", f"-Wtimeout={SECONDS}s"]
FLAGS = [
    *LIMITS,
    # Rust's standard library imports wasi:cli.
    "-Scli",
    # A fresh instance for each request. This is the default for WASI 0.2, but not for 0.3.
    "--max-instance-reuse-count=1",
]
TUNING = [
    "-Opooling-memory-keep-resident=2097152",
    "-Opooling-table-keep-resident=1048576",
    "-Opooling-pagemap-scan=auto",
]


@contextmanager
def serve(component: Path, payload: object) -> Iterator[list[Contender]]:
    binary = str(build.wasmtime())
    version = subprocess.check_output([binary, "--version"], text=True).split()[1]
    contenders = []
    with ExitStack() as servers:
        for label, tuning in [("", []), (", tuned", TUNING)]:
            request = Request.post(process.free_port(), "/", payload)
            address = f"--addr={HOST}:{request.port}"
            command = [binary, "serve", address, *FLAGS, *tuning, str(component)]
            servers.enter_context(process.server(command, request))
            contenders.append(Contender(f"`wasmtime serve` {version}{label}", request))
        yield contenders
