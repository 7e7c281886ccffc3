"""skillhost, with its default settings unless a case gives others."""

import json
import re
import secrets
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from harness import build, process
from harness.compare import Contender
from harness.plan import BenchError, Plan
from harness.request import HOST, Request

COMPILED = build.PEERS / "compiled"


@dataclass(frozen=True)
class Skillhost:
    plan: Plan
    directory: Path
    port: int
    token: str
    pid: int = 0

    def register(self, name: str, **runtime_constraints: object) -> None:
        manifest = write_manifest(self.plan, self.directory, name, runtime_constraints)
        self.command("register", f"--file={manifest}")

    def command_line(self, *arguments: str) -> list[str]:
        server = [f"--url=http://{HOST}:{self.port}", f"--token={self.token}"]
        return [str(self.plan.skillhost), *arguments, *server]

    def command(self, *arguments: str) -> None:
        command = self.command_line(*arguments)
        outcome = subprocess.run(command, capture_output=True, text=True, check=False)
        if outcome.returncode != 0:
            raise BenchError(f"`skillhost {arguments[0]}` failed: {outcome.stderr}")

    def invocation(self, task_type: str, payload: object, **fields: object) -> Request:
        task = {"task_type": task_type, "payload": payload, **fields}
        return self.post("invoke", task)

    def post(self, path: str, document: object) -> Request:
        return Request.post(self.port, f"/api/v1/{path}", document, **self._authorization())

    def get(self, path: str) -> Request:
        return Request(self.port, f"/api/v1/{path}", headers=self._authorization())

    def add_agent(self, node_id: str, endpoint: str, task_type: str) -> None:
        self.agent(node_id, endpoint, task_type).send()

    def agent(self, node_id: str, endpoint: str, task_type: str) -> Request:
        """Its `ttl` outlasts the run, so it needs no heartbeats."""
        agent = {"node_id": node_id, "endpoint": endpoint, "capabilities": [task_type]}
        return self.post("agents", {**agent, "ttl": 86_400, "idempotent": True})

    def require_no_failure(self) -> None:
        """MCP and stored tasks report a failure with 200, so wrk cannot tell."""
        metrics = Request(self.port, "/metrics", headers=self._authorization()).send().decode()
        outcomes = set(re.findall(r'task_duration_seconds_count.*outcome="(\w+)"', metrics))
        # wrk hangs up on the calls that are in flight when a round ends.
        if outcomes - {"outcome_unknown"} != {"succeeded"}:
            raise BenchError(f"not every task succeeded: {sorted(outcomes)}")

    def _authorization(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.token}"}

    def contender(self, task_type: str, payload: object) -> Contender:
        return Contender("skillhost", self.invocation(task_type, payload), result_field="result")


def write_manifest(plan: Plan, folder: Path, name: str, constraints: Mapping[str, object]) -> Path:
    """Puts the component beside it."""
    component, manifest = plan.component(name), folder / f"{name}.json"
    shutil.copy(component, folder)
    fields = {"name": name, "version": "1.0", "component": component.name}
    manifest.write_text(json.dumps({**fields, "runtime_constraints": constraints}))
    return manifest


@contextmanager
def serve(
    plan: Plan,
    config: str = "",
    data: Path | None = None,
    token: str | None = None,
    storage: str = "sqlite",
) -> Iterator[Skillhost]:
    """`data` and `token` are for starting again on an earlier host's store."""
    with process.scratch_directory() as directory:
        host = Skillhost(plan, directory, process.free_port(), token or secrets.token_hex(24))
        command = [
            str(plan.skillhost),
            "serve",
            f"--storage={storage}",
            f"--listen={HOST}:{host.port}",
            f"--data-dir={data or directory / 'data'}",
        ]
        if data is None:
            _share_compiled_code(directory / "data")
        if config:
            config_file = directory / "skillhost.toml"
            config_file.write_text(config)
            command.append(f"--config={config_file}")
        with process.server(
            command, Request(host.port, "/ready"), {"SKILLHOST_ADMIN_TOKEN": host.token}
        ) as pid:
            yield replace(host, pid=pid)


def _share_compiled_code(data: Path) -> None:
    """No case times a compile, and those of one run would take minutes."""
    COMPILED.mkdir(mode=0o700, parents=True, exist_ok=True)
    data.mkdir(mode=0o700)
    (data / "cache").symlink_to(COMPILED)
