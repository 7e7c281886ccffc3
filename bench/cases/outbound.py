"""As `invoke`, but each call first gets an exchange rate from nginx.

`wasmtime serve` opens a connection for each request. Linux reuses loopback ports in TIME_WAIT
unless `net.ipv4.tcp_tw_reuse` is 0. Where the ports do run out, its calls fail and the run stops.
"""

from cases.invoke import ORDER, QUOTE
from harness import nginx, skillhost, wasmtime
from harness.compare import compare
from harness.plan import Plan
from harness.report import Table

SKILL = "outbound_skill"
RATES = """location = /rate { default_type application/json; return 200 '{"rate":7.2}'; }"""
CONVERTED_QUOTE = {**QUOTE, "total": 1516.32}


def run(plan: Plan) -> Table:
    with nginx.serve(RATES) as rates_server:
        origin = f"http://{rates_server}"
        payload = {"order": ORDER, "rates_server": rates_server}
        with (
            skillhost.serve(plan, f'[skills.{SKILL}]\nallowed_hosts = ["{origin}"]\n') as host,
            wasmtime.serve(plan.component("outbound_peer"), payload) as peers,
        ):
            host.register(
                SKILL,
                network_access=True,
                allowed_hosts=[origin],
                **wasmtime.SAME_LIMITS,
            )
            return compare(plan, [host.contender(SKILL, payload), *peers], CONVERTED_QUOTE)
