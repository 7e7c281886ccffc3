"""Runs the function for a task, and says what became of it."""

import asyncio
import inspect
import logging
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from . import _json
from ._context import serving
from ._function import Function
from ._types import Assignment, Capability
from .errors import InvalidInput, MaxDepthExceeded, RetryableError, SkillFailed, SkillhostError

log = logging.getLogger("skillhost")

#: The host keeps no more of a failure's message.
LONGEST_MESSAGE = 2000

Handler: TypeAlias = Callable[..., Any]
# A map's keys are names or capabilities. Keys are invariant, so a union would refuse a plain dict.
Provides: TypeAlias = str | Capability | Sequence[str | Capability] | Mapping[Any, Handler]


@dataclass(frozen=True)
class Failure:
    """The report of a failed attempt. The task's caller can read `message`."""

    code: str
    message: str
    #: True only if the attempt is known to have had no side effect.
    retryable: bool = False

    @classmethod
    def from_exception(cls, error: BaseException, task: Assignment) -> "Failure":
        """Classifies an exception that the handler of `task` raised."""
        # An error from a nested call has a `problem`. It describes that call, and says nothing
        # about this task's payload or about what the handler had already done.
        is_deliberate = (
            isinstance(error, InvalidInput | RetryableError | SkillFailed) and not error.problem
        )
        if not isinstance(error, SkillhostError) or not (
            is_deliberate or isinstance(error, MaxDepthExceeded)
        ):
            return cls.log_and_redact(f"the handler raised {type(error).__name__}", error, task)
        # The host cannot read a lone surrogate, as a file name in a message may hold.
        message = str(error)[:LONGEST_MESSAGE].encode(errors="replace").decode()
        if isinstance(error, RetryableError):
            return cls(SkillFailed.code, message, retryable=True)
        return cls(error.code, message)

    @classmethod
    def log_and_redact(cls, summary: str, error: BaseException, task: Assignment) -> "Failure":
        """Logs `error`, whose text may contain secrets, and reports `summary` and a reference."""
        reference = secrets.token_hex(8)
        log.error(
            "the %s task %s failed: %s (reference %s)",
            task.task_type,
            task.task_id,
            summary,
            reference,
            exc_info=error,
        )
        return cls(SkillFailed.code, f"{summary}: see the provider's log (reference {reference})")


class Handlers:
    """What a node provides, and the function for each task type, if it has functions."""

    def __init__(self, provides: Provides, function: Handler | None) -> None:
        if isinstance(provides, Mapping):
            if function is not None:
                raise TypeError("pass a map of task types to functions, or a function, not both")
            pairs: list[tuple[str | Capability, Handler | None]] = list(provides.items())
        else:
            several = [provides] if isinstance(provides, str | Capability) else provides
            pairs = [(capability, function) for capability in several]
        capabilities = [Capability(c) if isinstance(c, str) else c for c, _ in pairs]
        #: As sent to the host, with the fields that have their default omitted.
        self.capabilities = [
            {name: value for name, value in vars(capability).items() if value not in (None, False)}
            for capability in capabilities
        ]
        self.functions: dict[str, Function] = {}
        for capability, (_, handler) in zip(capabilities, pairs, strict=True):
            if handler is None:
                continue
            if function is None and capability.task_type in self.functions:
                raise ValueError(f"{capability.task_type} has two functions: a node takes one")
            self.functions[capability.task_type] = Function(handler)

    def answer(
        self, task: Assignment, headers: Mapping[str, str], loop: asyncio.AbstractEventLoop
    ) -> bytes | Failure:
        """The result as JSON. Blocks while the function runs; an async one runs on `loop`."""
        try:
            with serving(headers, replace(task, payload=_json.with_floats(task.payload))):
                result = self.functions[task.task_type](task.payload)
                if inspect.isawaitable(result):
                    result = _finish(result, loop).result()
        except BaseException as error:  # noqa: BLE001 - reported to the host.
            return Failure.from_exception(error, task)
        try:
            return _json.dumps(result)
        except BaseException as error:  # noqa: BLE001 - reported to the host.
            # The handler has finished, so no exception from here means "no side effect".
            return Failure.log_and_redact("the result cannot be serialised as JSON", error, task)


def _finish(result: Awaitable[Any], loop: asyncio.AbstractEventLoop) -> Future[Any]:
    async def wait() -> Any:
        try:
            return await result
        except SystemExit as error:
            # It would stop the loop, and every other task on it.
            raise RuntimeError(f"the function called sys.exit({error.code!r})") from error

    return asyncio.run_coroutine_threadsafe(wait(), loop)
