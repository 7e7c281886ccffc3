"""Loads a server with wrk."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from harness import build
from harness.plan import BenchError
from harness.request import Request

CONNECTIONS = 32
SCRIPT = Path(__file__).with_suffix(".lua")


@dataclass(frozen=True)
class Sample:
    calls_per_second: float
    p99_ms: float
    mean_ms: float


def flags(connections: int | str) -> list[str]:
    return ["-t1", f"-c{connections}", "--latency", "--timeout=10s"]


def measure(
    request: Request, seconds: int, connections: int = CONNECTIONS, bodies: Sequence[str] = ()
) -> Sample:
    """Raises if any call failed, since errors are often faster than answers.

    `bodies` are sent in turn, in place of the request's own.
    """
    command = [
        str(build.program("wrk")),
        *flags(connections),
        f"-d{seconds}s",
        f"-s{SCRIPT}",
        request.url,
    ]
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write("\n".join(bodies or [request.body]).encode())
        script_arguments = [request.method, file.name, *chain(*request.headers.items())]
        output = subprocess.check_output([*command, "--", *script_arguments], text=True)
    totals = json.loads(output.splitlines()[-1])
    if totals["bad_statuses"] or totals["socket_errors"] or not totals["calls"]:
        raise BenchError(f"calls to {request.url} failed under load:\n{output}")
    rate = totals["calls"] / totals["duration_us"] * 1e6
    return Sample(rate, totals["p99_us"] / 1e3, totals["mean_us"] / 1e3)
