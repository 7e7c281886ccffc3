"""Type hints to JSON Schemas, and to the functions that make such values from parsed JSON."""

import dataclasses
import json
import typing
from base64 import b64decode
from collections import abc
from collections.abc import Callable
from dataclasses import MISSING, dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, get_args, get_origin
from uuid import UUID

from . import _docstring, _readers
from ._json import dumps
from ._readers import Reader

Schema = dict[str, Any]

_PLAIN: dict[object, str] = {str: "string", bool: "boolean", NoneType: "null"}
_DECIMAL = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_TEXT: dict[object, tuple[Schema, Callable[[str], object]]] = {
    bytes: ({"contentEncoding": "base64"}, lambda text: b64decode(text, validate=True)),
    date: ({"format": "date"}, date.fromisoformat),
    datetime: ({"format": "date-time"}, datetime.fromisoformat),
    time: ({"format": "time"}, time.fromisoformat),
    UUID: ({"format": "uuid"}, UUID),
    Decimal: ({"pattern": _DECIMAL}, Decimal),
}
_ARRAYS: dict[object, Callable[[Any], object]] = {
    list: list,
    abc.Sequence: list,
    tuple: tuple,
    set: set,
    abc.Set: set,
    frozenset: frozenset,
}


@dataclass
class Form:
    schema: Schema
    read: Reader


@dataclass
class Member:
    """A parameter, or a field of a class."""

    name: str
    hint: object
    required: bool
    #: `MISSING` if there is none.
    default: object


class Forms:
    """The forms of one schema: a function's input, or its output."""

    def __init__(self, *, is_input: bool) -> None:
        self._is_input = is_input
        self._open: list[type] = []
        self._recursive: dict[type, str] = {}
        self._readers: dict[type, Reader] = {}
        self._definitions: Schema = {}

    def whole(self, form: Form) -> Schema:
        return form.schema | ({"$defs": self._definitions} if self._definitions else {})

    def of(self, hint: Any) -> Form:
        hint = NoneType if hint is None else hint
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if origin in (Any, object):
            return Form({}, _readers.anything)
        if origin is Annotated:
            return self._annotated(arguments[0], arguments[1:])
        if origin in (Required, NotRequired):
            return self.of(arguments[0])
        if type(hint).__name__ == "TypeAliasType":
            return self._named(hint, lambda: self.of(hint.__value__))
        if isinstance(hint, typing.NewType):
            return self.of(hint.__supertype__)
        if origin in (typing.Union, UnionType):
            forms = [self.of(choice) for choice in arguments]
            return Form(
                {"anyOf": [form.schema for form in forms]},
                _readers.union([form.read for form in forms]),
            )
        if origin is Literal:
            return _choice(arguments)
        if isinstance(hint, type) and issubclass(hint, Enum):
            return _choice(tuple(hint))
        if dataclasses.is_dataclass(hint) or typing.is_typeddict(hint):
            return self._named(hint, lambda: self._class(hint))
        return self._container(origin, arguments) or _scalar(hint)

    def record(
        self, members: list[Member], notes: dict[str, str], make: Callable[..., Any]
    ) -> Form:
        properties, readers = {}, {}
        for member in members:
            try:
                form = self.of(member.hint)
            except TypeError as error:
                raise TypeError(f"{member.name}: {error}") from None
            schema = dict(form.schema)
            if member.name in notes:
                schema["description"] = notes[member.name]
            # The host fills a default in, and the function's own None needs no help.
            if (
                self._is_input
                and member.default is not MISSING
                and member.default is not None
            ):
                schema["default"] = json.loads(dumps(member.default))
            properties[member.name], readers[member.name] = schema, form.read
        required = [member.name for member in members if member.required]
        schema = {"type": "object", "properties": properties, "required": required}
        return Form(schema, _readers.fields(readers, required, make))

    def _annotated(self, hint: Any, notes: tuple[Any, ...]) -> Form:
        form = self.of(hint)
        for note in notes:
            if isinstance(note, str | dict):
                form.schema = form.schema | (
                    {"description": note} if isinstance(note, str) else note
                )
        return form

    def _container(self, origin: Any, arguments: tuple[Any, ...]) -> Form | None:
        if origin is tuple and arguments and arguments[-1] is not ...:
            forms = [self.of(item) for item in arguments]
            each = {
                "prefixItems": [form.schema for form in forms],
                "minItems": len(forms),
                "maxItems": len(forms),
            }
            return Form(
                {"type": "array"} | each, _readers.fixed([form.read for form in forms])
            )
        if origin in _ARRAYS:
            item, make = self.of(arguments[0] if arguments else Any), _ARRAYS[origin]
            unique = {"uniqueItems": True} if make in (set, frozenset) else {}
            return Form(
                {"type": "array", "items": item.schema, **unique},
                _readers.array(item.read, make),
            )
        if origin in (dict, abc.Mapping):
            key, value = arguments or (str, Any)
            if key is not str:
                raise TypeError("the keys of a JSON object are str")
            item = self.of(value)
            return Form(
                {"type": "object", "additionalProperties": item.schema},
                _readers.mapping(item.read),
            )
        return None

    def _named(self, named: Any, spell_out: Callable[[], Form]) -> Form:
        """Spells a type out where it is used, and refers to it only from within itself."""
        if named in self._open:
            name = self._recursive.setdefault(named, f"type{len(self._recursive) + 1}")
            return Form(
                {"$ref": f"#/$defs/{name}"}, lambda value: self._readers[named](value)
            )
        self._open.append(named)
        form = spell_out()
        self._open.pop()
        if named in self._recursive:
            self._definitions[self._recursive[named]], self._readers[named] = (
                form.schema,
                form.read,
            )
        return form

    def _class(self, cls: Any) -> Form:
        hints = typing.get_type_hints(cls, include_extras=True)
        if typing.is_typeddict(cls):
            members = [
                Member(name, hint, _is_required(cls, name, hint), MISSING)
                for name, hint in hints.items()
            ]
        else:
            members = [
                Member(
                    field.name,
                    hints[field.name],
                    not (self._is_input and _has_default(field)),
                    field.default,
                )
                for field in dataclasses.fields(cls)
                if field.init or not self._is_input
            ]
        # A dataclass with no docstring is given its signature as one.
        is_own = not (cls.__doc__ or "").startswith(f"{cls.__name__}(")
        summary, notes = _docstring.parse(cls.__doc__ if is_own else None)
        form = self.record(members, notes, cls)
        if summary:
            form.schema["description"] = summary
        return form


def _has_default(field: "dataclasses.Field[Any]") -> bool:
    return field.default is not MISSING or field.default_factory is not MISSING


def _is_required(cls: Any, name: str, hint: object) -> bool:
    # The class's own list is wrong where annotations are postponed.
    marker = get_origin(hint)
    return marker is Required or (
        marker is not NotRequired and name in cls.__required_keys__
    )


def _choice(choices: tuple[Any, ...]) -> Form:
    values = json.loads(dumps(choices))
    kind = {"type": "string"} if all(isinstance(value, str) for value in values) else {}
    return Form({**kind, "enum": values}, _readers.choice(values, choices))


def _scalar(hint: Any) -> Form:
    if hint is int:
        return Form({"type": "integer"}, _readers.integer)
    if hint is float:
        return Form({"type": "number"}, _readers.number)
    if hint in _PLAIN:
        return Form({"type": _PLAIN[hint]}, _readers.exactly(hint))
    if hint in _TEXT:
        schema, parse = _TEXT[hint]
        return Form({"type": "string"} | schema, _readers.text(parse))
    raise TypeError(
        f"{getattr(hint, '__name__', hint)} has no JSON form: use a dataclass, a TypedDict or a built-in type"
    )
