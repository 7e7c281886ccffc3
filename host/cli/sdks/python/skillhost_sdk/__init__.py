"""What Python skills are written with: mark one function in `skill.py` with `@skill`."""

from . import config, http, state
from ._calls import Context, call, context
from ._failure import Failed, Failure, InvalidInput, Unavailable
from ._skill import skill

__all__ = [
    "Context",
    "Failed",
    "Failure",
    "InvalidInput",
    "Unavailable",
    "call",
    "config",
    "context",
    "http",
    "skill",
    "state",
]
