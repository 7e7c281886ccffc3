"""What a client can do, written once for the blocking client and the async one."""

import math
import secrets
import time
from typing import Any, Unpack
from urllib.parse import quote
from uuid import UUID

from ._transport import Operation, Request
from ._types import Task, TaskOptions
from .errors import (
    HostUnreachable,
    Internal,
    OutcomeUnknown,
    SkillhostError,
    StorageUnavailable,
    Unavailable,
)

DIRECT_TIMEOUT_MS = 60_000

#: Seconds. Under the minute after which proxies tend to close a quiet connection.
ONE_WAIT = 50.0

#: Seconds for which a wait with no timeout bears a host that does not answer.
LONGEST_OUTAGE = 60.0
RETRY_DELAY = 0.5

#: Seconds before each attempt to publish a task. They add up to about 13.
PUBLISH_DELAYS = (0, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4)


def invoke(task_type: str, payload: Any, **options: Unpack[TaskOptions]) -> Operation[Any]:
    """Runs a task now and returns its result. Nothing is stored."""
    return (yield from invoke_task(task_type, payload, **options)).result()


def invoke_task(task_type: str, payload: Any, **options: Unpack[TaskOptions]) -> Operation[Task]:
    """As `invoke`, but returns the whole task, which says who answered and what it cost."""
    wait = (options.get("timeout_ms") or DIRECT_TIMEOUT_MS) / 1000
    try:
        outcome = yield Request("POST", "invoke", _body(task_type, payload, options), wait=wait)
    except HostUnreachable as error:
        if error.may_have_arrived:
            raise OutcomeUnknown(f"the task may have run: {error}") from error
        raise
    return Task(outcome)


def explain(
    task_type: str, payload: Any, **options: Unpack[TaskOptions]
) -> Operation[dict[str, Any]]:
    """Says who would run a task, and why each other provider would not."""
    return dict((yield Request("POST", "explain", _body(task_type, payload, options))))


def publish(
    task_type: str,
    payload: Any,
    *,
    task_id: str | None = None,
    idempotency_key: str | None = None,
    **options: Unpack[TaskOptions],
) -> Operation[str]:
    """Stores a task and returns its id.

    The same `task_id` or `idempotency_key` gives the same task; with neither, an id is generated.
    The request is retried if its response is lost. If it is still not known whether the task was
    stored, this raises `OutcomeUnknown`: publish again with that error's `task_id`.
    """
    headers = {}
    if idempotency_key is not None:
        if not (idempotency_key.isascii() and idempotency_key.isprintable()):
            raise ValueError("an idempotency_key is printable ASCII text")
        headers["idempotency-key"] = idempotency_key
    elif task_id is None:
        # Not beside a key: a second call with that key and a new id would be a conflict.
        task_id = _generate_task_id()
    body = _body(task_type, payload, options)
    if task_id is not None:
        body["task_id"] = task_id
    try:
        return Task((yield from _publish_with_retries(body, headers))).task_id
    except SkillhostError as error:
        error.task_id = error.task_id or task_id
        raise


def _publish_with_retries(body: dict[str, Any], headers: dict[str, str]) -> Operation[Any]:
    """Once an attempt may have stored the task, only a success settles its outcome."""
    may_be_stored = False
    for delay in PUBLISH_DELAYS:
        try:
            return (yield Request("POST", "tasks", body, headers, delay=delay))
        except SkillhostError as error:
            last_error = error
        # The host also reports a commit whose result it did not receive as `storage_unavailable`.
        may_be_stored |= isinstance(last_error, StorageUnavailable | Internal) or (
            isinstance(last_error, HostUnreachable) and last_error.may_have_arrived
        )
        if not may_be_stored:
            raise last_error
        if not isinstance(last_error, Unavailable | Internal):
            break
    identity = f"task_id={body['task_id']!r}" if "task_id" in body else "the same idempotency_key"
    raise OutcomeUnknown(
        f"the task may have been stored, so publish it again only with {identity}: {last_error}"
    ) from last_error


def _generate_task_id() -> str:
    """Returns a version 7 UUID (RFC 9562), because the host lists tasks in the order of their ids."""
    milliseconds, version, variant = time.time_ns() // 1_000_000, 7, 0b10
    high_bits = milliseconds << 16 | version << 12 | secrets.randbits(12)
    return str(UUID(int=high_bits << 64 | variant << 62 | secrets.randbits(62)))


def get_task(task_id: str) -> Operation[Task]:
    """Returns a stored task as it is now."""
    return Task((yield Request("GET", _path(task_id))))


def wait_for_result(task_id: str, timeout: float | None = None) -> Operation[Any]:
    """Returns a stored task's result once it has one, waiting through a restart of the host.

    Raises `StillRunning` after `timeout` seconds.
    """
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    down_since = None
    while True:
        delay = 0 if down_since is None else RETRY_DELAY
        wait = max(0, min(ONE_WAIT, deadline - time.monotonic() - delay))
        path = f"{_path(task_id)}?wait_ms={math.ceil(wait * 1000)}"
        try:
            task = Task((yield Request("GET", path, wait=wait, delay=delay)))
        except Unavailable as error:
            error.task_id = task_id
            now = time.monotonic()
            down_since = down_since or now
            if now >= (down_since + LONGEST_OUTAGE if timeout is None else deadline):
                raise
            continue
        down_since = None
        if task.has_ended or time.monotonic() >= deadline:
            return task.result()


def cancel(task_id: str) -> Operation[Task]:
    """Cancels a stored task."""
    return Task((yield Request("POST", f"{_path(task_id)}/cancel")))


def resolve(task_id: str, result: Any) -> Operation[Task]:
    """Gives an escalated task a person's result."""
    return Task((yield Request("POST", f"{_path(task_id)}/resolve", {"result": result})))


def get_callback_secret() -> Operation[str]:
    """Returns the secret that signs the callbacks of this key's tasks, for `verify_callback`."""
    return str((yield Request("GET", "callback-secret"))["secret"])


def _body(task_type: str, payload: Any, options: TaskOptions) -> dict[str, Any]:
    return {"task_type": task_type, "payload": payload, **options}


def _path(task_id: str) -> str:
    return f"tasks/{quote(task_id, safe='')}"
