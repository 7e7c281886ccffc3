"""Builds or finds the programs and components that a run needs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness.plan import BenchError

ROOT = Path(__file__).resolve().parents[2]
PEERS = Path.home() / ".cache" / "skillhost-bench"
WORK = ROOT / "target" / "bench"
"""What is kept between runs of this checkout."""
WASM_TARGET = "wasm32-wasip2"


def skillhost() -> Path:
    _cargo("build", "--release", "-p", "skillhost")
    metadata = subprocess.check_output(
        ["cargo", "metadata", "--no-deps", "--format-version=1"], cwd=ROOT
    )
    return Path(json.loads(metadata)["target_directory"]) / "release" / "skillhost"


def guests() -> Path:
    """Returns the directory that holds the components."""
    output = ROOT / "target" / "guests"
    manifest = "--manifest-path=bench/guests/Cargo.toml"
    _cargo(
        "build",
        "--release",
        manifest,
        f"--target={WASM_TARGET}",
        f"--target-dir={output}",
    )
    return output / WASM_TARGET / "release"


def native() -> Path:
    output = WORK / "native"
    _cargo(
        "build", "--release", "--manifest-path=bench/native/Cargo.toml", f"--target-dir={output}"
    )
    return output / "release" / "invoke_native"


def probe() -> Path:
    """The tests' guest that does whatever its payload's `op` names."""
    output = ROOT / "target" / "guests"
    manifest = "--manifest-path=tests/guests/probe/Cargo.toml"
    _cargo("build", "--release", manifest, f"--target={WASM_TARGET}", f"--target-dir={output}")
    return output / WASM_TARGET / "release" / "probe.wasm"


def wasmtime() -> Path:
    root = PEERS / "wasmtime"
    binary = root / "bin" / "wasmtime"
    if not binary.exists():
        _cargo("install", "wasmtime-cli", "--version=48.0.8", "--locked", f"--root={root}")
    return binary


def python_client() -> Path:
    """Returns an interpreter that has this checkout's client."""
    python = WORK / "client" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([python, *install, ROOT / "clients" / "python"], stdout=sys.stderr, check=True)
    return python


def program(name: str) -> Path:
    # Debian puts nginx in /usr/sbin, which is not on an ordinary user's PATH.
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if found is None:
        raise BenchError(f"{name} was not found, or cannot be run")
    return Path(found).absolute()


def _cargo(*arguments: str) -> None:
    subprocess.run(["cargo", *arguments], cwd=ROOT, stdout=sys.stderr, check=True)
