"""Keeps the build's snapshot from giving every call the same random numbers."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

# By identity, since a subclass need not be hashable.
_unseeded: WeakValueDictionary[int, random.Random] = WeakValueDictionary()
_frozen: list[random.Random] = []


@contextmanager
def watching() -> Iterator[None]:
    """Notes the generators that the skill, or a library, makes with no seed of its own."""
    original, restore = random.Random.seed, random.Random.setstate

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None:
            _unseeded[id(self)] = self
        else:
            _unseeded.pop(id(self), None)
        original(self, a, version)

    def setstate(self: random.Random, state: tuple[Any, ...]) -> None:
        _unseeded.pop(id(self), None)
        restore(self, state)

    random.Random.seed = seed  # type: ignore[method-assign]
    random.Random.setstate = setstate  # type: ignore[method-assign]
    try:
        yield
    finally:
        random.Random.seed = original  # type: ignore[method-assign]
        random.Random.setstate = restore  # type: ignore[method-assign]
        _frozen.extend(_unseeded.values())


def reseed() -> None:
    random.seed()
    for generator in _frozen:
        generator.seed()
