import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import Host

from skillhost import AgentNode, TaskClient, TaskWorker


@pytest.fixture
def host(tmp_path, monkeypatch, request):
    """A running host, which the environment names. A `config` mark adds to its configuration."""
    mark = request.node.get_closest_marker("config")
    host = Host(tmp_path, mark.args[0] if mark else "")
    try:
        host.start()
        monkeypatch.setenv("SKILLHOST_URL", host.url)
        monkeypatch.setenv("SKILLHOST_TOKEN", host.token)
        yield host
    finally:
        host.close()


@pytest.fixture
def client(host):
    with TaskClient() as client:
        yield client


@pytest.fixture(params=[TaskWorker, AgentNode])
def provider(request, host):
    """Both kinds of provider, for what they must do alike."""
    return request.param


@pytest.fixture
def own_server():
    """The URL of a user's own web server, whose result is the headers that it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({k.lower(): v for k, v in self.headers.items()}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()
