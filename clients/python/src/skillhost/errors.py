"""One exception for each of the host's error codes, and for what can go wrong on the way to it."""

from collections.abc import Mapping
from typing import Any


class SkillhostError(Exception):
    """The base of every error here. A code that this version does not know raises it as it is."""

    code = ""

    def __init__(self, message: str, problem: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        #: The host's problem document or task. Empty when the error was made in this process.
        self.problem = problem or {}
        self.task_id: str | None = self.problem.get("task_id")
        self.attempts: list[dict[str, Any]] = self.problem.get("attempts", [])
        #: Where a value breaks its schema: `{"pointer", "detail"}` for each place.
        self.errors: list[dict[str, str]] = self.problem.get("errors", [])
        #: Whether the task may have had an effect, so that sending it again could repeat one.
        self.side_effects_possible = _has_possible_side_effects(self.problem)


class Unavailable(SkillhostError):
    """The same request may well succeed a moment later."""


class TaskFailed(SkillhostError):
    """The task was accepted, and ended with no result."""


class HostUnreachable(Unavailable):
    """No response came from a host. From `invoke` and `publish`: the task was never sent."""

    def __init__(self, message: str, *, may_have_arrived: bool = False) -> None:
        super().__init__(message)
        #: False if no connection was made.
        self.may_have_arrived = may_have_arrived


class RetryableError(SkillhostError):
    """Raised by a handler that has had no side effect, so that the host may retry the task."""


class StillRunning(SkillhostError, TimeoutError):
    """The wait is over and the task has not ended. It carries on."""


class Cancelled(TaskFailed):
    """Somebody cancelled the task."""


class Degraded(TaskFailed):
    """Every provider failed, and the operator has set a template to show instead."""

    code = "degraded"

    @property
    def degraded_response(self) -> Any:
        """The template, which need not fit the contract."""
        return self.problem.get("degraded_response")


class BadRequest(SkillhostError):
    """The request is malformed."""

    code = "bad_request"


class TooLarge(SkillhostError):
    """The request is over the host's size limit."""

    code = "too_large"


class Unauthorized(SkillhostError):
    """The token or credential is missing, unknown or revoked."""

    code = "unauthorized"


class Forbidden(SkillhostError):
    """The key may not do this."""

    code = "forbidden"


class NotFound(SkillhostError):
    """There is no such thing that this key may see."""

    code = "not_found"


class Conflict(SkillhostError):
    """The request does not fit the state that things are in."""

    code = "conflict"


class InvalidInput(SkillhostError):
    """The payload is at fault. A provider raises it to blame the caller and end the task."""

    code = "invalid_input"


class RateLimited(Unavailable):
    """The key or the task type is over its rate."""

    code = "rate_limited"


class Overloaded(Unavailable):
    """The host has no room for more."""

    code = "overloaded"


class NoProvider(Unavailable):
    """Nobody can run the task now."""

    code = "no_provider"


class StorageUnavailable(Unavailable):
    """The host cannot reach its store."""

    code = "storage_unavailable"


class SkillFailed(TaskFailed):
    """The provider crashed or reported a failure. A handler raises it to fail with a message."""

    code = "skill_failed"


class InvalidOutput(TaskFailed):
    """The result did not fit the contract."""

    code = "invalid_output"


class FuelExhausted(TaskFailed):
    """The skill used up its fuel."""

    code = "fuel_exhausted"


class MemoryExceeded(TaskFailed):
    """The skill went over its memory limit."""

    code = "memory_exceeded"


class OutcomeUnknown(TaskFailed):
    """The provider or the response was lost, so the task may or may not have run."""

    code = "outcome_unknown"

    def __init__(self, message: str, problem: Mapping[str, Any] | None = None) -> None:
        super().__init__(message, problem)
        self.side_effects_possible = True


class Timeout(TaskFailed):
    """The task's own `timeout_ms` ran out."""

    code = "timeout"


class MaxDepthExceeded(TaskFailed):
    """Too many tasks have called one another in a chain."""

    code = "max_depth_exceeded"


class Internal(SkillhostError):
    """A fault in the host. Its cause is in the host's log."""

    code = "internal"


def _has_possible_side_effects(problem: Mapping[str, Any]) -> bool:
    """`problem` is a problem document, or a stored task, which has the flag in its `error`."""
    error = problem.get("error")
    return bool((error if isinstance(error, Mapping) else problem).get("side_effects_possible"))


_BY_CODE = {
    kind.code: kind
    for base in (SkillhostError, Unavailable, TaskFailed)
    for kind in base.__subclasses__()
    if kind.code
}


def from_code(code: str, message: str, problem: Mapping[str, Any]) -> SkillhostError:
    """The exception for what the host said."""
    error_class = _BY_CODE.get(code, SkillhostError)
    # Callers retry on `Unavailable`, which must not repeat a side effect.
    if issubclass(error_class, Unavailable) and _has_possible_side_effects(problem):
        error_class = TaskFailed
    error = error_class(message, problem)
    error.code = code
    return error
