"""A small JSON object in and out, with a fresh instance for each call."""

from harness import build, process, skillhost, wasmtime
from harness.baseline import compare_with_baseline
from harness.compare import Contender, compare
from harness.plan import Plan
from harness.report import Table
from harness.request import HOST, Request

SKILL = "invoke_skill"
ORDER = {"item": "lamp", "quantity": 12, "unit_price": 19.5}
QUOTE = {"item": "lamp", "total": 210.6, "discounted": True}


def run(plan: Plan) -> Table:
    if plan.baseline:
        return compare_with_baseline(plan, plan.baseline, SKILL, ORDER, QUOTE)
    native = Request.post(process.free_port(), "/", ORDER)
    with (
        process.server([build.native(), f"{HOST}:{native.port}"], native),
        skillhost.serve(plan) as host,
        wasmtime.serve(plan.component("invoke_peer"), ORDER) as peers,
    ):
        host.register(SKILL, **wasmtime.SAME_LIMITS)
        ceiling = Contender("axum, native", native)
        return compare(plan, [host.contender(SKILL, ORDER), *peers, ceiling], QUOTE)
