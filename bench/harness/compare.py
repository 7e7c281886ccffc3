"""Measures servers that do the same work, side by side."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from statistics import median

from harness import wrk
from harness.plan import Plan, wrong_answer
from harness.report import Table, progress
from harness.request import Request

WARM_UP_SECONDS = 1


@dataclass(frozen=True)
class Contender:
    name: str
    request: Request
    result_field: str | None = None
    """The dotted path of the result, for a server that wraps it."""
    during: Callable[[], AbstractContextManager[object]] = nullcontext
    """Other load, which runs in this contender's rounds only."""
    bodies: Sequence[str] = ()
    """Sent in turn, in place of the request's own."""


def compare(
    plan: Plan,
    contenders: Sequence[Contender],
    expected: object,
    connections: int = wrk.CONNECTIONS,
    one_peer: bool = False,
) -> Table:
    """Ratios are of the first contender to each other, or with `one_peer` of each to the last."""
    for contender in contenders:
        check(contender, expected)
    for contender in contenders:
        wrk.measure(contender.request, WARM_UP_SECONDS, connections, contender.bodies)

    samples: dict[str, list[wrk.Sample]] = {contender.name: [] for contender in contenders}
    # Taking turns spreads the machine's drift over every contender.
    for number in range(1, plan.rounds + 1):
        for contender in contenders:
            with contender.during():
                sample = wrk.measure(contender.request, plan.seconds, connections, contender.bodies)
            samples[contender.name].append(sample)
            progress(f"round {number}, {contender.name}: {sample.calls_per_second:,.0f} calls/s")

    for contender in contenders:
        check(contender, expected)
    return _table(samples, contenders[-1 if one_peer else 0].name, connections, one_peer)


def check(contender: Contender, expected: object) -> None:
    for body in contender.bodies or [contender.request.body]:
        result = answer = replace(contender.request, body=body).json()
        for field in contender.result_field.split(".") if contender.result_field else []:
            result = result.get(field, {})
        if result != expected:
            raise wrong_answer(contender.name, answer, expected)


def _table(
    samples: dict[str, list[wrk.Sample]], base: str, connections: int, inverse: bool
) -> Table:
    base_rate = median(sample.calls_per_second for sample in samples[base])
    rows = []
    for name, rounds in samples.items():
        rates = [sample.calls_per_second for sample in rounds]
        ratio = median(rates) / base_rate if inverse else base_rate / median(rates)
        rows.append(
            [
                name,
                f"{median(rates):,.0f}",
                f"{min(rates):,.0f} to {max(rates):,.0f}",
                f"{median(sample.p99_ms for sample in rounds):.2f}",
                "" if name == base else f"{ratio:.2f}",
            ]
        )
    terms = f"this / {base}" if inverse else f"{base} / this"
    header = ["Server", "Calls/s", "Range", "p99 (ms)", f"Ratio ({terms})"]
    return Table(header, rows, f"Load: `wrk {' '.join(wrk.flags(connections))}`.")
