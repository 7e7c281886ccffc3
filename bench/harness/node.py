"""Node 22 from conda-forge, and packages for it from npm."""

import os
import subprocess
import sys
from pathlib import Path

from harness import build


def program() -> Path:
    node = build.PEERS / "node" / "bin" / "node"
    if not node.exists():
        create = ["create", "--yes", f"--prefix={node.parents[1]}", "--channel=conda-forge"]
        command = [str(build.program("micromamba")), *create, "nodejs=22"]
        subprocess.run(command, stdout=sys.stderr, check=True)
    return node


def install(folder: str, *packages: str) -> Path:
    """Returns the `node_modules` that holds them."""
    node, modules = program(), build.PEERS / folder / "node_modules"
    if not modules.exists():
        # An install script may report each installation.
        npm = [str(node.with_name("npm")), "install", "--ignore-scripts", "--no-audit"]
        subprocess.run(
            [*npm, f"--prefix={modules.parent}", *packages],
            env={**os.environ, "PATH": os.pathsep.join([str(node.parent), *os.get_exec_path()])},
            stdout=sys.stderr,
            check=True,
        )
    return modules
