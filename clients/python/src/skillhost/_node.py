"""A provider that the host pushes tasks to."""

import asyncio
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from ._credential import Verifier
from ._endpoint import Endpoint, bind, split_address
from ._handlers import Handler, Handlers, Provides
from ._service import Service
from ._transport import Request
from .errors import NotFound, SkillhostError, Unavailable

#: Seconds. Even with a long `ttl`, a host that has forgotten the node is noticed soon.
LONGEST_BEAT = 10.0


class AgentNode(Service):
    """Registers an endpoint with the host, and keeps it registered.

    With a function, the node serves it on `listen`, `concurrency` calls at a time, to callers that
    hold the host's credential (to anyone, with `verify=False`). `endpoint` is then needed only if
    the host reaches it by another address. With no function, `endpoint` is your own server's.
    `ttl` is how many seconds of silence make the host take the node for dead.
    """

    def __init__(
        self,
        provides: Provides,
        function: Handler | None = None,
        *,
        url: str | None = None,
        token: str | None = None,
        node_id: str | None = None,
        name: str | None = None,
        group: str | None = None,
        endpoint: str | None = None,
        listen: str = "127.0.0.1:0",
        verify: bool = True,
        concurrency: int = 32,
        idempotent: bool = False,
        ttl: float = 30,
        metadata: Mapping[str, Any] | None = None,
        metrics_url: str | None = None,
    ) -> None:
        handlers = Handlers(provides, function)
        self._address = split_address(listen)
        if endpoint is None and not handlers.functions:
            raise TypeError("a node needs a function to serve, or the endpoint= of your own server")
        if endpoint is None and self._address[0] in ("0.0.0.0", "[::]"):
            raise ValueError(f"listen={listen!r} is no address to call: pass endpoint= as well")
        super().__init__(handlers, url, token, node_id, concurrency)
        #: Known once the node has started.
        self.endpoint = endpoint
        self._verifier = Verifier(self.node_id)
        self._verifies = verify
        self._beat_every = min(ttl / 3, LONGEST_BEAT)
        self._registered = False
        self._fields = {
            "name": name,
            "group": group,
            "idempotent": idempotent,
            "ttl": ttl,
            "metadata": dict(metadata or {}),
            "metrics_url": metrics_url,
        }
        # Keeps a late "healthy" from overtaking "draining".
        self._beating = threading.Lock()

    def verify(self, authorization: str | None) -> None:
        """Raises `Unauthorized` unless this `Authorization` header is the host's, for this node."""
        self._verifier.verify(authorization)

    def _open(self, stack: ExitStack, loop: asyncio.AbstractEventLoop) -> None:
        listener = None
        if self._handlers.functions:
            listener = stack.enter_context(bind(*self._address))
            port = listener.getsockname()[1]
            self.endpoint = self.endpoint or f"http://{self._address[0]}:{port}/"
        self._beat()
        stack.callback(self._unregister)
        # Heartbeats outlast the server: the host gives up on the tasks of a silent node.
        finished = threading.Event()
        stack.callback(self._thread(lambda: self._keep_beating(finished)).join)
        stack.callback(finished.set)
        if listener:
            server = Endpoint(
                self.verify if self._verifies else None,
                partial(self._handlers.answer, loop=loop),
                stack.enter_context(ThreadPoolExecutor(self._concurrency, "skillhost-task")),
            ).server()
            stack.callback(self._thread(lambda: asyncio.run(server.serve([listener]))).join)
            stack.callback(setattr, server, "should_exit", True)
            stack.callback(self._announce_draining)

    def _announce_draining(self) -> None:
        with suppress(SkillhostError):
            self._beat()

    def _keep_beating(self, finished: threading.Event) -> None:
        while not finished.wait(self._beat_every if self._registered else min(self._beat_every, 1)):
            self._beat()

    def _beat(self) -> None:
        with self._beating, suppress(Unavailable):
            leaving = self._stopping.is_set()
            if self._registered:
                status = {"status": "draining" if leaving else "healthy"}
                try:
                    self._send(Request("POST", f"{self._path}/heartbeat", status))
                except NotFound:
                    self._registered = False
            if not self._registered and not leaving:
                # A host has a new key only with a new store, and then it has forgotten this node.
                self._verifier.trust(self._send(Request("GET", "jwks")))
                self._verifier.join(self._register(endpoint=self.endpoint, **self._fields)["group"])
                self._registered = True
