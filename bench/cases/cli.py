"""`skillhost run` beside `wasmtime run --invoke`, with both caches warm."""

import json
import time
from functools import partial
from pathlib import Path
from statistics import median

from cases import payload
from harness import build, command, process, scripts, skillhost, wasmtime
from harness.plan import Plan
from harness.report import Table

NOTE = (
    "The two take turns. Both have the same limits, and skillhost also checks both schemas and "
    "the checksum of its cached code. In Python and JavaScript, wasmtime runs the logic without the "
    "SDK, whose imports it lacks."
)


def run(plan: Plan) -> Table:
    pairs = {"Rust": (payload.SKILL, plan.component(payload.SKILL))}
    for language in scripts.LANGUAGES:
        pairs[language] = scripts.skill(plan, language), scripts.peer(plan, language)
    rows = []
    with process.scratch_directory() as folder:
        for language, (skill, peer) in pairs.items():
            ours, theirs = _milliseconds(plan, folder, skill, peer)
            rows.append([language, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}"])
    header = [
        "Skill",
        "`skillhost run` (ms)",
        "`wasmtime run` (ms)",
        "Ratio (wasmtime / skillhost)",
    ]
    return Table(header, rows, NOTE)


def _milliseconds(plan: Plan, folder: Path, skill: str, peer: Path) -> list[float]:
    text = json.dumps(payload.SMALL.payload)
    manifest = skillhost.write_manifest(plan, folder, skill, wasmtime.SAME_LIMITS)
    ours = [plan.skillhost, "run", manifest, "--input", text]
    call = f"--invoke=invoke({json.dumps(text)})"
    theirs = [build.wasmtime(), "run", *wasmtime.LIMITS, "-Shttp", call, peer]
    timed = partial(
        command.seconds, expected=payload.SMALL.result, environment=scripts.environment()
    )
    contenders = [partial(timed, ours), partial(timed, theirs, parse=_within_ok)]
    for compile_once in contenders:
        compile_once()
    turns, end = [], time.monotonic() + plan.seconds * plan.rounds
    while time.monotonic() < end:
        turns.append([contender() for contender in contenders])
    return [median(times) * 1000 for times in zip(*turns, strict=True)]


def _within_ok(output: bytes) -> object:
    """wasmtime prints `ok("JSON")`."""
    return json.loads(json.loads(output.strip().removeprefix(b"ok(").removesuffix(b")")))
