"""Calls a function in a network namespace that has only loopback. It needs no root."""

import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from harness import build
from harness.plan import BenchError
from harness.report import Table


def call(function: Callable[..., Table], *arguments: object) -> Table:
    unshare = [str(build.program("unshare")), "--map-root-user", "--net"]
    with subprocess.Popen(
        [*unshare, sys.executable, "-m", __name__],
        cwd=Path(__file__).resolve().parents[1],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as child:
        try:
            output, _ = child.communicate(pickle.dumps((function, arguments)))
        except KeyboardInterrupt:
            child.terminate()
            child.wait()
            raise
    if child.returncode != 0:
        raise BenchError("the case failed in its network namespace: see above")
    table: Table = pickle.loads(output)
    return table


def _inside() -> None:
    # Unwinds as Ctrl-C does, so that the servers are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        subprocess.run([build.program("ip"), "link", "set", "lo", "up"], check=True)
        pickle.dump(function(*arguments), sys.stdout.buffer)
    except BenchError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    _inside()
