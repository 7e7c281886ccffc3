"""Results go to stdout as Markdown, and progress to stderr."""

import os
import platform
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.plan import Plan


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    note: str

    def markdown(self) -> str:
        alignment = ["---"] + ["---:"] * (len(self.header) - 1)
        lines = [f"| {' | '.join(row)} |" for row in [self.header, alignment, *self.rows]]
        return "\n".join([*lines, "", self.note])


def stacked(column: str, tables: Mapping[str, Table], note: str = "") -> Table:
    """Tables of one shape as one, with a column that says which each row is from."""
    model = next(iter(tables.values()))
    rows = [[name, key, *cells] for key, table in tables.items() for name, *cells in table.rows]
    return Table([model.header[0], column, *model.header[1:]], rows, note or model.note)


def progress(message: str) -> None:
    print(message, file=sys.stderr)


def conditions(plan: Plan) -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{_processor()}, {os.cpu_count()} logical cores, {memory:.0f} GiB, "
        f"{platform.system()} {platform.release()}. Servers and load share the machine, "
        f"over loopback. Figures are medians of {plan.rounds} rounds of {plan.seconds} s."
    )


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return model[1] if model else platform.machine()
