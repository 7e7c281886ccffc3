"""The bindings that the build generates. Outside a component there are none."""

import importlib
from typing import Any

from ._failure import Unavailable

INTERFACES = (
    "atomics",
    "host",
    "logging",
    "outgoing_handler",
    "skillhost_skill_types",
    "streams",
    "wasi_config_store",
    "wasi_http_types",
    "wasi_keyvalue_store",
)

_loaded: dict[str, Any] = {}


class _NeverRaised(Exception):
    value: Any


#: What a WIT function's `err` is raised as.
Err: type[_NeverRaised] = _NeverRaised


def load() -> None:
    global Err
    Err = importlib.import_module("componentize_py_types").Err
    for name in INTERFACES:
        _loaded[name] = importlib.import_module(f"wit_world.imports.{name}")


def interface(name: str) -> Any:
    if not _loaded:
        raise Unavailable(
            "there is no host: run the skill with `skillhost run` or `skillhost test`"
        )
    return _loaded[name]


def case(variant: object) -> str:
    """The name of a WIT variant's case, such as `AccessDenied`."""
    return type(variant).__name__.partition("_")[2]
