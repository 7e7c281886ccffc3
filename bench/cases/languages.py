"""One order priced in Python and in JavaScript, beside the same toolchain's wasi:http component."""

from cases.payload import SMALL
from harness import scripts, skillhost, wasmtime
from harness.compare import compare
from harness.plan import Plan
from harness.report import Table, stacked


def run(plan: Plan) -> Table:
    tables = {}
    for language in scripts.LANGUAGES:
        skill = scripts.skill(plan, language)
        with (
            skillhost.serve(plan) as host,
            wasmtime.serve(scripts.peer(plan, language), SMALL.payload) as peers,
        ):
            host.register(skill, **wasmtime.SAME_LIMITS)
            contenders = [host.contender(skill, SMALL.payload), *peers]
            tables[language] = compare(plan, contenders, SMALL.result)
    return stacked("Language", tables)
