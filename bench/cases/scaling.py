"""Ten times the payload, skills, agents and stored tasks, each on a new host."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from statistics import median
from typing import NamedTuple

from cases import fleet, many, payload, proxy
from cases.durable import publisher
from cases.invoke import ORDER, QUOTE, SKILL
from harness import nginx, skillhost, usage
from harness.plan import Plan, wrong_answer
from harness.report import Table, progress
from harness.request import send_all
from harness.skillhost import Skillhost

CALLS = 5
NOTE = (
    f"Payload: {CALLS} calls, one at a time. Skills, already compiled, and agents: each is "
    "registered and called once, and each agent sends a heartbeat. Tasks: each is stored and run, "
    "and then read back. A Python program sends the requests, so CPU time is the sharper figure. "
    "Growth is peak memory less that of the host before the work."
)


@dataclass(frozen=True)
class Job:
    """`run` is timed, and returns outcomes that must each hold `result`."""

    run: Callable[[], list[bytes]]
    result: object


class Cost(NamedTuple):
    ms: float
    cpu_ms: float
    peak_mb: float
    growth_mb: float


def run(plan: Plan) -> Table:
    rows = []
    with nginx.serve(proxy.AGENT) as upstream:
        loads: dict[str, tuple[Callable[[Skillhost, int], Job], int]] = {
            "Bytes of one string": (partial(_payload, cache(payload.string)), 800 * payload.KB),
            "Bytes of small objects": (partial(_payload, cache(payload.objects)), 800 * payload.KB),
            "Skills": (_skills, many.SKILLS // 10),
            "Agents": (partial(_agents, upstream), 1000),
            "Stored tasks": (_tasks, 1000),
        }
        for name, (prepare, size) in loads.items():
            progress(name)
            rounds = [
                [_cost(plan, prepare, n) for n in (size, size * 10)] for _ in range(plan.rounds)
            ]
            small, large = ([*map(median, zip(*costs))] for costs in zip(*rounds))
            cells = [f"{a:,.0f} to {b:,.0f}: {b / a:.1f}×" for a, b in zip(small, large)]
            rows.append([f"{name}, {size:,} to {size * 10:,}", *cells])
    header = ["Load", "Time (ms)", "Host's CPU time (ms)", "Peak memory (MB)", "Growth (MB)"]
    return Table(header, rows, NOTE)


def _cost(plan: Plan, prepare: Callable[[Skillhost, int], Job], size: int) -> Cost:
    with skillhost.serve(plan) as host:
        job = prepare(host, size)
        idle_mb, cpu, start = usage.peak_mb(host.pid), usage.cpu_seconds(host.pid), time.monotonic()
        outcomes = job.run()
        seconds, cpu = time.monotonic() - start, usage.cpu_seconds(host.pid) - cpu
        peak_mb = usage.peak_mb(host.pid)
    for outcome in map(json.loads, outcomes):
        if outcome.get("result") != job.result:
            raise wrong_answer("skillhost", outcome, job.result)
    return Cost(seconds * 1000, cpu * 1000, peak_mb, peak_mb - idle_mb)


def _payload(make: Callable[[int], payload.Batch], host: Skillhost, size: int) -> Job:
    host.register(payload.SKILL)
    batch = make(size)
    request = host.invocation(payload.SKILL, batch.payload)
    return Job(lambda: send_all([request] * CALLS, at_once=1), batch.result)


def _skills(host: Skillhost, count: int) -> Job:
    def work() -> list[bytes]:
        host.command("sync", str(folder))
        return send_all([host.invocation(name, ORDER) for name in names])

    folder, names = many.write(host, count)
    return Job(work, QUOTE)


def _agents(upstream: str, host: Skillhost, count: int) -> Job:
    def work() -> list[bytes]:
        send_all(fleet.register(host, upstream, count))
        return send_all([host.invocation(proxy.TASK_TYPE, ORDER)] * count)

    return Job(work, QUOTE)


def _tasks(host: Skillhost, count: int) -> Job:
    def work() -> list[bytes]:
        stored = send_all([publisher("skillhost", host, SKILL, ORDER).request] * count)
        return send_all([host.get(f"tasks/{json.loads(task)['task_id']}") for task in stored])

    host.register(SKILL)
    return Job(work, QUOTE)
