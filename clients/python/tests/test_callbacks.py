"""Signed callbacks, checked against the Standard Webhooks reference library."""

import base64
import queue
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import PATIENCE
from standardwebhooks import Webhook

import skillhost
from skillhost import TaskClient, TaskWorker

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
BODY = '{"task_id": "t", "status": "succeeded", "result": "小明"}'


@pytest.fixture
def receiver():
    """The URL of a callback receiver, and a queue of each request's headers and body."""
    requests = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.put((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", requests
        server.shutdown()


def sign_headers(age_seconds=0):
    sent_at = datetime.now(UTC) - timedelta(seconds=age_seconds)
    return {
        "Webhook-Id": "t",
        "Webhook-Timestamp": str(int(sent_at.timestamp())),
        "Webhook-Signature": "v1a,other v1,b2xk " + Webhook(SECRET).sign("t", sent_at, BODY),
    }


@pytest.mark.config('[agents]\nallowed_networks = ["127.0.0.0/8"]')
def test_callback_verifies_with_the_publishing_keys_secret_only(host, client, receiver):
    url, requests = receiver
    with TaskWorker("test.work", lambda: "小明"):
        task_id = client.publish("test.work", {}, callback_url=url)
        headers, body = requests.get(timeout=PATIENCE)
    assert "webhook-signature" in headers
    secret = client.get_callback_secret()
    assert Webhook(secret).verify(body, headers)["task_id"] == task_id
    assert skillhost.verify_callback(secret, headers, body).result() == "小明"
    with TaskClient(token=host.key("other")) as other, pytest.raises(skillhost.Unauthorized):
        skillhost.verify_callback(other.get_callback_secret(), headers, body)


def test_signature_from_the_reference_library_is_accepted():
    assert skillhost.verify_callback(SECRET, sign_headers(), BODY.encode()).result() == "小明"


def test_altered_unsigned_or_replayed_callback_is_refused():
    for headers, body, expected in [
        (sign_headers(), BODY + " ", "does not match"),
        (sign_headers() | {"Webhook-Id": "u"}, BODY, "does not match"),
        (sign_headers() | {"Webhook-Signature": "é"}, BODY, "does not match"),
        (sign_headers() | {"Webhook-Timestamp": "nan"}, BODY, "Unix time"),
        (sign_headers(age_seconds=900), BODY, "300 s"),
        (sign_headers(age_seconds=-900), BODY, "300 s"),
        ({}, BODY, "no webhook-id"),
    ]:
        with pytest.raises(skillhost.Unauthorized, match=expected):
            skillhost.verify_callback(SECRET, headers, body.encode())


@pytest.mark.parametrize("secret", ["", "whsec_", "whsec_!", SECRET.removeprefix("whsec_")])
def test_malformed_secret_is_a_value_error(secret):
    with pytest.raises(ValueError, match="whsec_"):
        skillhost.verify_callback(secret, sign_headers(), BODY.encode())
