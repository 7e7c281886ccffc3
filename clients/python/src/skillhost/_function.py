"""Turns a payload into a plain function's arguments."""

import inspect
import re
from collections.abc import Callable
from decimal import Decimal
from inspect import Parameter
from typing import Any

from ._json import with_floats
from .errors import InvalidInput


class Function:
    """A parameter takes the field of its name, `**rest` the others, and `(payload, /)` all."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        parameters = inspect.signature(function).parameters.values()
        self._whole = [p for p in parameters if p.kind is p.POSITIONAL_ONLY]
        self._named = {
            p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        }
        self._rest = next((p for p in parameters if p.kind is p.VAR_KEYWORD), None)
        if len(self._whole) > 1:
            raise TypeError(
                f"{function!r} has several positional-only parameters: "
                "it may have one, which takes the whole payload"
            )

    def __call__(self, payload: Any) -> Any:
        """`payload` holds every fraction as a Decimal."""
        fields = payload if isinstance(payload, dict) else {}
        missing = [n for n, p in self._named.items() if p.default is p.empty and n not in fields]
        if missing:
            raise InvalidInput(f"the payload must be an object that has: {', '.join(missing)}")
        named = {
            name: _as_declared(value, parameter)
            for name, value in fields.items()
            if (parameter := self._named.get(name, self._rest))
        }
        return self._function(*(_as_declared(payload, p) for p in self._whole), **named)


def _as_declared(value: Any, parameter: Parameter) -> Any:
    # Read as text, since an annotation may be a string that names what is not imported.
    words = set(re.findall(r"\w+", str(parameter.annotation)))
    if "Decimal" in words:
        return Decimal(value) if type(value) is int and "int" not in words else value
    if "float" in words and isinstance(value, Decimal):
        return float(value)
    return with_floats(value)
