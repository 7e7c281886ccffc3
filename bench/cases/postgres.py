"""Publish a durable task on PostgreSQL and wait for its result, beside DBOS and graphile-worker.

Each takes one task an HTTP request, commits it before it runs, and commits its result before it
answers. Each has a database of its own on one server.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from cases import durable
from cases.invoke import ORDER
from harness import build, database, node, process, skillhost
from harness.compare import Contender
from harness.plan import Plan
from harness.report import Table
from harness.request import HOST, Request

HERE = Path(__file__).parent
DBOS_PACKAGES = ("dbos==3.*", "uvicorn", "uvloop", "httptools")


def run(plan: Plan) -> Table:
    modules = node.install("graphile", "graphile-worker@0.18")
    package = json.loads((modules / "graphile-worker" / "package.json").read_text())
    python, dbos_version = _install_dbos()
    agent_port, graphile_port, dbos_port = (process.free_port() for _ in range(3))
    graphile = [node.program(), HERE / "postgres_graphile.cjs"]
    dbos = [
        *(str(python), "-m", "uvicorn", "postgres_dbos:app", f"--app-dir={HERE}", "--factory"),
        *(f"--host={HOST}", f"--port={dbos_port}", "--log-level=warning", "--lifespan=off"),
        # One process can use only one core.
        f"--workers={min(os.cpu_count() or 1, 8)}",
    ]
    with (
        database.serve("skillhost", "dbos", "graphile") as (own_url, dbos_url, graphile_url),
        process.server(
            [*graphile, str(agent_port), str(graphile_port), graphile_url],
            Request(agent_port, "/ready"),
            {"NODE_PATH": str(modules), "NO_LOG_SUCCESS": "1"},
        ),
        process.server(dbos, Request.post(dbos_port, "/", ORDER), {"DATABASE_URL": dbos_url}),
        skillhost.serve(plan, storage=own_url) as host,
    ):
        peers = [
            Contender(f"DBOS {dbos_version}", Request.post(dbos_port, "/", ORDER)),
            Contender(
                f"graphile-worker {package['version']}", Request.post(graphile_port, "/", ORDER)
            ),
        ]
        return durable.beside(plan, host, agent_port, peers)


def _install_dbos() -> tuple[Path, str]:
    """Returns a Python that has it, and its version."""
    folder = build.PEERS / "dbos"
    python = folder / "bin" / "python"
    if not python.with_name("uvicorn").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [str(python), "-m", "pip", "install", *DBOS_PACKAGES]
        subprocess.run(install, stdout=sys.stderr, check=True)
    ask = "from importlib.metadata import version; print(version('dbos'))"
    return python, subprocess.check_output([python, "-c", ask], text=True).strip()
