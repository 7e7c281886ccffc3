"""A light, steady load, for measuring latency alone."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from harness.request import Request

PER_SECOND = 50


def p99_ms(requests: Sequence[Request], seconds: int) -> list[float]:
    """Sends each request on a timetable, so that a stall counts against every call it delays."""
    with ThreadPoolExecutor(max_workers=64) as pool:
        start = time.monotonic()
        ticks = []
        for tick in range(seconds * PER_SECOND):
            time.sleep(max(0, start + tick / PER_SECOND - time.monotonic()))
            ticks.append([pool.submit(_latency, request, time.monotonic()) for request in requests])
    return [_p99([call.result() for call in calls]) * 1000 for calls in zip(*ticks, strict=True)]


def _latency(request: Request, since: float) -> float:
    request.send()
    return time.monotonic() - since


def _p99(values: Sequence[float]) -> float:
    return sorted(values)[math.ceil(len(values) * 0.99) - 1]
