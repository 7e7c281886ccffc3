"""The call that is running, and calls to other skills."""

import json
from dataclasses import dataclass
from typing import Any

from . import _host
from ._failure import Failed, InvalidInput, Unavailable
from ._json import dumps


@dataclass(frozen=True)
class Context:
    #: The same on every attempt at one task: use it to deduplicate side effects.
    task_id: str
    caller: str
    variant: str | None
    #: True once an earlier provider has failed.
    fallback: bool
    remaining_ms: int


def context() -> Context:
    """The call that is running."""
    own = _host.interface("host").context()
    return Context(
        own.task_id, own.caller, own.variant_name, own.fallback, own.remaining_ms
    )


def call(task_type: str, payload: object) -> Any:
    """Routes a task that the manifest lists in `calls`, and returns its result."""
    try:
        return json.loads(_host.interface("host").call(task_type, dumps(payload)))
    except _host.Err as error:
        kinds = {
            "InvalidInput": InvalidInput,
            "Unavailable": Unavailable,
            "Failed": Failed,
        }
        raise kinds[_host.case(error.value)](error.value.value) from None
