"""A provider with no inbound port: it asks the host for tasks."""

import asyncio
import threading
import time
from contextlib import ExitStack, suppress
from typing import Any

from simplejson import RawJSON

from ._context import CHAIN, TRACEPARENT, TRACESTATE
from ._handlers import Failure, Handler, Handlers, Provides, log
from ._service import Service
from ._transport import Request
from ._types import Assignment
from .errors import BadRequest, NotFound, SkillFailed, SkillhostError, TooLarge, Unavailable

POLL_SECONDS = 30
RETRY_DELAY = 0.5


class TaskWorker(Service):
    """Runs a function for each task that it leases, `concurrency` at a time.

    `provides` is a task type, several, or a map of task types to functions. `idempotent` says that
    running a task twice does no harm. The lease is extended while the function runs, so `lease_ms`
    is only how long the host takes to notice that the worker has died.
    """

    def __init__(
        self,
        provides: Provides,
        function: Handler | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        node_id: str | None = None,
        concurrency: int = 1,
        idempotent: bool = False,
        lease_ms: int = 30_000,
    ) -> None:
        handlers = Handlers(provides, function)
        if not handlers.functions:
            raise TypeError("a worker needs a function: TaskWorker(task_type, function)")
        super().__init__(handlers, url, token, node_id, concurrency)
        self._idempotent = idempotent
        self._lease_ms = lease_ms
        self._held: set[str] = set()
        self._polling: set[int] = set()

    def _open(self, stack: ExitStack, loop: asyncio.AbstractEventLoop) -> None:
        # A poll registers too, but only this can give a refusal to `start`.
        with suppress(Unavailable):
            self._register(idempotent=self._idempotent)
        stack.callback(self._unregister)
        finished = threading.Event()
        stack.callback(self._thread(lambda: self._extend_leases(finished)).join)
        stack.callback(finished.set)
        slots = [self._thread(lambda: self._work(loop)) for _ in range(self._concurrency)]
        stack.callback(self._drain, slots)

    def _drain(self, slots: list[threading.Thread]) -> None:
        for slot in slots:
            while slot.is_alive():
                # This ends the polls. Hanging up instead could lose a lease that is on its way.
                if self._polling:
                    self._unregister()
                slot.join(0.1)

    def _work(self, loop: asyncio.AbstractEventLoop) -> None:
        while not self._stopping.is_set():
            if lease := self._poll():
                self._held.add(lease["lease_id"])
                try:
                    headers = {name: lease.get(name) or "" for name in (TRACEPARENT, TRACESTATE)}
                    headers[CHAIN] = lease["chain"]
                    task = Assignment.read(lease["task"])
                    self._report(lease, self._handlers.answer(task, headers, loop))
                finally:
                    self._held.discard(lease["lease_id"])

    def _poll(self) -> Any:
        body = {
            "node_id": self.node_id,
            "capabilities": self._handlers.capabilities,
            "idempotent": self._idempotent,
            "lease_ms": self._lease_ms,
            "wait_ms": POLL_SECONDS * 1000,
        }
        self._polling.add(threading.get_ident())
        try:
            return self._send(Request("POST", "leases", body, wait=POLL_SECONDS))
        except (NotFound, Unavailable):
            self._stopping.wait(RETRY_DELAY)
            return None
        finally:
            self._polling.discard(threading.get_ident())

    def _extend_leases(self, finished: threading.Event) -> None:
        while not finished.wait(max(self._lease_ms, 1) / 3000):
            for lease_id in self._held.copy():
                # A lease that is lost is logged when its answer is refused.
                with suppress(SkillhostError):
                    self._send(Request("POST", f"leases/{lease_id}/extend", {}))

    def _report(self, lease: Any, answer: bytes | Failure) -> None:
        path = f"leases/{lease['lease_id']}"
        try:
            if isinstance(answer, bytes):
                try:
                    self._insist(f"{path}/complete", {"result": RawJSON(answer.decode())})
                    return
                except (BadRequest, TooLarge) as error:
                    answer = Failure(SkillFailed.code, f"the host refused the result: {error}")
            self._insist(f"{path}/fail", answer)
        except SkillhostError as error:
            log.warning(
                "the answer to the task %s was refused: %s", lease["task"]["task_id"], error
            )

    def _insist(self, path: str, body: object) -> None:
        """Tries for as long as the lease could last."""
        deadline = time.monotonic() + self._lease_ms / 1000
        while True:
            try:
                self._send(Request("POST", path, body))
                return
            except Unavailable:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(RETRY_DELAY)
