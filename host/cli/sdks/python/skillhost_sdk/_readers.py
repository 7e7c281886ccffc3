"""Make typed values from parsed JSON. They check as they go, which is how a union finds its type."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, is_typeddict

Reader = Callable[[Any], Any]


class Misfit(Exception):
    """A value that is not of its type. `pointer` finds it."""

    pointer = ""

    def within(self, step: object) -> "Misfit":
        self.pointer = f"/{step}{self.pointer}"
        return self


def _within(step: object, read: Reader, value: object) -> Any:
    try:
        return read(value)
    except Misfit as misfit:
        raise misfit.within(step) from None


def _require(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise Misfit(f"expected {kind.__name__}, not {type(value).__name__}")
    return value


def anything(value: object) -> object:
    return value


class _Scalar:
    """Takes a value of `kind` as it is, so containers can skip the call for one."""

    def __init__(self, kind: type, convert: Reader | None = None) -> None:
        self.kind = kind
        self._convert = convert

    def __call__(self, value: object) -> Any:
        return _require(self.kind, self._convert(value) if self._convert else value)


def _taken_as_is(read: Reader) -> type | None:
    return read.kind if isinstance(read, _Scalar) else None


exactly = _Scalar
# JSON Schema counts 2.0 as an integer.
integer = _Scalar(int, lambda v: int(v) if type(v) is float and v.is_integer() else v)
number = _Scalar(float, lambda v: float(v) if type(v) is int else v)


def text(parse: Callable[[str], object]) -> Reader:
    def read(value: object) -> object:
        try:
            return parse(_require(str, value))
        except (ValueError, ArithmeticError) as error:
            raise Misfit(error) from None

    return read


def choice(values: list[object], choices: Sequence[object]) -> Reader:
    def read(value: object) -> object:
        for known, chosen in zip(values, choices, strict=True):
            if known == value and isinstance(known, bool) == isinstance(value, bool):
                return chosen
        raise Misfit(f"expected one of {values}")

    return read


def union(readers: list[Reader]) -> Reader:
    def read(value: object) -> object:
        misfits = []
        for reader in readers:
            try:
                return reader(value)
            except Misfit as misfit:
                misfits.append(misfit)
        raise max(misfits, key=lambda misfit: len(misfit.pointer))

    return read


def array(item: Reader, make: Callable[[Iterable[object]], object]) -> Reader:
    as_is = _taken_as_is(item)

    def read(value: object) -> object:
        items: list[object] = []
        given = _require(list, value)
        try:
            for one in given:
                items.append(one if type(one) is as_is else item(one))
        except Misfit as misfit:
            raise misfit.within(len(items)) from None
        return make(items)

    return read


def fixed(items: list[Reader]) -> Reader:
    def read(value: Any) -> object:
        if len(_require(list, value)) != len(items):
            raise Misfit(f"expected {len(items)} items")
        return tuple(_within(n, item, value[n]) for n, item in enumerate(items))

    return read


def mapping(item: Reader) -> Reader:
    return lambda value: {
        key: _within(key, item, one) for key, one in _require(dict, value).items()
    }


def fields(
    readers: dict[str, Reader], required: list[str], make: Callable[..., object]
) -> Reader:
    steps = [(name, read, _taken_as_is(read)) for name, read in readers.items()]
    needed = set(required)
    # Calling a TypedDict only makes a copy, and slowly.
    is_plain = make is dict or is_typeddict(make)

    def read(value: Any) -> object:
        if type(value) is not dict or not value.keys() >= needed:
            _require(dict, value)
            raise Misfit(f"{next(n for n in required if n not in value)} is missing")
        found = {}
        for name, reader, as_is in steps:
            if name in value:
                one = value[name]
                found[name] = one if type(one) is as_is else _within(name, reader, one)
        return found if is_plain else make(**found)

    return read
