"""A skill that compiles six regexes, as `skillhost build` and as plain cargo make it."""

import os
import subprocess
import sys
from dataclasses import replace

from harness import build, skillhost
from harness.compare import compare
from harness.plan import Plan
from harness.report import Table

SKILL = "snapshot_skill"
PROJECT = build.ROOT / "bench" / "guests" / SKILL
MESSAGE = {
    "text": "Ada (ada@example.org, +44 20 7946 0958) paid with 4111 1111 1111 1111 from "
    "192.0.2.7, and wants the refund on GB82 WEST 1234 5698 7654 32: see https://example.org/t/81"
}
REDACTED = {
    "text": "Ada ([email], [phone]) paid with [card] from "
    "[address], and wants the refund on [iban]: see [url]"
}


def run(plan: Plan) -> Table:
    environment = {**os.environ, "CARGO_TARGET_DIR": str(plan.guests.parents[1])}
    command = [str(plan.skillhost), "build", str(PROJECT)]
    subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
    with skillhost.serve(plan) as snapshotted, skillhost.serve(plan) as plain:
        snapshotted.command("register", f"--file={PROJECT / 'skill.yaml'}")
        plain.register(SKILL)
        hosts = {"With the snapshot": snapshotted, "Without": plain}
        contenders = [replace(h.contender(SKILL, MESSAGE), name=n) for n, h in hosts.items()]
        return compare(plan, contenders, REDACTED)
