"""A call to a remote agent, beside nginx proxying to the same upstream."""

import json

from cases.invoke import ORDER, QUOTE
from harness import nginx, skillhost
from harness.compare import Contender, compare
from harness.plan import Plan
from harness.report import Table
from harness.request import Request

TASK_TYPE = "orders.quote"
AGENT = f"location / {{ default_type application/json; return 200 '{json.dumps(QUOTE)}'; }}"
"""An agent that costs as little as one can, so that the figure is the proxy's."""
PROXY = """location / {
    proxy_pass http://agent;
    proxy_http_version 1.1;
    proxy_set_header Connection "";
}"""


def run(plan: Plan) -> Table:
    with nginx.serve(AGENT) as agent:
        pool = f"upstream agent {{ server {agent}; keepalive 64; keepalive_requests 1000000; }}"
        # A worker for each core, as skillhost has a thread for each.
        with skillhost.serve(plan) as host, nginx.serve(PROXY, pool, workers="auto") as proxy:
            host.add_agent("quoter", f"http://{agent}/", TASK_TYPE)
            peer = Contender("nginx", Request.post(int(proxy.rpartition(":")[2]), "/", ORDER))
            return compare(plan, [host.contender(TASK_TYPE, ORDER), peer], QUOTE)
