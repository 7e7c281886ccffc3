"""One HTTP request to a loopback port, which Python or wrk can send."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from typing import Any

from harness.plan import BenchError

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Request:
    port: int
    path: str
    method: str = "GET"
    body: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def post(cls, port: int, path: str, document: object, **headers: str) -> "Request":
        body = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
        return cls(port, path, "POST", body, {"content-type": "application/json", **headers})

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}{self.path}"

    def send(self, timeout: float = 30) -> bytes:
        """Returns the body of a 200 or 201 answer, and raises on anything else."""
        try:
            with closing(HTTPConnection(HOST, self.port, timeout=timeout)) as connection:
                self.write(connection)
                return self.read(connection)
        except (OSError, HTTPException) as error:
            raise BenchError(f"{self.url} did not answer: {error}") from error

    def write(self, connection: HTTPConnection) -> None:
        connection.request(self.method, self.path, self.body.encode() or None, self.headers)

    def read(self, connection: HTTPConnection) -> bytes:
        response = connection.getresponse()
        body = response.read()
        if response.status not in (200, 201):
            text = body.decode(errors="replace")
            raise BenchError(f"{self.url} answered {response.status}: {text}")
        return body

    def json(self) -> Any:
        return json.loads(self.send())


def send_all(requests: Sequence[Request], at_once: int = 32) -> list[bytes]:
    """Sends a fixed amount of work to one port, which wrk cannot."""
    answers = []
    with ExitStack() as stack:
        connections = [
            stack.enter_context(closing(HTTPConnection(HOST, requests[0].port, timeout=30)))
            for _ in range(at_once)
        ]
        for start in range(0, len(requests), at_once):
            wave = list(zip(requests[start : start + at_once], connections, strict=False))
            for request, connection in wave:
                request.write(connection)
            answers += [request.read(connection) for request, connection in wave]
    return answers
