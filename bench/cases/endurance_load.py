"""What the `endurance` case does to a host. Whatever can have a new name gets one each time."""

import json
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from cases import many, mcp
from cases.invoke import ORDER, QUOTE, SKILL
from harness import build
from harness.plan import BenchError
from harness.request import HOST, Request
from harness.session import Session, on_the_wire
from harness.skillhost import Skillhost

FAILURES: list[tuple[str, dict[str, object], int, str]] = [
    ("failing", {"op": "panic", "text": "on purpose"}, 502, "skill_failed"),
    ("failing", {"op": "exit"}, 502, "skill_failed"),
    ("failing", {"op": "recurse"}, 502, "skill_failed"),
    ("failing", {"op": "get", "key": "not granted"}, 502, "skill_failed"),
    ("failing", {"op": "allocate", "mb": 100}, 502, "memory_exceeded"),
    ("failing", {"op": "open_handles"}, 502, "memory_exceeded"),
    ("failing", {"op": "spin"}, 502, "fuel_exhausted"),
    ("failing", {"op": "flood"}, 502, "invalid_output"),
    ("hasty", {"op": "sleep", "ms": 10_000}, 504, "timeout"),
    ("hasty", {"op": "miss_caches"}, 504, "timeout"),
    (SKILL, {"item": 5}, 422, "invalid_input"),
]
STATE_KEYS = 100
KEPT_RELEASES = 2


@dataclass(frozen=True)
class Activity:
    name: str
    per_second: float
    act: Callable[[Session, int], object]
    """Takes its own connection, and the number of its turn."""


def grants(upstream: str) -> str:
    return f"""[skills.probe]
allowed_hosts = ["http://{upstream}"]
state_quota_mb = 1
calls = ["{SKILL}"]

[agents]
allowed_networks = ["127.0.0.0/8"]
"""


class Load:
    def __init__(self, host: Skillhost, upstream: str) -> None:
        self.host, self.upstream = host, f"http://{upstream}"
        probe = build.probe().read_bytes()
        host.register(SKILL)
        self._register(
            "probe", probe, state=True, calls=[SKILL], runtime_constraints={"network_access": True}
        )
        self._register(
            "failing",
            probe,
            contract={"output_schema": {"type": "object"}},
            runtime_constraints={"max_fuel": 50_000_000},
        )
        self._register("hasty", probe, runtime_constraints={"max_execution_time_ms": 20})

    def activities(self) -> list[Activity]:
        return [
            Activity("direct calls", 200, self.direct_call),
            Activity("MCP calls", 50, self.mcp_call),
            Activity("stored tasks", 30, self.stored_task),
            Activity("state changes", 10, self.state_change),
            Activity("outbound calls", 20, self.outbound_call),
            Activity("nested calls", 10, self.nested_call),
            Activity("large payloads", 1, self.large_payload),
            Activity("failing guests", 5, self.failing_guest),
            Activity("cancelled tasks", 5, self.cancelled_task),
            Activity("hang-ups", 10, self.hang_up),
            Activity("pushed-to agents", 3, self.pushed_agent),
            Activity("workers", 3, self.worker),
            Activity("keys", 0.2, self.key),
            Activity("new components", 0.1, self.release),
            Activity("looks at the console", 0.5, self.console),
        ]

    def direct_call(self, session: Session, nth: int) -> None:
        if nth % 10 == 0:
            session.close()
        _check(session.expect(self.host.invocation(SKILL, ORDER))["result"], QUOTE)

    def mcp_call(self, session: Session, _: int) -> None:
        call = mcp.tool_call(self.host, SKILL, ORDER).request
        _check(session.expect(call)["result"].get("structuredContent"), QUOTE)

    def stored_task(self, session: Session, nth: int) -> None:
        callback = {"callback_url": f"{self.upstream}/{nth}"} if nth % 5 == 0 else {}
        task = {"task_type": SKILL, "payload": ORDER, **callback}
        request = self.host.post("tasks?wait_ms=60000", task)
        request = replace(request, headers={**request.headers, "idempotency-key": str(nth)})
        _check(session.expect(request).get("result"), QUOTE)

    def state_change(self, session: Session, nth: int) -> None:
        ops = [
            {"op": "set", "key": f"key {nth}", "text": "x", "times": 1000},
            {"op": "delete", "key": f"key {nth - STATE_KEYS}"},
            {"op": "increment", "key": "count"},
        ]
        _check(self._probe(session, op="all", ops=ops), [None, None, nth])

    def outbound_call(self, session: Session, nth: int) -> None:
        self._probe(session, op="fetch", url=f"{self.upstream}/{nth}")

    def nested_call(self, session: Session, _: int) -> None:
        _check(self._probe(session, op="call", task_type=SKILL, payload=ORDER), QUOTE)

    def large_payload(self, session: Session, nth: int) -> None:
        self._probe(session, op="print", text="x" * (50_000 * (nth % 20 + 1)))

    def failing_guest(self, session: Session, nth: int) -> None:
        task_type, payload, status, code = FAILURES[nth % len(FAILURES)]
        session.expect(self.host.invocation(task_type, payload), status, code=code)

    def cancelled_task(self, session: Session, nth: int) -> None:
        task = {"task_type": f"nobody.does_{nth}", "payload": {}}
        session.expect(self.host.post("invoke", task), 503, code="no_provider")
        task_id = session.expect(self.host.post("tasks", task), 202)["task_id"]
        session.expect(self.host.post(f"tasks/{task_id}/cancel", {}))

    def hang_up(self, _: Session, nth: int) -> None:
        def call(**payload: object) -> bytes:
            return on_the_wire(self.host.invocation("probe", payload))

        poll = {"node_id": f"leaver-{nth}", "capabilities": ["leaver.work"], "wait_ms": 60_000}
        task = {"task_type": f"late.work_{nth}", "payload": {}, "timeout_ms": 500}
        beginnings = [
            call(op="sleep", ms=4000),
            call(op="spin"),
            call(op="count")[:30],
            call(op="count")[:-5],
            on_the_wire(self.host.post("leases", poll)),
            on_the_wire(self.host.post("tasks?wait_ms=60000", task)),
        ]
        with socket.create_connection((HOST, self.host.port)) as connection:
            connection.sendall(beginnings[nth % len(beginnings)])
            time.sleep(0.01)

    def pushed_agent(self, session: Session, nth: int) -> None:
        """One in two leaves, and the other falls silent."""
        node_id, task_type = f"agent-{nth}", f"pushed.work_{nth}"
        agent = {
            "node_id": node_id,
            "endpoint": f"{self.upstream}/{node_id}",
            "metrics_url": f"{self.upstream}/metrics",
            "capabilities": [{"task_type": task_type, "version": "1.0"}],
            "ttl": 20,
        }
        session.expect(self.host.post("agents", agent), 200, 201)
        for _ in range(3):
            _check(session.expect(self.host.invocation(task_type, ORDER))["result"], QUOTE)
            session.expect(self.host.post(f"agents/{node_id}/heartbeat", {"status": "healthy"}))
        if nth % 2:
            session.expect(self._delete(f"agents/{node_id}"), 200, 204)

    def worker(self, session: Session, nth: int) -> None:
        """In turn it completes its task, fails it, and vanishes with it."""
        task_type = f"pulled.work_{nth}"
        task = {"task_type": task_type, "payload": ORDER, "timeout_ms": 30_000}
        session.expect(self.host.post("tasks", task), 202)
        poll = {"node_id": f"worker-{nth}", "capabilities": [task_type], "lease_ms": 10_000}
        lease = f"leases/{session.expect(self.host.post('leases', poll))['lease_id']}"
        session.expect(self.host.post(f"{lease}/extend", {}))
        if nth % 3 == 0:
            session.expect(self.host.post(f"{lease}/complete", {"result": QUOTE}))
        elif nth % 3 == 1:
            failure = {"code": "skill_failed", "message": "on purpose"}
            session.expect(self.host.post(f"{lease}/fail", failure))

    def key(self, session: Session, nth: int) -> None:
        key = {"name": f"key-{nth}", "role": "agent", "group": f"group-{nth}"}
        token = session.expect(self.host.post("keys", key), 200, 201)["token"]
        call = replace(self.host, token=token).invocation(SKILL, ORDER)
        session.expect(call)
        session.expect(self._delete(f"keys/key-{nth}"), 200, 204)
        session.expect(call, 401)

    def release(self, session: Session, nth: int) -> None:
        """A component that the host has not seen takes the place of an earlier one."""
        name = f"release_{nth}"
        self._register(name, many.marked(self.host.plan.component(SKILL).read_bytes(), name))
        _check(session.expect(self.host.invocation(name, ORDER))["result"], QUOTE)
        if nth > KEPT_RELEASES:
            self.host.command("status", f"release_{nth - KEPT_RELEASES}@1.0", "disabled")
            self.host.command("prune")

    def console(self, session: Session, _: int) -> None:
        for path in ("overview", "calls", "tasks", "fleet", "skills", "tools?format=openai"):
            session.expect(self.host.get(path))
        session.expect(replace(self.host.get(""), path="/metrics"))

    def _probe(self, session: Session, **payload: object) -> object:
        return session.expect(self.host.invocation("probe", payload))["result"]

    def _delete(self, path: str) -> Request:
        return replace(self.host.get(path), method="DELETE")

    def _register(self, name: str, component: bytes, **fields: object) -> None:
        manifest = self.host.directory / "next.json"
        manifest.with_suffix(".wasm").write_bytes(component)
        manifest.write_text(
            json.dumps({"name": name, "version": "1.0", "component": "next.wasm", **fields})
        )
        self.host.command("register", f"--file={manifest}")


def _check(result: object, expected: object) -> None:
    if result != expected:
        raise BenchError(f"the result was {result}, and should be {expected}")
