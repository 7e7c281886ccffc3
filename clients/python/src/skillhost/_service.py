"""The life of a worker or a node: how it starts, registers, stops and leaves.

It talks to the host from threads of its own, so no function and no busy event loop can starve a
heartbeat or a lease.
"""

import asyncio
import re
import secrets
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any, Self
from urllib.parse import quote

from . import _exit
from ._context import is_serving
from ._handlers import Handlers, log
from ._transport import Connection, Request
from .errors import NotFound, SkillhostError, Unavailable


class Service(ABC):
    def __init__(
        self,
        handlers: Handlers,
        url: str | None,
        token: str | None,
        node_id: str | None,
        concurrency: int,
    ) -> None:
        if concurrency < 1:
            raise ValueError("concurrency must be at least 1")
        self.node_id = node_id or _new_node_id()
        self._path = f"agents/{quote(self.node_id, safe='')}"
        self._handlers = handlers
        self._concurrency = concurrency
        self._host = Connection(url, token, decimals=True)
        self._stopping = threading.Event()
        self._stopped = threading.Event()
        self._supervisor: threading.Thread | None = None
        self._refusal: Exception | None = None
        self._awaited = False
        self._host_is_down = False

    @abstractmethod
    def _open(self, stack: ExitStack, loop: asyncio.AbstractEventLoop) -> None:
        """Registers and starts serving. Unwinding `stack` finishes the running tasks and leaves."""

    def start(self) -> Self:
        """Registers, and serves in the background until `stop`, SIGTERM or the process's exit.

        A refusal raises. A host that does not answer is tried again until it does.
        """
        return self._start(None)

    def stop(self) -> None:
        """Takes no more tasks, finishes those that are running, and unregisters."""
        self._stopping.set()
        # A function that stops its own worker would wait for itself.
        if self._supervisor and not is_serving():
            self._stopped.wait()

    def run(self) -> None:
        """Serves until SIGTERM, Ctrl-C or `stop`. Raises if the host comes to refuse this node."""
        self._awaited = True
        with suppress(KeyboardInterrupt), self:
            # A signal that another thread receives does not interrupt an endless wait.
            while not self._stopped.wait(0.5):
                pass

    async def serve(self) -> None:
        """As `run`, with async functions on the calling event loop. Cancel it to stop."""
        self._awaited = True
        async with self:
            await _in_thread(self._stopped.wait)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._refusal:
            raise self._refusal

    async def __aenter__(self) -> Self:
        loop = asyncio.get_running_loop()
        _exit.catch_sigterm()
        try:
            await _in_thread(lambda: self._start(loop))
        except asyncio.CancelledError:
            self._stopping.set()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await _in_thread(self.__exit__)

    def _start(self, loop: asyncio.AbstractEventLoop | None) -> Self:
        if self._supervisor:
            raise RuntimeError(f"{self.node_id} has been started before: make a new one")
        opened = threading.Event()
        _exit.watch(self)
        try:
            self._supervisor = self._thread(lambda: self._supervise(loop, opened))
            opened.wait()
        except KeyboardInterrupt:
            self.stop()
            raise
        if self._refusal:
            self.__exit__()
        return self

    def _supervise(self, loop: asyncio.AbstractEventLoop | None, opened: threading.Event) -> None:
        try:
            with ExitStack() as stack:
                stack.callback(self._host.close)
                self._open(stack, loop or self._own_loop(stack))
                opened.set()
                self._stopping.wait()
        except Exception as error:  # noqa: BLE001 - raised again on the user's thread.
            self._refusal = error
        finally:
            _exit.forget(self)
            self._stopped.set()
            opened.set()

    def _own_loop(self, stack: ExitStack) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()
        stack.callback(loop.close)
        stack.callback(self._thread(loop.run_forever).join)
        stack.callback(loop.call_soon_threadsafe, loop.stop)
        return loop

    def _thread(self, work: Callable[[], object]) -> threading.Thread:
        """Starts a thread whose failure stops the whole service."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:  # noqa: BLE001 - raised again on the user's thread.
                log.error("%s is stopping: %s", self.node_id, error)
                self._refusal = self._refusal or error
                self._stopping.set()

        thread = threading.Thread(target=guarded, name=f"skillhost-{self.node_id}", daemon=True)
        thread.start()
        return thread

    def _send(self, request: Request) -> Any:
        """Logs an outage once, however many requests it fails."""
        try:
            answer = self._host.send(request)
        except Unavailable as error:
            if not self._host_is_down:
                log.warning("%s: %s", self.node_id, error)
            self._host_is_down = True
            raise
        if self._host_is_down:
            log.warning("%s: the host answers again", self.node_id)
        self._host_is_down = False
        return answer

    def _register(self, **fields: Any) -> Any:
        fields |= {"node_id": self.node_id, "capabilities": self._handlers.capabilities}
        registered = self._send(Request("POST", "agents", fields))
        for hint in registered["hints"]:
            log.warning("%s: %s", self.node_id, hint)
        return registered

    def _unregister(self) -> None:
        try:
            self._send(Request("DELETE", self._path))
        except (NotFound, Unavailable):
            pass
        except SkillhostError as error:
            log.warning("%s could not unregister: %s", self.node_id, error)


async def _in_thread(work: Callable[[], object]) -> None:
    """Keeps long waits out of the loop's small default pool, which the functions may need."""
    pool = ThreadPoolExecutor(1)
    try:
        await asyncio.get_running_loop().run_in_executor(pool, work)
    finally:
        pool.shutdown(wait=False)


def _new_node_id() -> str:
    machine = "-".join(re.findall("[A-Za-z0-9]+", socket.gethostname()))[:64] or "node"
    return f"{machine}-{secrets.token_hex(4)}"
