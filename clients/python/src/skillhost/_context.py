"""The task that this thread or coroutine is serving."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from ._types import Assignment

CHAIN = "skillhost-chain"
TRACEPARENT = "traceparent"
TRACESTATE = "tracestate"

_serving: ContextVar[tuple[dict[str, str], Assignment | None]] = ContextVar("skillhost")


def combine_headers(lines: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Lowercases each name, and joins the values of a repeated header with commas."""
    fields: dict[str, str] = {}
    for name, value in lines:
        key = name.lower()
        fields[key] = f"{fields[key]},{value}" if key in fields else value
    return fields


@contextmanager
def serving(headers: Mapping[str, str], task: Assignment | None = None) -> Iterator[None]:
    """Makes the calls in the block part of the chain and trace that a request's headers name.

    Workers and nodes do this around their functions. It is for an agent with its own web server.
    """
    fields = combine_headers(headers.items())
    # W3C Trace Context: tracestate has no meaning without traceparent.
    names = (CHAIN, TRACEPARENT, TRACESTATE) if fields.get(TRACEPARENT) else (CHAIN,)
    # httpx cannot send other text, and no valid value of these headers contains any.
    passed_on = {name: value for name in names if (value := fields.get(name)) and value.isascii()}
    token = _serving.set((passed_on, task))
    try:
        yield
    finally:
        _serving.reset(token)


def current_task() -> Assignment:
    """The task that the calling function was given."""
    _, task = _serving.get(({}, None))
    if task is None:
        raise LookupError("current_task() works only in a function that is serving a task")
    return task


def chain_headers() -> dict[str, str]:
    return _serving.get(({}, None))[0]


def is_serving() -> bool:
    return _serving.get(({}, None))[1] is not None
