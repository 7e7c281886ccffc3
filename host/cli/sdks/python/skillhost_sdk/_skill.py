"""A plain function as a skill: its parameters are the payload's keys."""

import inspect
import json
from collections.abc import Callable
from dataclasses import MISSING
from types import ModuleType
from typing import Any, TypeVar, get_type_hints

from . import _docstring
from ._failure import InvalidInput
from ._hints import Forms, Member, Schema
from ._json import dumps
from ._readers import Misfit

_F = TypeVar("_F", bound=Callable[..., object])
_MARK = "__skillhost_skill__"


def skill(function: _F) -> _F:
    """Marks the function that callers reach. It is returned as it is, so tests can call it."""
    setattr(function, _MARK, True)
    return function


class Function:
    def __init__(self, function: Callable[..., object]) -> None:
        if inspect.iscoroutinefunction(function):
            raise TypeError(
                "it is async, and a skill has no event loop: write a plain `def`"
            )
        self._function = function
        self._summary, notes = _docstring.parse(function.__doc__)
        hints = get_type_hints(function, include_extras=True)
        members = [
            _member(one, hints)
            for one in inspect.signature(function).parameters.values()
        ]
        inputs, outputs = Forms(is_input=True), Forms(is_input=False)
        arguments = inputs.record(members, notes, dict)
        self._read = arguments.read
        self._input = inputs.whole(arguments)
        self._output = outputs.whole(outputs.of(hints.get("return", Any)))

    def contract(self) -> Schema:
        return {
            "description": self._summary or None,
            "input_schema": self._input,
            "output_schema": self._output,
        }

    def call(self, payload: str) -> str:
        try:
            arguments = self._read(json.loads(payload))
        except Misfit as misfit:
            raise InvalidInput(f"{misfit.pointer or 'the payload'}: {misfit}") from None
        return dumps(self._function(**arguments))


def _member(parameter: inspect.Parameter, hints: dict[str, Any]) -> Member:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise TypeError(
            f"{parameter.name}: each parameter must be one that a key can name"
        )
    required = parameter.default is parameter.empty
    hint = hints.get(parameter.name, Any)
    return Member(
        parameter.name, hint, required, MISSING if required else parameter.default
    )


def marked_in(module: ModuleType) -> Function:
    marked = {
        value for value in vars(module).values() if getattr(value, _MARK, None) is True
    }
    if len(marked) != 1:
        raise TypeError(
            f"skill.py must have one function marked with @skill, and has {len(marked)}"
        )
    function = marked.pop()
    try:
        return Function(function)
    except TypeError as error:
        raise TypeError(f"{function.__name__} cannot be a skill: {error}") from None
