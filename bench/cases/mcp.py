"""The `invoke` case's skill, called as an MCP tool and through the HTTP API."""

from cases.invoke import ORDER, QUOTE, SKILL
from harness import skillhost
from harness.compare import Contender, compare
from harness.plan import Plan
from harness.report import Table
from harness.request import Request

REVISION = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientInfo": {"name": "bench", "version": "1"},
    "io.modelcontextprotocol/clientCapabilities": {},
}


def run(plan: Plan) -> Table:
    with skillhost.serve(plan) as host:
        host.register(SKILL)
        direct = Contender("POST /api/v1/invoke", host.invocation(SKILL, ORDER), "result")
        table = compare(plan, [tool_call(host, SKILL, ORDER), direct], QUOTE)
        host.require_no_failure()
        return table


def tool_call(host: skillhost.Skillhost, tool: str, arguments: object) -> Contender:
    headers = {
        "authorization": f"Bearer {host.token}",
        "accept": "application/json, text/event-stream",
        "mcp-protocol-version": REVISION,
        "mcp-method": "tools/call",
        "mcp-name": tool,
    }
    params = {"name": tool, "arguments": arguments, "_meta": META}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    request = Request.post(host.port, "/mcp", call, **headers)
    return Contender("tools/call", request, "result.structuredContent")
