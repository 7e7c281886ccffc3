"""Measures this build beside another skillhost binary, to find a regression."""

from dataclasses import replace
from pathlib import Path

from harness import skillhost, wasmtime
from harness.compare import compare
from harness.plan import Plan
from harness.report import Table


def compare_with_baseline(
    plan: Plan, baseline: Path, skill: str, payload: object, expected_result: object
) -> Table:
    """Calls `skill` with `payload` on this build and on the binary at `baseline`."""
    with (
        skillhost.serve(plan) as host,
        skillhost.serve(replace(plan, skillhost=baseline)) as baseline_host,
    ):
        for each in (host, baseline_host):
            each.register(skill, **wasmtime.SAME_LIMITS)
        other = replace(baseline_host.contender(skill, payload), name="baseline")
        return compare(plan, [host.contender(skill, payload), other], expected_result)
