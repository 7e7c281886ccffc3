"""How quickly the host answers while guests hog every core. There is no peer."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from cases import invoke
from harness import probe, skillhost
from harness.plan import BenchError, Plan
from harness.report import Table, progress
from harness.request import Request

SKILL = "noisy_skill"
GUESTS = 8
TARGET_MS = 50
NOISES = {
    "arithmetic": "Arithmetic",
    "cache_misses": "Cache misses over 32 MiB",
    "host_calls": "Host calls: 64 KiB of wasi:random",
}


def run(plan: Plan) -> Table:
    # High enough that no limit ends a guest before its round does.
    limits = {
        "max_memory_mb": 40,
        "max_fuel": 10**13,
        "max_execution_time_ms": _timeout_ms(plan),
    }
    ceiling = "[limits.ceiling]\n" + "".join(
        f"{key} = {limits[key]}\n" for key in ("max_fuel", "max_execution_time_ms")
    )
    with skillhost.serve(plan, ceiling) as host:
        host.register(SKILL, **limits)
        host.register(invoke.SKILL)
        quick = host.invocation(invoke.SKILL, invoke.ORDER)
        if (answer := quick.json()).get("result") != invoke.QUOTE:
            raise BenchError(f"the quick skill answered {answer}")
        probes = [Request(host.port, "/health"), quick]
        rows = [_row("None", [probe.p99_ms(probes, plan.seconds) for _ in range(plan.rounds)])]
        for noise, label in NOISES.items():
            progress(f"{GUESTS} guests: {label}")
            rows.append(_row(label, [_round(host, noise, probes) for _ in range(plan.rounds)]))
    header = [
        f"{GUESTS} looping guests",
        "`/health` p99 (ms)",
        "Quick skill p99 (ms)",
        f"Under {TARGET_MS} ms",
    ]
    return Table(header, rows, f"Load: {probe.PER_SECOND} calls/s to each, on new connections.")


def _round(host: skillhost.Skillhost, noise: str, probes: list[Request]) -> list[float]:
    plan = host.plan
    # The guests outlast the probes, so that no probe meets a quiet host.
    seconds = plan.seconds + 1
    payload = {"noise": noise, "duration_ms": seconds * 1000}
    request = host.invocation(SKILL, payload, timeout_ms=_timeout_ms(plan))
    start = time.monotonic()
    with ThreadPoolExecutor(GUESTS) as pool:
        guests = [pool.submit(request.send, _timeout_ms(plan) / 1000) for _ in range(GUESTS)]
        latencies = probe.p99_ms(probes, plan.seconds)
    for guest in guests:
        guest.result()
    if time.monotonic() - start >= 2 * seconds:
        raise BenchError(f"the {GUESTS} guests took turns, so the round was quieter than it claims")
    return latencies


def _timeout_ms(plan: Plan) -> int:
    return (plan.seconds + 60) * 1000


def _row(label: str, rounds: list[list[float]]) -> list[str]:
    medians = [median(p99s) for p99s in zip(*rounds, strict=True)]
    return [
        label,
        *(f"{p99:.1f}" for p99 in medians),
        "yes" if max(medians) < TARGET_MS else "no",
    ]
