"""One HTTP exchange through wasi:http."""

import re
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, quote

from . import _host

#: The most that `blocking-write-and-flush` takes.
WRITE_BYTES = 4096
READ_BYTES = 1 << 20

Answer = tuple[int, dict[str, str], bytes]


class ExchangeError(Exception):
    """A phrase, to which the caller adds the URL."""


def exchange(
    method: str, url: SplitResult, headers: dict[str, str], body: bytes | None
) -> Answer:
    try:
        request = _head(method, url, headers)
        outgoing = request.body() if body else None
        # Nothing drains the body until the request is on its way.
        with _host.interface("outgoing_handler").handle(request, None) as pending:
            if body:
                # A write fails when the exchange has ended early, and the answer says why.
                with suppress(_host.Err):
                    _write(outgoing, body)
            with pending.subscribe() as ready:
                ready.block()
            answer = pending.get().value
        if isinstance(answer, _host.Err):
            raise ExchangeError(_explain(answer.value))
        with answer.value as response:
            return response.status(), _headers(response), _read(response)
    except _host.Err as error:
        raise ExchangeError(_explain(error.value)) from None


def _head(method: str, url: SplitResult, headers: dict[str, str]) -> Any:
    types = _host.interface("wasi_http_types")
    fields = types.Fields.from_list(
        [(name, value.encode()) for name, value in headers.items()]
    )
    request = types.OutgoingRequest(fields)
    known = getattr(types, f"Method_{method.title()}", types.Method_Other)
    request.set_method(known(method) if known is types.Method_Other else known())
    request.set_scheme(
        types.Scheme_Https() if url.scheme == "https" else types.Scheme_Http()
    )
    request.set_authority(
        url.netloc if url.netloc.isascii() else url.netloc.encode("idna").decode()
    )
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    request.set_path_with_query(quote(target, safe="%/?:@!$&'()*+,;=[]"))
    return request


def _write(outgoing: Any, body: bytes) -> None:
    with outgoing.write() as stream:
        for start in range(0, len(body), WRITE_BYTES):
            stream.blocking_write_and_flush(body[start : start + WRITE_BYTES])
    type(outgoing).finish(outgoing, None)


def _headers(response: Any) -> dict[str, str]:
    headers: dict[str, str] = {}
    with response.headers() as fields:
        for name, value in fields.entries():
            text = value.decode(errors="replace")
            headers[name] = f"{headers[name]}, {text}" if name in headers else text
    return headers


def _read(response: Any) -> bytes:
    chunks = []
    with response.consume() as body, body.stream() as stream:
        try:
            while True:
                chunks.append(stream.blocking_read(READ_BYTES))
        except _host.Err as end:
            if _host.case(end.value) != "Closed":
                cause = _host.interface("wasi_http_types").http_error_code(
                    end.value.value
                )
                raise ExchangeError(
                    _explain(cause) if cause else "the body broke off"
                ) from None
    return b"".join(chunks)


def _explain(code: object) -> str:
    if code is None:
        return "the method or the URL is malformed"
    name = _host.case(code)
    if name == "HttpRequestDenied":
        return "the host does not let this skill make the request"
    if type(code).__name__.startswith("HeaderError"):
        return "a header is malformed, or is one that only the host sets"
    detail = getattr(code, "value", None)
    return (
        detail
        if isinstance(detail, str)
        else re.sub("(?<=.)(?=[A-Z])", " ", name).lower()
    )
