"""Publish a durable task and wait for its result, beside Restate with the same Node handler.

Restate may run a handler again after a crash, so skillhost is told that the agent is idempotent.
"""

from pathlib import Path

from cases.invoke import ORDER, QUOTE, SKILL
from cases.proxy import TASK_TYPE
from harness import isolated, process, restate, skillhost, wrk
from harness.compare import Contender, compare
from harness.plan import BenchError, Plan
from harness.report import Table, stacked
from harness.request import HOST, Request

CONNECTIONS = (32, 256)
HANDLER = Path(__file__).with_name("durable_handler.cjs")


def run(plan: Plan) -> Table:
    # Restate looks for updates even with its telemetry off.
    return isolated.call(_measure, plan, restate.install())


def _measure(plan: Plan, peer: restate.Installation) -> Table:
    agent_port, service_port = process.free_port(), process.free_port()
    handler = [str(peer.node), str(HANDLER), str(agent_port), str(service_port)]
    with (
        process.server(handler, Request(agent_port, "/ready"), {"NODE_PATH": str(peer.modules)}),
        restate.serve(peer, f"http://{HOST}:{service_port}") as ingress_port,
        skillhost.serve(plan) as host,
    ):
        contender = Contender(peer.name, Request.post(ingress_port, "/orders/quote", ORDER))
        return beside(plan, host, agent_port, [contender])


def beside(plan: Plan, host: skillhost.Skillhost, agent_port: int, peers: list[Contender]) -> Table:
    """Ratios are to the last peer."""
    host.add_agent("quoter", f"http://{HOST}:{agent_port}/", TASK_TYPE)
    host.register(SKILL)
    contenders = [
        publisher("skillhost, Node handler", host, TASK_TYPE, ORDER),
        publisher("skillhost, local skill", host, SKILL, ORDER),
        *peers,
    ]
    tables = {str(n): compare(plan, contenders, QUOTE, n, one_peer=True) for n in CONNECTIONS}
    # A task that failed is read with 200, so wrk cannot tell.
    if failed := host.get("tasks?status=failed&limit=1").json()["tasks"]:
        raise BenchError(f"a task failed under load: {failed[0]}")
    load = " ".join(wrk.flags("CONNECTIONS"))
    return stacked("Connections", tables, f"Load: `wrk {load}`.")


def publisher(name: str, host: skillhost.Skillhost, task_type: str, payload: object) -> Contender:
    # The wait is longer than wrk's, so a task that does not end is an error and never a 202.
    request = host.post("tasks?wait_ms=60000", {"task_type": task_type, "payload": payload})
    return Contender(name, request, result_field="result")
