"""Carries requests to the host, blocking or async.

An operation is written once, as a generator that yields each request and is sent the answer.
"""

import asyncio
import os
import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import httpx

from . import _json
from ._context import chain_headers
from ._lanes import Lanes
from .errors import HostUnreachable, SkillhostError, Unauthorized, from_code

DEFAULT_URL = "http://127.0.0.1:8080"

#: Seconds that the host gets beyond the time for which a request asks it to wait.
MARGIN = 30.0
CONNECT_TIMEOUT = 10.0

_ERRORS_BEFORE_SENDING = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.PoolTimeout,
    httpx.ProxyError,
)


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)
    #: Seconds for which the host may rightly stay silent.
    wait: float = 0
    #: Seconds to let pass before sending it.
    delay: float = 0


T = TypeVar("T")
Operation: TypeAlias = Generator[Request, Any, T]


class _Codec:
    def __init__(self, url: str | None, token: str | None, decimals: bool) -> None:
        self.url = (url or os.environ.get("SKILLHOST_URL") or DEFAULT_URL).rstrip("/")
        scheme, _, address = self.url.lower().partition("://")
        if scheme not in ("http", "https") or not address:
            raise ValueError(f"{self.url!r} is not an http:// or https:// URL")
        token = (token or os.environ.get("SKILLHOST_TOKEN", "")).strip()
        if not token:
            raise Unauthorized("there is no token: pass token=, or set SKILLHOST_TOKEN")
        if not (token.isascii() and token.isprintable()):
            raise Unauthorized("the token holds characters that no token has")
        self._decimals = decimals
        self.settings: dict[str, Any] = {
            "base_url": f"{self.url}/api/v1/",
            "headers": {"authorization": f"Bearer {token}", "content-type": "application/json"},
            # A proxy would read the token of a plain HTTP request.
            "trust_env": scheme == "https",
            # Made once, as reading the certificates takes far longer than a call.
            "verify": httpx.create_ssl_context(trust_env=scheme == "https"),
        }

    def encode(self, request: Request) -> dict[str, Any]:
        return {
            "method": request.method,
            "url": request.path,
            "content": None if request.body is None else _json.dumps(request.body),
            "headers": {**chain_headers(), **request.headers},
            "timeout": httpx.Timeout(request.wait + MARGIN, connect=CONNECT_TIMEOUT),
        }

    def decode(self, response: httpx.Response) -> Any:
        if response.status_code == httpx.codes.NO_CONTENT:
            return None
        try:
            body = _json.loads(response.content, decimals=self._decimals)
        except ValueError:
            body = None
        match body:
            case dict() if response.is_success:
                return body
            case {"code": str(code), "detail": str(detail)}:
                raise from_code(code, detail, body)
        message = f"{response.url} answered {response.status_code}, and not as skillhost does"
        # A proxy's error page does not say whether the proxy had forwarded the request.
        if response.is_server_error or response.is_success:
            raise HostUnreachable(message, may_have_arrived=True)
        raise SkillhostError(message)

    def unreachable(self, error: httpx.RequestError) -> HostUnreachable:
        return HostUnreachable(
            f"no answer from {self.url}: {str(error) or type(error).__name__}",
            may_have_arrived=not isinstance(error, _ERRORS_BEFORE_SENDING),
        )


class Connection(_Codec):
    def __init__(self, url: str | None, token: str | None, decimals: bool = False) -> None:
        super().__init__(url, token, decimals)
        self._lanes = Lanes(lambda: httpx.Client(**self.settings))

    def close(self) -> None:
        for http in self._lanes.end():
            http.close()

    def send(self, request: Request) -> Any:
        if request.delay:
            time.sleep(request.delay)
        http = self._lanes.take()
        try:
            return self.decode(http.request(**self.encode(request)))
        except httpx.RequestError as error:
            raise self.unreachable(error) from error
        finally:
            if not self._lanes.keep(http):
                http.close()

    def run(self, operation: Operation[T]) -> T:
        try:
            request = next(operation)
            while True:
                try:
                    answer = self.send(request)
                except SkillhostError as error:
                    request = operation.throw(error)
                else:
                    request = operation.send(answer)
        except StopIteration as end:
            result: T = end.value
            return result


class AsyncConnection(_Codec):
    def __init__(self, url: str | None, token: str | None, decimals: bool = False) -> None:
        super().__init__(url, token, decimals)
        self._lanes = Lanes(lambda: httpx.AsyncClient(**self.settings))

    async def aclose(self) -> None:
        for http in self._lanes.end():
            await http.aclose()

    async def send(self, request: Request) -> Any:
        if request.delay:
            await asyncio.sleep(request.delay)
        http = self._lanes.take()
        try:
            return self.decode(await http.request(**self.encode(request)))
        except httpx.RequestError as error:
            raise self.unreachable(error) from error
        finally:
            if not self._lanes.keep(http):
                await http.aclose()

    async def run(self, operation: Operation[T]) -> T:
        try:
            request = next(operation)
            while True:
                try:
                    answer = await self.send(request)
                except SkillhostError as error:
                    request = operation.throw(error)
                else:
                    request = operation.send(answer)
        except StopIteration as end:
            result: T = end.value
            return result
