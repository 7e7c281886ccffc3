"""One httpx client for each request in flight.

A shared client looks at every one of its connections for every request, which makes 32 callers
slower together than one is alone.
"""

from collections.abc import Callable
from threading import Lock
from typing import Generic, TypeVar

C = TypeVar("C")

MOST_IDLE = 256


class Lanes(Generic[C]):
    def __init__(self, make: Callable[[], C]) -> None:
        self._make = make
        self._lock = Lock()
        self._idle: list[C] = []
        self._open: set[C] = set()
        self._closed = False

    def take(self) -> C:
        with self._lock:
            if self._closed:
                raise RuntimeError("the client has been closed")
            client = self._idle.pop() if self._idle else self._make()
            self._open.add(client)
            return client

    def keep(self, client: C) -> bool:
        """False if there is no room for it, and the caller is to close it."""
        with self._lock:
            if len(self._idle) >= MOST_IDLE:
                self._open.discard(client)
                return False
            self._idle.append(client)
            return True

    def end(self) -> list[C]:
        """Gives every client, idle or not, for the caller to close."""
        with self._lock:
            self._closed = True
            return list(self._open)
