"""Callers that each make one call after another, for a time. A call returns the time it took."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import mean
from threading import Barrier


def in_threads(call: Callable[[], float], callers: int, seconds: float) -> float:
    """Returns calls a second."""
    starts: list[float] = []
    together = Barrier(callers, lambda: starts.append(time.monotonic()))

    def caller(_: int) -> list[float]:
        together.wait()
        times = [call()]
        while time.monotonic() < starts[0] + seconds:
            times.append(call())
        return times

    with ThreadPoolExecutor(callers) as pool:
        times = list(pool.map(caller, range(callers)))
    return _rate(times, starts[0])


async def in_tasks(call: Callable[[], Awaitable[float]], callers: int, seconds: float) -> float:
    """Returns calls a second."""
    start = time.monotonic()

    async def caller() -> list[float]:
        times = [await call()]
        while time.monotonic() < start + seconds:
            times.append(await call())
        return times

    return _rate(await asyncio.gather(*(caller() for _ in range(callers))), start)


def _rate(times: list[list[float]], start: float) -> float:
    # With one caller, the time spent checking answers can be left out.
    if len(times) == 1:
        return 1 / mean(times[0])
    return sum(map(len, times)) / (time.monotonic() - start)
