"""The two clients: the same operations, bound to a blocking connection and to an async one."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from . import _operations as operations
from ._transport import AsyncConnection, Connection, Operation

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(operation: Callable[P, Operation[T]]) -> Callable[Concatenate["TaskClient", P], T]:
    def method(self: "TaskClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._connection.run(operation(*args, **kwargs))

    _describe(method, operation)
    return method


def _awaitable(
    operation: Callable[P, Operation[T]],
) -> Callable[Concatenate["AsyncTaskClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncTaskClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._connection.run(operation(*args, **kwargs))

    _describe(method, operation)
    return method


def _describe(method: Any, operation: Callable[..., Any]) -> None:
    """Lets `help` show the operation's text and arguments."""
    signature = inspect.signature(operation)
    this = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    method.__name__, method.__doc__ = operation.__name__, operation.__doc__
    method.__signature__ = inspect.Signature([this, *signature.parameters.values()])


class TaskClient:
    """Calls tasks. Threads may share one.

    `url` and `token` default to SKILLHOST_URL and SKILLHOST_TOKEN. With `decimals`, every fraction
    in a result is a Decimal.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, decimals: bool = False
    ) -> None:
        self._connection = Connection(url, token, decimals)

    invoke = _blocking(operations.invoke)
    invoke_task = _blocking(operations.invoke_task)
    explain = _blocking(operations.explain)
    publish = _blocking(operations.publish)
    get_task = _blocking(operations.get_task)
    wait_for_result = _blocking(operations.wait_for_result)
    cancel = _blocking(operations.cancel)
    resolve = _blocking(operations.resolve)
    get_callback_secret = _blocking(operations.get_callback_secret)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncTaskClient:
    """`TaskClient` for asyncio."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, decimals: bool = False
    ) -> None:
        self._connection = AsyncConnection(url, token, decimals)

    invoke = _awaitable(operations.invoke)
    invoke_task = _awaitable(operations.invoke_task)
    explain = _awaitable(operations.explain)
    publish = _awaitable(operations.publish)
    get_task = _awaitable(operations.get_task)
    wait_for_result = _awaitable(operations.wait_for_result)
    cancel = _awaitable(operations.cancel)
    resolve = _awaitable(operations.resolve)
    get_callback_secret = _awaitable(operations.get_callback_secret)

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
