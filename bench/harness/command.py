"""Times a command that prints a result."""

import json
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness.plan import BenchError, wrong_answer


def seconds(
    command: Sequence[str | Path],
    expected: object,
    environment: Mapping[str, str] | None = None,
    parse: Callable[[bytes], object] = json.loads,
) -> float:
    name, start = Path(command[0]).name, time.perf_counter()
    outcome = subprocess.run(command, env=environment, capture_output=True, check=False)
    taken = time.perf_counter() - start
    if outcome.returncode != 0:
        raise BenchError(f"{name} failed: {outcome.stderr.decode(errors='replace')}")
    if (result := parse(outcome.stdout)) != expected:
        raise wrong_answer(name, result, expected)
    return taken
