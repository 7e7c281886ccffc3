"""The batch skill in Python and JavaScript, and its peers from the same toolchains."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import build
from harness.plan import Plan

LANGUAGES = {"Python": "python", "JavaScript": "js"}
SOURCES = build.ROOT / "bench" / "scripts"


def environment() -> dict[str, str]:
    """Keeps toolchains and compiled code apart from the user's own."""
    return {**os.environ, "XDG_CACHE_HOME": str(build.PEERS / "cache")}


def skill(plan: Plan, language: str) -> str:
    """Returns the component's name. It is built only if a source has changed."""
    name, project = f"batch_{LANGUAGES[language]}", _project(language)
    shutil.copytree(SOURCES / project.name, project, dirs_exist_ok=True)
    manifest = {"name": name, "version": "1.0", "component": f"{name}.wasm"}
    (project / "skill.json").write_text(json.dumps(manifest))
    _run(project, plan.skillhost, "build")
    shutil.copy(project / manifest["component"], plan.component(name))
    return name


def peer(plan: Plan, language: str) -> Path:
    """The skill must have been built, which installs the toolchain."""
    project = _project(language)
    output = plan.component(f"batch_{project.name}_peer")
    changed = max(
        file.stat().st_mtime for file in [SOURCES / "peer.wit", *(SOURCES / project.name).iterdir()]
    )
    if output.exists() and output.stat().st_mtime > changed:
        return output
    wit = build.WORK / "wit"
    shutil.copytree(build.ROOT / "wit" / "deps", wit / "deps", dirs_exist_ok=True)
    shutil.copy(SOURCES / "peer.wit", wit)
    if language == "Python":
        tool = _tool("componentize-py-*/files/venv/bin/componentize-py")
        command = [tool, f"--wit-path={wit}", "--world=peer", "componentize", "peer"]
    else:
        tool = _tool("jco-*/files/node_modules/.bin/jco")
        world = [f"--wit={wit}", "--world-name=peer", "--disable=fetch-event"]
        command = [tool, "componentize", "peer.js", "--bundle", *world]
    _run(project, *command, "-o", output)
    return output


def _project(language: str) -> Path:
    return build.WORK / LANGUAGES[language]


def _tool(pattern: str) -> str:
    found = (build.PEERS / "cache" / "skillhost-tools").glob(pattern)
    return str(max(found, key=lambda path: path.lstat().st_mtime))


def _run(project: Path, *command: str | Path) -> None:
    subprocess.run(command, cwd=project, env=environment(), stdout=sys.stderr, check=True)
