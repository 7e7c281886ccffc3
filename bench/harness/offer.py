"""Offers load on a timetable, however slowly it is answered. wrk waits for each answer first."""

import math
import select
import socket
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass

from harness import process
from harness.plan import BenchError
from harness.request import HOST, Request
from harness.session import on_the_wire

CONNECTIONS = 4000
"""Opened beforehand. While every one waits for an answer, nothing more can be offered."""
TICK_SECONDS = 0.002


@dataclass(frozen=True)
class Offered:
    per_second: float
    """What was really sent."""
    seconds_by_status: dict[int, list[float]]
    """How long each answer took."""


def offer(request: Request, per_second: float, seconds: float, settling: float) -> Offered:
    """Counts the `seconds` that follow `settling`, and then hangs up. Answers must be small."""
    process.allow_many_connections()
    message = on_the_wire(request)
    took: dict[int, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        poller = stack.enter_context(select.epoll())
        idle = [
            stack.enter_context(socket.create_connection((HOST, request.port)))
            for _ in range(CONNECTIONS)
        ]
        for connection in idle:
            poller.register(connection, select.EPOLLIN)
        waiting: dict[int, tuple[socket.socket, float]] = {}
        start, due, sent = time.monotonic(), 0, 0
        while (elapsed := time.monotonic() - start) < settling + seconds:
            counts = elapsed >= settling
            for handle, _ in poller.poll(0):
                if handle not in waiting:
                    raise BenchError(f"{request.url} closed a connection, or sent a long answer")
                connection, since = waiting.pop(handle)
                answer = connection.recv(65536)
                if not answer.endswith(b"}"):
                    raise BenchError(f"{request.url} answered {answer!r}")
                if counts:
                    took[int(answer[9:12])].append(time.monotonic() - since)
                idle.append(connection)
            newly_due = math.ceil(elapsed * per_second) - due
            due += newly_due
            for _ in range(min(newly_due, len(idle))):
                connection = idle.pop()
                waiting[connection.fileno()] = (connection, time.monotonic())
                connection.sendall(message)
                sent += counts
            time.sleep(TICK_SECONDS)
    return Offered(sent / seconds, took)
