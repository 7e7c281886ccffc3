"""The real binary, and the programs that a test runs beside it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx

from skillhost import TaskWorker

REPOSITORY = Path(__file__).resolve().parents[3]
PACKAGE = REPOSITORY / "clients/python"
BINARY = Path(os.environ.get("SKILLHOST_BIN", REPOSITORY / "target/debug/skillhost")).resolve()

#: Generous, as it matters only when a test is about to fail.
PATIENCE = 60

#: Keeps breakers out of the way of tests that fail tasks on purpose.
LENIENT = "[breakers]\ncool_after = 100\nremove_above = 100\n"


def eventually(what, ask):
    deadline = time.monotonic() + PATIENCE
    while not (found := ask()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return found


def result_of(client, task_type, payload, **options):
    return client.wait_for_result(client.publish(task_type, payload, **options), PATIENCE)


def life(provider, seconds):
    """The argument that says how soon the host takes this kind of provider for dead."""
    return {"lease_ms": seconds * 1000} if provider is TaskWorker else {"ttl": seconds}


class Host:
    token = "the-admin-token-of-this-test"

    def __init__(self, folder, config):
        self.folder = folder
        self.url = "http://127.0.0.1:0"
        self.children = []
        self.http = httpx.Client(trust_env=False, timeout=PATIENCE)
        (folder / "skillhost.toml").write_text(LENIENT + config)

    def start(self, data="data"):
        """On the port that it had before, if any."""
        assert BINARY.exists(), f"there is no {BINARY}: run cargo build, or set SKILLHOST_BIN"
        log = self.folder / "log"
        with log.open("w") as stderr:
            self.process = self.spawn(
                [BINARY, "serve", "--listen", self.url.removeprefix("http://"), "--data-dir", data]
                + ["--config", "skillhost.toml", "--log-format", "json"],
                env={"SKILLHOST_ADMIN_TOKEN": self.token},
                stderr=stderr,
            )

        def url():
            text = log.read_text()
            assert self.process.poll() is None, text
            lines = [json.loads(line) for line in text.split("\n")[:-1] if line.startswith("{")]
            return next((line["url"] for line in lines if "url" in line), None)

        self.url = eventually("the host listens", url)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def spawn(self, command, env=(), **options):
        """A process in the host's folder, which ends with the test."""
        env = {**os.environ, "PYTHONPATH": str(PACKAGE / "src"), "PYTHONUTF8": "1", **dict(env)}
        child = subprocess.Popen(
            command, cwd=self.folder, env=env, encoding="utf-8", stdout=subprocess.PIPE, **options
        )
        self.children.append(child)
        return child

    def python(self, source, **options):
        return self.spawn([sys.executable, "-c", source], **options)

    def api(self, method, path, **options):
        headers = {"authorization": f"Bearer {self.token}"}
        response = self.http.request(
            method, f"{self.url}/api/v1/{path}", headers=headers, **options
        )
        assert response.is_success, response.text
        return response.json() if response.content else None

    def nodes(self):
        return self.api("GET", "agents")["agents"]

    def key(self, name, **fields):
        return self.api("POST", "keys", json={"name": name, "role": "agent", **fields})["token"]

    def register_hello(self):
        manifest = (REPOSITORY / "tests/samples/hello_world.v1.0.yaml").read_bytes()
        self.api("POST", "skills", files={"manifest": manifest})

    def close(self):
        self.http.close()
        for child in self.children:
            with child:
                child.kill()


def output_of(process):
    output, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, output
    return output
