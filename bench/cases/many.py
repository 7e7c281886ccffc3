"""500 skills called in turn, beside one. Each has a component and native code of its own."""

import json
import shutil
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from cases.invoke import ORDER, QUOTE, SKILL
from harness import skillhost
from harness.compare import Contender, compare
from harness.plan import Plan
from harness.report import Table

SKILLS = 500


def run(plan: Plan) -> Table:
    with skillhost.serve(plan) as crowded, skillhost.serve(plan) as alone:
        contenders = []
        for label, host, count in [(f"{SKILLS} in turn", crowded, SKILLS), ("One skill", alone, 1)]:
            folder, names = write(host, count)
            host.command("sync", str(folder))
            # As many bodies on both sides, so that wrk has the same work.
            contenders.append(_in_turn(label, host, names * (SKILLS // count)))
        return compare(plan, contenders, QUOTE, one_peer=True)


def write(host: skillhost.Skillhost, count: int) -> tuple[Path, list[str]]:
    """Returns a folder to sync, and the names of its skills."""
    host.register(SKILL)
    original = host.plan.component(SKILL).read_bytes()
    compiled = list(skillhost.COMPILED.glob(f"{_digest(original)}*"))
    folder, names = host.directory / "skills", [f"price_{n:03}" for n in range(count)]
    folder.mkdir()
    for name in names:
        wasm = marked(original, name)
        (folder / f"{name}.wasm").write_bytes(wasm)
        manifest = {"name": name, "version": "1.0", "component": f"{name}.wasm"}
        (folder / f"{name}.json").write_text(json.dumps(manifest))
        # The section changes no native code, so a copy saves minutes of compiling.
        for code in compiled:
            copy = code.with_name(code.name.replace(_digest(original), _digest(wasm)))
            if not copy.exists():
                shutil.copy(code, copy)
    return folder, names


def marked(component: bytes, name: str) -> bytes:
    """An empty custom section with this name gives the component another digest."""
    return component + bytes([0, len(name) + 1, len(name)]) + name.encode()


def _digest(wasm: bytes) -> str:
    return sha256(wasm).hexdigest()


def _in_turn(label: str, host: skillhost.Skillhost, names: list[str]) -> Contender:
    bodies = [host.invocation(name, ORDER).body for name in names]
    return replace(host.contender(names[0], ORDER), name=label, bodies=bodies)
