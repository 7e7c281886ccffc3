"""What a running process has used, as Linux counts it."""

import re
import time
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    # The id that `clock_getcpuclockid` gives, which Python lacks. /proc counts in steps of 10 ms.
    return time.clock_gettime(~pid << 3 | 2)


def peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
