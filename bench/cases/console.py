"""Direct calls with and without the requests that open consoles make."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from cases import invoke
from harness import skillhost, wasmtime
from harness.compare import compare
from harness.plan import Plan
from harness.report import Table
from harness.request import Request

# What the two pages that read the calls' own buffers ask for, and the seconds between requests.
POLLS = [
    ("overview", 2),
    ("tasks?status=escalated&limit=5", 2),
    ("calls?limit=50", 3),
    ("overview", 10),
    ("overview", 10),
]


def run(plan: Plan) -> Table:
    with skillhost.serve(plan) as host:
        host.register(invoke.SKILL, **wasmtime.SAME_LIMITS)
        alone = host.contender(invoke.SKILL, invoke.ORDER)
        contenders = [
            replace(alone, name="Overview and Direct calls open", during=partial(_open, host)),
            replace(alone, name="No console"),
        ]
        return compare(plan, contenders, invoke.QUOTE, one_peer=True)


@contextmanager
def _open(host: skillhost.Skillhost) -> Iterator[None]:
    closed = threading.Event()

    def poll(request: Request, seconds: int) -> None:
        request.send()
        while not closed.wait(seconds):
            request.send()

    with ThreadPoolExecutor(len(POLLS)) as pool:
        polls = [pool.submit(poll, host.get(path), seconds) for path, seconds in POLLS]
        try:
            yield
        finally:
            closed.set()
    for finished in polls:
        finished.result()
