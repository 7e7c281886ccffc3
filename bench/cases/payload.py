"""1 MB in and out. skillhost checks every item against a schema both ways, and the peer does not."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness import skillhost, wasmtime
from harness.baseline import compare_with_baseline
from harness.compare import compare
from harness.plan import Plan
from harness.report import Table, stacked

SKILL = "batch_skill"
KB, MB = 1000, 1_000_000
ITEMS = ["lamp", "desk", "café chair", "shelf", "rug", "台灯"]
ORDER_BYTES = 51
LINE = 'Leave it at the café by the "side door", and ring twice before noon on a weekday.\n'


@dataclass(frozen=True)
class Batch:
    payload: dict[str, Any]
    result: dict[str, Any]


def objects(size: int) -> Batch:
    chance, orders, quotes = random.Random(1), [], []
    for _ in range(size // ORDER_BYTES):
        item, quantity, cents = (
            chance.choice(ITEMS),
            chance.randint(1, 30),
            10 * chance.randint(1, 9999),
        )
        discounted = quantity >= 10
        total = cents * quantity * (9 if discounted else 10) // 10
        orders.append({"item": item, "quantity": quantity, "unit_price": cents / 100})
        quotes.append({"item": item, "total": total / 100, "discounted": discounted})
    return Batch(
        {"note": "Ring twice.", "orders": orders}, {"note": "Ring twice.", "quotes": quotes}
    )


def string(size: int) -> Batch:
    note = LINE * (size // len(LINE))
    return Batch({"note": note, "orders": []}, {"note": note, "quotes": []})


SHAPES: dict[str, Callable[[int], Batch]] = {"One string": string, "Small objects": objects}
SMALL = objects(100)


def run(plan: Plan) -> Table:
    tables = {}
    if plan.baseline:
        for shape, make in SHAPES.items():
            batch = make(MB)
            tables[shape] = compare_with_baseline(
                plan, plan.baseline, SKILL, batch.payload, batch.result
            )
        return stacked("Payload", tables)
    with skillhost.serve(plan) as host:
        host.register(SKILL, **wasmtime.SAME_LIMITS)
        for shape, make in SHAPES.items():
            batch = make(MB)
            with wasmtime.serve(plan.component("batch_peer"), batch.payload) as peers:
                contenders = [host.contender(SKILL, batch.payload), *peers]
                tables[shape] = compare(plan, contenders, batch.result)
    return stacked("Payload", tables)
