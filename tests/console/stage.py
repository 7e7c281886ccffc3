"""A host with skills, agents and servers around it."""

import functools
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import harness
from harness import REPOSITORY, eventually

TARGET = REPOSITORY / Path(os.environ.get("CARGO_TARGET_DIR", "target"))
ANYTHING = {"input_schema": {}, "output_schema": {}}
ESCALATING = "[tasks.review]\nescalate = {}\n"


@functools.cache
def guest(name):
    subprocess.run(
        ["cargo", "build", "--quiet", "--release", "--locked", "--target=wasm32-wasip2"]
        + [f"--target-dir={TARGET / 'guests'}"],
        cwd=REPOSITORY / "tests/guests",
        check=True,
    )
    return (TARGET / f"guests/wasm32-wasip2/release/{name}.wasm").read_bytes()


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


class Host(harness.Host):
    def start(self):
        """With the compile cache that the end-to-end tests use."""
        cache, own = TARGET / "tmp/skillhost", self.folder / "data/cache"
        if not own.exists():
            cache.mkdir(parents=True, exist_ok=True)
            own.parent.mkdir()
            own.symlink_to(cache)
        super().start()

    def send(self, method, path, token=None, headers=(), **options):
        headers = {"authorization": f"Bearer {token or self.token}", **dict(headers)}
        url = self.url + (path if path.startswith("/") else f"/api/v1/{path}")
        return self.http.request(method, url, headers=headers, **options)

    def read(self, path, token=None):
        return self.send("GET", path, token).raise_for_status().json()

    def invoke(self, task_type, payload, token=None, **options):
        task = {"task_type": task_type, "payload": payload}
        return self.send("POST", "invoke", token, json=task, **options)

    def register(self, name, component=None, **fields):
        manifest = {"name": name, "version": "1.0", "contract": ANYTHING, **fields}
        files = {"manifest": json.dumps(manifest).encode()}
        self.api(
            "POST",
            "skills",
            files=files | ({"component": guest(component)} if component else {}),
        )

    def enrol(self, node_id, endpoint, task_type="work", token=None, **fields):
        agent = {
            "node_id": node_id,
            "endpoint": endpoint,
            "capabilities": [task_type],
            "ttl": 600,
        }
        self.send("POST", "agents", token, json=agent | fields).raise_for_status()

    def stored(self, task_type, payload, status, token=None, **fields):
        """The id of a new task, once it has this status."""
        task = {"task_type": task_type, "payload": payload, **fields}
        task_id = (
            self.send("POST", "tasks", token, json=task)
            .raise_for_status()
            .json()["task_id"]
        )
        eventually(
            f"it is {status}", lambda: self.read(f"tasks/{task_id}")["status"] == status
        )
        return task_id

    def escalated(self, payload):
        """Nobody provides `review`, so the task goes to a person when its time is over."""
        return self.stored("review", payload, "escalated", timeout_ms=1)


class Server(ThreadingHTTPServer):
    """Answers with the status and text that `answer` gives for a request, and keeps the requests."""

    def __init__(self, answer, content_type):
        seen = self.seen = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
                seen.append(self)
                status, text = answer(self)
                self.send_response(status)
                self.send_header("content-type", content_type)
                self.end_headers()
                self.wfile.write(text.encode())

            do_GET = do_POST

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
