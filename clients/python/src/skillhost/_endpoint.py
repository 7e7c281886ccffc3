"""The HTTP endpoint that the host posts a node's tasks to."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import uvicorn

from . import _json
from ._context import combine_headers
from ._handlers import Failure
from ._types import Assignment
from .errors import BadRequest, InvalidInput, MaxDepthExceeded, Unauthorized

#: Longer than the host keeps a connection, so that none closes under a task that is being sent.
KEEP_ALIVE_SECONDS = 300

#: The host reads a 4xx as "no side effect". Any code that is not listed is sent as a 500.
_STATUSES = {
    BadRequest.code: HTTPStatus.BAD_REQUEST,
    Unauthorized.code: HTTPStatus.UNAUTHORIZED,
    InvalidInput.code: HTTPStatus.UNPROCESSABLE_ENTITY,
    MaxDepthExceeded.code: HTTPStatus.LOOP_DETECTED,
}

Receive = Callable[[], Awaitable[Mapping[str, Any]]]


@dataclass
class Endpoint:
    """An ASGI application."""

    verify: Callable[[str | None], None] | None
    answer: Callable[[Assignment, Mapping[str, str]], bytes | Failure]
    pool: Executor

    async def __call__(
        self, scope: Mapping[str, Any], receive: Receive, send: Callable[[Any], Awaitable[None]]
    ) -> None:
        status, body = HTTPStatus.OK, await self._respond(scope, receive)
        if isinstance(body, Failure):
            status = _STATUSES.get(body.code, HTTPStatus.INTERNAL_SERVER_ERROR)
            if body.retryable:
                status = HTTPStatus.SERVICE_UNAVAILABLE
            body = _json.dumps(body)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": status.value, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _respond(self, scope: Mapping[str, Any], receive: Receive) -> bytes | Failure:
        headers = combine_headers(
            (name.decode(), value.decode("latin-1")) for name, value in scope["headers"]
        )
        try:
            # Before the body, so that a stranger cannot fill the memory.
            if self.verify:
                self.verify(headers.get("authorization"))
        except Unauthorized as error:
            return Failure(error.code, str(error))
        try:
            task = Assignment.read(_json.loads(await _read_body(receive), decimals=True))
        except (TypeError, ValueError) as error:
            return Failure(BadRequest.code, f"the body is not a task: {error}")
        return await asyncio.wrap_future(self.pool.submit(self.answer, task, headers))

    def server(self) -> uvicorn.Server:
        return uvicorn.Server(
            uvicorn.Config(
                self,
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                timeout_keep_alive=KEEP_ALIVE_SECONDS,
            )
        )


async def _read_body(receive: Receive) -> bytes:
    parts = []
    while True:
        message = await receive()
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(parts)


def split_address(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not host or not port.isdecimal():
        raise ValueError(f"listen={listen!r} is not HOST:PORT, such as 127.0.0.1:9000")
    return host, int(port)


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host.strip("[]"), port), family=family)
    # Connections inherit it. Without it each answer stalls for 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
