"""Routing among 5,000 heartbeating agents, beside routing among 50."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from itertools import count
from threading import Event

from cases.invoke import ORDER, QUOTE
from cases.proxy import AGENT, TASK_TYPE
from harness import nginx, skillhost
from harness.compare import Contender, compare
from harness.plan import Plan
from harness.report import Table, progress
from harness.request import HOST, Request, send_all

SIZES = (5000, 50)
HEARTBEAT_SECONDS = 10
"""A third of the default `ttl`."""
SENDERS = 10


def run(plan: Plan) -> Table:
    with nginx.serve(AGENT) as upstream, ExitStack() as hosts:
        fleets = [_fleet(hosts.enter_context(skillhost.serve(plan)), upstream, n) for n in SIZES]
        table = compare(plan, fleets, QUOTE)
    note = (
        f"In a fleet's own rounds, each agent sends a heartbeat every {HEARTBEAT_SECONDS} s. "
        "One nginx answers for every agent."
    )
    return replace(table, note=f"{table.note} {note}")


def register(host: skillhost.Skillhost, upstream: str, size: int) -> list[Request]:
    """Returns each agent's heartbeat."""
    nodes = [f"node-{number}" for number in range(size)]
    send_all([host.agent(node, f"http://{upstream}/{node}", TASK_TYPE) for node in nodes])
    return [host.post(f"agents/{node}/heartbeat", {"status": "healthy"}) for node in nodes]


def _fleet(host: skillhost.Skillhost, upstream: str, size: int) -> Contender:
    progress(f"registering {size:,} agents")
    beats = register(host, upstream, size)
    return replace(
        host.contender(TASK_TYPE, ORDER),
        name=f"{size:,} agents",
        during=partial(_heartbeats, beats),
    )


@contextmanager
def _heartbeats(beats: list[Request]) -> Iterator[None]:
    stop, start = Event(), time.monotonic()
    with ThreadPoolExecutor(SENDERS) as pool:
        senders = [pool.submit(_send, beats, first, start, stop) for first in range(SENDERS)]
        try:
            yield
        finally:
            stop.set()
    rate = sum(sender.result() for sender in senders) / (time.monotonic() - start)
    progress(f"{rate:,.0f} heartbeats/s, of {len(beats) / HEARTBEAT_SECONDS:,.0f} due")


def _send(beats: list[Request], first: int, start: float, stop: Event) -> int:
    """Sends one sender's share on a timetable, and returns how many it sent."""
    sent = 0
    with closing(HTTPConnection(HOST, beats[0].port, timeout=30)) as connection:
        for nth in count(first, SENDERS):
            if stop.wait(start + nth * HEARTBEAT_SECONDS / len(beats) - time.monotonic()):
                break
            beat = beats[nth % len(beats)]
            beat.write(connection)
            beat.read(connection)
            sent += 1
    return sent
