"""What a running skillhost holds, from Linux's /proc and its data directory."""

import os
import re
from contextlib import suppress
from pathlib import Path

from harness.plan import BenchError

MIB = 2**20


class Footprint:
    def __init__(self, pid: int, data: Path) -> None:
        self._process, self._data = Path(f"/proc/{pid}"), data

    def sample(self) -> dict[str, float]:
        return {
            "Resident memory (MiB)": self._status("VmRSS") / 1024,
            "File handles": len(os.listdir(self._process / "fd")),
            "Threads": self._status("Threads"),
            "Memory mappings": len((self._process / "maps").read_bytes().splitlines()),
            "Store (MiB)": self._mib("skillhost.db"),
            "Write-ahead log (MiB)": self._mib("skillhost.db-wal"),
            "Compiled code on disk (MiB)": self._mib("cache/*"),
        }

    def cpu_seconds(self) -> float:
        """Its own, and those of the compilers that it has run."""
        fields = (self._process / "stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def _status(self, name: str) -> int:
        found = re.search(
            rf"^{name}:\s+(\d+)", (self._process / "status").read_text(), re.MULTILINE
        )
        if found is None:
            raise BenchError("skillhost has exited")
        return int(found[1])

    def _mib(self, pattern: str) -> float:
        size = 0
        for file in self._data.glob(pattern):
            # A prune may remove it meanwhile.
            with suppress(FileNotFoundError):
                size += file.stat().st_size
        return size / MIB
