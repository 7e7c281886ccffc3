"""A survey of every way in, over sizes, languages, numbers of callers and stored tasks."""

import json
import subprocess
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cases import durable, mcp, payload
from cases.payload import KB, MB
from harness import build, callers, command, process, scripts, skillhost, wrk
from harness.compare import Contender, check
from harness.plan import Plan
from harness.report import Table, progress
from harness.request import HOST

MOST_PROCESSES = 32
HEADER = ["Work", "HTTP", "MCP", "Python", "Python, async", "CLI"]
NOTE = (
    "Calls/s in one short round, and in brackets how many times slower than HTTP. wrk sends HTTP "
    "and MCP and reads no JSON; the Python client is one process, and builds every value; the CLI "
    "is a process for each call. A stored task is published and waited for."
)


@dataclass(frozen=True)
class Work:
    size: int = 100
    shape: str = "Small objects"
    language: str = "Rust"
    callers: int = 1
    stored: bool = False

    def __str__(self) -> str:
        unit, name = next(u for u in [(MB, "MB"), (KB, "KB"), (1, "B")] if self.size >= u[0])
        parts = [self.language, f"{self.size // unit} {name}"]
        parts += [self.shape.lower()] * (self.size >= MB)
        parts += [f"{self.callers:,} callers"] * (self.callers > 1) + ["stored"] * self.stored
        return ", ".join(parts)


SURVEY = [
    Work(),
    Work(callers=32),
    Work(callers=1000),
    Work(10 * KB),
    *(Work(size, shape) for size in (MB, 8 * MB) for shape in payload.SHAPES),
    *(Work(stored=True, callers=count) for count in (1, 32, 1000)),
    Work(MB, stored=True),
    *(Work(size, language=name) for name in scripts.LANGUAGES for size in (100, MB)),
]


def run(plan: Plan) -> Table:
    process.allow_many_connections()
    python = build.python_client()
    skills = {language: scripts.skill(plan, language) for language in scripts.LANGUAGES}
    with skillhost.serve(plan) as host:
        host.register(payload.SKILL)
        for skill in skills.values():
            host.register(skill)
        rows = [_row(host, python, skills.get(w.language, payload.SKILL), w) for w in SURVEY]
        host.require_no_failure()
    return Table(HEADER, rows, NOTE)


def _row(host: skillhost.Skillhost, python: Path, skill: str, work: Work) -> list[str]:
    batch = payload.SHAPES[work.shape](work.size)
    by_wrk = partial(_by_wrk, batch=batch, work=work, seconds=host.plan.seconds // 2)
    door = durable.publisher("HTTP", host, skill, batch.payload)
    http = by_wrk(door if work.stored else host.contender(skill, batch.payload))
    others = [
        None if work.stored else by_wrk(mcp.tool_call(host, skill, batch.payload)),
        *_by_python(host, python, skill, batch, work),
        _by_cli(host, skill, batch, work) if work.callers <= MOST_PROCESSES else None,
    ]
    cells = [f"{_figure(rate)} ({_figure(http / rate)})" if rate else "" for rate in others]
    row = [str(work), _figure(http), *cells]
    progress(" | ".join(row))
    return row


def _by_wrk(door: Contender, batch: payload.Batch, work: Work, seconds: int) -> float:
    check(door, batch.result)
    # Opening a thousand connections would be much of one second.
    sample = wrk.measure(door.request, max(2 if work.callers >= 1000 else 1, seconds), work.callers)
    # A count of a few calls would be too coarse.
    return 1000 / sample.mean_ms if work.size >= MB else sample.calls_per_second


def _by_python(
    host: skillhost.Skillhost, python: Path, skill: str, batch: payload.Batch, work: Work
) -> list[float]:
    where = {"url": f"http://{HOST}:{host.port}", "token": host.token, "skill": skill}
    job = {**where, **vars(batch), **vars(work), "seconds": host.plan.seconds / 4}
    rates: list[float] = json.loads(
        subprocess.check_output(
            [python, "-m", "cases.interfaces_client"],
            cwd=build.ROOT / "bench",
            input=json.dumps(job).encode(),
        )
    )
    return rates


def _by_cli(host: skillhost.Skillhost, skill: str, batch: payload.Batch, work: Work) -> float:
    file = host.directory / "payload.json"
    file.write_text(json.dumps(batch.payload, ensure_ascii=False, separators=(",", ":")), "utf-8")
    verb = ["tasks", "publish", "--wait"] if work.stored else ["invoke"]
    call = partial(
        command.seconds, host.command_line(*verb, skill, f"--input=@{file}"), batch.result
    )
    return callers.in_threads(call, work.callers, host.plan.seconds / 4)


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{number:.1f}"
