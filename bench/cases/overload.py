"""Five times the load that the host can serve, as direct calls and as stored tasks. No peer."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from statistics import median, quantiles

from harness import skillhost, wrk
from harness.offer import CONNECTIONS, offer
from harness.plan import BenchError, Plan
from harness.report import Table, progress

SKILL = "overload_skill"
TIMES = 5
SETTLING_SECONDS = 5
"""The host learns of an overload when a wait runs out, and those waiting by then take as long."""
SHORT_QUEUE = "queue.max_tasks = 2000"
"""The default queue takes all that a round offers, so it would refuse nothing."""


@dataclass(frozen=True)
class Load:
    name: str
    milliseconds: int
    stored: bool = False
    config: str = ""


LOADS = [
    Load("Direct calls", 1),
    Load("Direct calls", 4),
    Load("Direct calls", 20),
    Load("Stored tasks", 4, stored=True),
    Load("Stored tasks, short queue", 4, stored=True, config=SHORT_QUEUE),
]


def run(plan: Plan) -> Table:
    terms_per_ms = _terms_per_ms(plan)
    rows = []
    for load in LOADS:
        progress(f"{load.name} of {load.milliseconds} ms")
        payload = {"terms": terms_per_ms * load.milliseconds}
        rounds = [_round(plan, load, payload) for _ in range(plan.rounds)]
        peak, offered, useful, refused, p50, p99 = map(median, zip(*rounds, strict=True))
        rates = [f"{rate:,.0f}" for rate in (peak, offered, useful)]
        refusals = [f"{refused:,.0f}", *(f"{ms:,.0f}" if refused else "" for ms in (p50, p99))]
        rows.append([load.name, str(load.milliseconds), *rates, f"{useful / peak:.0%}", *refusals])
    header = ["Load", "Work (ms)", "Peak/s", "Offered/s", "Done/s", "Of peak", "Refused/s"]
    note = (
        f"The peak is under `wrk {' '.join(wrk.flags(wrk.CONNECTIONS))}`. {TIMES} times as much is "
        f"then offered on a timetable, over up to {CONNECTIONS:,} connections, by a program that "
        f"shares the cores. Its first {SETTLING_SECONDS} s are not counted. "
        f"The short queue has `{SHORT_QUEUE}`."
    )
    return Table([*header, "Refusal p50 (ms)", "p99 (ms)"], rows, note)


def _terms_per_ms(plan: Plan) -> int:
    terms = 10_000_000
    with skillhost.serve(plan) as host:
        host.register(SKILL)
        outcomes = [host.invocation(SKILL, {"terms": terms}).json() for _ in range(10)]
    if outcomes[0]["result"] != {"sum": terms * (terms - 1) // 2}:
        raise BenchError(f"the skill answered {outcomes[0]}")
    return terms * 1000 // min(int(outcome["usage"]["duration_us"]) for outcome in outcomes)


def _round(plan: Plan, load: Load, payload: object) -> list[float]:
    """On a host of its own, so that no round inherits a queue."""
    with skillhost.serve(plan, load.config) as host, ThreadPoolExecutor(1) as pool:
        host.register(SKILL)
        task = {"task_type": SKILL, "payload": payload}
        path = "tasks" if load.stored else "invoke"
        awaited = host.post(f"{path}?wait_ms=60000" if load.stored else path, task)
        peak = wrk.measure(awaited, plan.seconds).calls_per_second
        ended = pool.submit(_tasks_done_per_second, host) if load.stored else None
        offered = offer(host.post(path, task), TIMES * peak, plan.seconds, SETTLING_SECONDS)
        answers = offered.seconds_by_status
        useful = ended.result() if ended else len(answers[200]) / plan.seconds
    if others := answers.keys() - {200, 202, 503}:
        raise BenchError(f"the host answered {others} under load")
    refusals = answers[503]
    cuts = quantiles(refusals, n=100) if len(refusals) > 1 else [0.0] * 99
    refused = len(refusals) / plan.seconds
    return [peak, offered.per_second, useful, refused, cuts[49] * 1000, cuts[98] * 1000]


def _tasks_done_per_second(host: skillhost.Skillhost) -> float:
    """By the host's own count, as whoever publishes a task does not wait for it."""

    def done_after(seconds: float) -> tuple[int, float]:
        time.sleep(seconds)
        page = replace(host.get(""), path="/metrics").send().decode()
        counts = re.findall(r'_seconds_count\{.*outcome="succeeded"\} (\d+)', page)
        return sum(map(int, counts)), time.monotonic()

    # Both readings fall within the load, whose connections take a moment to open.
    first, start = done_after(SETTLING_SECONDS)
    last, end = done_after(host.plan.seconds)
    return (last - first) / (end - start)
