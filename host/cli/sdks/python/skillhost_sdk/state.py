"""Data that outlives a call. The manifest asks for it with `state: true`."""

from collections.abc import Callable
from typing import Any, TypeVar

from . import _host
from ._failure import Failed, Unavailable

_T = TypeVar("_T")


def get(key: str) -> bytes | None:
    """The bytes under a key, if there are any."""
    value: bytes | None = _with_bucket(lambda bucket: bucket.get(key))
    return value


def set(key: str, value: bytes | str) -> None:
    """Stores a value, text as UTF-8."""
    data = value.encode() if isinstance(value, str) else bytes(value)
    _with_bucket(lambda bucket: bucket.set(key, data))


def delete(key: str) -> None:
    """Removes a key, which need not exist."""
    _with_bucket(lambda bucket: bucket.delete(key))


def increment(key: str, delta: int = 1) -> int:
    """Atomically adds to a counter, which is stored as decimal text, and returns the sum."""
    if not 0 <= delta < 2**64:
        raise ValueError(f"a counter cannot grow by {delta}")
    atomics = _host.interface("atomics")
    return int(_with_bucket(lambda bucket: atomics.increment(bucket, key, delta)))


def keys() -> list[str]:
    """Every key, in no particular order."""

    def every_page(bucket: Any) -> list[str]:
        page = bucket.list_keys(None)
        found = list(page.keys)
        while page.cursor is not None:
            page = bucket.list_keys(page.cursor)
            found += page.keys
        return found

    return _with_bucket(every_page)


def _with_bucket(action: Callable[[Any], _T]) -> _T:
    try:
        with _host.interface("wasi_keyvalue_store").open("") as bucket:
            return action(bucket)
    except _host.Err as error:
        if _host.case(error.value) == "Other":
            raise Unavailable(f"state: {error.value.value}") from None
        raise Failed(
            "this call has no state: the manifest must say `state: true` and the operator must allow it"
        ) from None
