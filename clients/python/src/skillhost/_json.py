"""JSON that rounds no number."""

import dataclasses
import json
from datetime import date, time
from decimal import Decimal, InvalidOperation
from typing import Any
from uuid import UUID

import simplejson


def dumps(value: Any) -> bytes:
    # Only a lone surrogate needs the escape, and Python spells it as JSON does.
    return _ENCODER.encode(value).encode(errors="backslashreplace")


def loads(body: bytes, *, decimals: bool = False) -> Any:
    """A fraction is a Decimal if `decimals` is set, or if a float would change its value."""
    return (_DECIMALS if decimals else _FRACTIONS).decode(body.decode("utf-8-sig"))


def with_floats(value: Any) -> Any:
    """What was read with `decimals`, as it would have been read without."""
    if isinstance(value, dict):
        return {key: with_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_floats(item) for item in value]
    return _narrow(value) if isinstance(value, Decimal) else value


def _fraction(text: str) -> float | Decimal:
    # A float holds any 15 digits, unless an exponent takes them out of its range.
    if len(text) <= 16 and "e" not in text and "E" not in text:
        return float(text)
    return _narrow(_decimal(text))


def _narrow(number: Decimal) -> float | Decimal:
    nearest = float(number)
    return nearest if Decimal(repr(nearest)) == number else number


def _decimal(text: str) -> Decimal:
    try:
        return Decimal(text)
    except InvalidOperation:
        # An exponent of 19 digits or more. Raising would lose the whole message around it.
        return Decimal(float(text))


def _plain(value: object) -> object:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON: convert it first")


# The standard library cannot write a Decimal as a number.
_ENCODER = simplejson.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain
)
_DECIMALS = json.JSONDecoder(parse_float=_decimal)
_FRACTIONS = json.JSONDecoder(parse_float=_fraction)
