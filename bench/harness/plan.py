"""What every case is given, and how one gives up."""

from dataclasses import dataclass
from pathlib import Path


class BenchError(Exception):
    """The run cannot give a figure that means anything."""


def wrong_answer(name: str, answer: object, expected: object) -> BenchError:
    return BenchError(
        f"{name} answered {answer!s:.500}, but the result should be {expected!s:.500}"
    )


@dataclass(frozen=True)
class Plan:
    skillhost: Path
    guests: Path
    seconds: int
    rounds: int
    baseline: Path | None = None
    """Another skillhost binary, for finding a regression."""

    def component(self, name: str) -> Path:
        return self.guests / f"{name}.wasm"
