"""Restate from npm, on one node with its default durability, and Node 22 for its SDK."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import node, process
from harness.request import HOST, Request

PACKAGES = ("@restatedev/restate-server@1.8", "@restatedev/restate-sdk@1")


@dataclass(frozen=True)
class Installation:
    name: str
    node: Path
    modules: Path
    server: Path


def install() -> Installation:
    modules = node.install("restate", *PACKAGES)
    packages = modules / "@restatedev"
    version = json.loads((packages / "restate-server" / "package.json").read_text())["version"]
    server = next(packages.glob("restate-server-*/bin/restate-server"))
    return Installation(f"Restate {version}", node.program(), modules, server)


@contextmanager
def serve(installation: Installation, deployment: str) -> Iterator[int]:
    """Gives the ingress port. The ports are Restate's own, so call this inside `isolated`."""
    ingress, admin = 8080, 9070
    settings = {"RESTATE_DISABLE_TELEMETRY": "true", "RESTATE_BIND_IP": HOST, "RUST_LOG": "warn"}
    with process.scratch_directory() as directory:
        command = [str(installation.server), f"--base-dir={directory}"]
        # Registering is the first thing that it must be able to do, and may be repeated.
        register = Request.post(admin, "/deployments", {"uri": deployment, "force": True})
        with process.server(command, register, settings):
            yield ingress
