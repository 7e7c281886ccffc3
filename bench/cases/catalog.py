"""10,000 skill versions: the start, search, and calls beside a host with one version."""

import json
import random
import shutil
import time
from dataclasses import replace
from pathlib import Path

from cases.invoke import ORDER, QUOTE, SKILL
from harness import probe, process, skillhost
from harness.compare import compare
from harness.plan import Plan
from harness.report import Table, progress

SKILLS, VERSIONS = 2500, 4
ENGLISH = ["tax", "invoice", "convert", "summary", "report", "query", "translate"]
WORDS = [*ENGLISH, "税率", "计算", "收入", "发票", "报告"]
SEARCHES = ["q=tax+report", "q=%E8%AE%A1%E7%AE%97%E7%A8%8E%E7%8E%87", "tag=tax&version=%5E1", ""]


def run(plan: Plan) -> Table:
    with process.scratch_directory() as scratch:
        progress(f"registering {SKILLS * VERSIONS:,} versions")
        _write_manifests(scratch / "skills", plan.component(SKILL))
        with skillhost.serve(plan, data=scratch / "data") as filling:
            filling.register(SKILL)
            filling.command("sync", str(scratch / "skills"))
        started = time.monotonic()
        with skillhost.serve(plan, data=scratch / "data", token=filling.token) as many:
            ready = time.monotonic() - started
            searches = [many.get(f"skills?{query}") for query in SEARCHES]
            p99 = max(probe.p99_ms([search], plan.seconds)[0] for search in searches)
            with skillhost.serve(plan) as one:
                one.register(SKILL)
                hosts = {f"{SKILLS * VERSIONS:,} versions": many, "One version": one}
                contenders = [replace(h.contender(SKILL, ORDER), name=n) for n, h in hosts.items()]
                table = compare(plan, contenders, QUOTE)
    note = (
        f"With {SKILLS * VERSIONS:,} versions it was ready {ready:.2f} s after its start, and the "
        f"slowest of {len(SEARCHES)} searches had a p99 of {p99:.1f} ms."
    )
    return replace(table, note=f"{table.note} {note}")


def _write_manifests(folder: Path, component: Path) -> None:
    folder.mkdir()
    shutil.copy(component, folder)
    chance = random.Random(1)
    for number in range(SKILLS):
        fields = {
            "name": f"{chance.choice(ENGLISH)}_{number}",
            "description": " ".join(chance.choices(WORDS, k=20)),
            "tags": chance.sample(WORDS, 3),
            "component": component.name,
        }
        for minor in range(VERSIONS):
            manifest = json.dumps({**fields, "version": f"1.{minor}"})
            (folder / f"{number}.{minor}.json").write_text(manifest)
