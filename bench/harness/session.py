"""One kept-alive connection to skillhost, for load that expects failures as well as answers."""

import json
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from typing import Any

from harness.plan import BenchError
from harness.request import HOST, Request


@dataclass(frozen=True)
class Session:
    connection: HTTPConnection

    @classmethod
    def to(cls, port: int) -> "Session":
        return cls(HTTPConnection(HOST, port, timeout=120))

    def expect(self, request: Request, *statuses: int, code: str | None = None) -> Any:
        """Returns the JSON answer, if any. Raises unless it has a given status, or else 200."""
        try:
            request.write(self.connection)
            response = self.connection.getresponse()
            body = response.read()
        except (OSError, HTTPException) as error:
            raise BenchError(f"{request.url} did not answer: {error!r}") from error
        answer = json.loads(body) if "json" in response.getheader("content-type", "") else {}
        if response.status not in (statuses or [200]) or (code and answer.get("code") != code):
            raise BenchError(
                f"{request.url} answered {request.body:.200} with {response.status}: {body[:600]!r}"
            )
        return answer

    def close(self) -> None:
        self.connection.close()


def on_the_wire(request: Request) -> bytes:
    body = request.body.encode()
    headers = {"host": HOST, "content-length": len(body), **request.headers}
    lines = [f"{request.method} {request.path} HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode() + body
