"""Ten minutes of mixed load, and whether what the host holds levels off. There is no peer.

It lasts two minutes for each of `--seconds`, and needs Linux. Any unexpected answer ends it.
"""

import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import count
from threading import Event

from cases.endurance_load import Activity, Load, grants
from cases.proxy import AGENT
from harness import nginx, process, skillhost
from harness.footprint import Footprint
from harness.plan import Plan
from harness.report import Table, progress
from harness.session import Session

PERIODS = 5
SAMPLE_SECONDS = 1
LEVEL = 0.05
"""The most that a figure in the last period may exceed that in the middle one."""
SETTINGS = {"queue.retention_ms": 20_000, "agents.remove_after_ms": 10_000}
"""Their defaults, a week and an hour, keep everything that a run makes."""


def run(plan: Plan) -> Table:
    seconds = 120 * plan.seconds
    settings = [f"{key} = {value}" for key, value in SETTINGS.items()]
    with (
        nginx.serve(AGENT) as upstream,
        process.scratch_directory() as data,
        skillhost.serve(plan, "\n".join([*settings, grants(upstream)]), data) as host,
    ):
        footprint, activities = Footprint(host.pid, data), Load(host, upstream).activities()
        cpu_before, stop = footprint.cpu_seconds(), Event()
        samples: list[list[dict[str, float]]] = [[] for _ in range(PERIODS)]
        with ThreadPoolExecutor(len(activities)) as pool:
            start = time.monotonic()
            repeats = [pool.submit(_repeat, each, host.port, stop) for each in activities]
            try:
                while (elapsed := time.monotonic() - start) < seconds:
                    period = samples[int(elapsed / seconds * PERIODS)]
                    period.append(footprint.sample())
                    if len(period) % 30 == 1:
                        figures = ", ".join(f"{n} {v:.1f}" for n, v in period[-1].items())
                        progress(f"{elapsed:.0f} s: {figures}")
                    if wait(repeats, SAMPLE_SECONDS, FIRST_EXCEPTION).done:
                        break
            finally:
                stop.set()
        done = [f"{r.result():,} {a.name}" for a, r in zip(activities, repeats, strict=True)]
        cores = (footprint.cpu_seconds() - cpu_before) / seconds
    note = (
        "Each figure is the peak of its period. "
        f"Level means that the last is at most {LEVEL:.0%} above the middle one. "
        f"The host used {cores:.2f} of a core for {', '.join(done)}. "
        "Each new component adds mappings until the instance pool's warm slots are all in use. "
        f"Settings: {', '.join(f'`{setting}`' for setting in settings)}."
    )
    ends = [f"To {seconds * (n + 1) / PERIODS / 60:g} min" for n in range(PERIODS)]
    rows = [_row(name, samples) for name in samples[0][0]]
    return Table(["", *ends, "Rise", "Level"], rows, note)


def _repeat(activity: Activity, port: int, stop: Event) -> int:
    """Never hurries to make up for a delay, and returns how many times it acted."""
    with closing(Session.to(port)) as session:
        for nth in count(1):
            due = time.monotonic() + 1 / activity.per_second
            activity.act(session, nth)
            if stop.wait(due - time.monotonic()):
                break
    return nth


def _row(name: str, samples: list[list[dict[str, float]]]) -> list[str]:
    peaks = [max(sample[name] for sample in period) for period in samples]
    rise = peaks[-1] / peaks[PERIODS // 2] - 1
    figures = [f"{round(peak, 1):,g}" for peak in peaks]
    return [name, *figures, f"{rise:+.1%}", "yes" if rise <= LEVEL else "no"]
