import asyncio
import base64
import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from harness import PATIENCE

import skillhost
from skillhost import AgentNode, AsyncTaskClient, TaskClient


@pytest.fixture(params=["blocking", "async"])
def invoke(request, host):
    """Sends a payload to a node that returns it, through a new client of each kind."""

    def blocking(payload, url=None):
        with TaskClient(url) as client:
            return client.invoke("test.work", {"value": payload})

    async def awaiting(payload, url=None):
        async with AsyncTaskClient(url) as client:
            return await client.invoke("test.work", {"value": payload})

    with AgentNode("test.work", lambda value: value):
        yield blocking if request.param == "blocking" else lambda *a: asyncio.run(awaiting(*a))


@contextmanager
def relay(port, accept):
    """Passes each connection on to `port`, once `accept` has seen to its start."""

    class Handler(BaseRequestHandler):
        def handle(self):
            with suppress(OSError), accept(self.request) as near, socket.socket() as far:
                far.connect(("127.0.0.1", port))
                while ready := select.select([near, far], [], [], PATIENCE)[0]:
                    if not (data := ready[0].recv(1 << 16)):
                        break
                    (far if ready[0] is near else near).sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.fixture
def secure_port(host, tmp_path, monkeypatch):
    """The host behind TLS, with a certificate for localhost that SSL_CERT_FILE names."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "localhost.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(certificate.public_bytes(pem) + secret)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(file)
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    port = int(host.url.rpartition(":")[2])
    with relay(port, lambda plain: tls.wrap_socket(plain, server_side=True)) as secure:
        yield secure


def test_https_needs_a_trusted_certificate_for_the_name(invoke, secure_port, monkeypatch):
    assert invoke(1, f"https://localhost:{secure_port}") == 1
    with pytest.raises(skillhost.HostUnreachable, match="certificate"):
        invoke(1, f"https://127.0.0.1:{secure_port}")
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(skillhost.HostUnreachable, match="certificate"):
        invoke(1, f"https://localhost:{secure_port}")


def test_only_https_goes_through_the_proxy(host, invoke, secure_port, monkeypatch):
    heads = []

    def tunnel(connection):
        with connection.makefile("rb") as lines:
            heads.append(b"".join(iter(lambda: lines.readline().strip(), b"")))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return connection

    with relay(secure_port, tunnel) as port:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://ada:p%40ss@127.0.0.1:{port}")
        assert invoke(1, f"https://localhost:{secure_port}") == 1
        monkeypatch.setenv("no_proxy", "")
        assert invoke(2) == 2
        assert not heads
        assert invoke(3, f"https://localhost:{secure_port}") == 3
    (head,) = heads
    assert head.startswith(b"CONNECT localhost:") and base64.b64encode(b"ada:p@ss") in head
    assert host.token.encode() not in head


def test_a_large_payload_arrives_and_one_too_large_is_named(invoke):
    text = "你好, world\n" * 200_000
    assert invoke(text) == text
    with pytest.raises(skillhost.TooLarge):
        invoke("a" * (17 << 20))


def test_a_fraction_is_a_float_only_where_that_keeps_its_value(invoke):
    kept = [Decimal("0.30000000000000001"), Decimal("3e-324")]
    floats = [0.1, 99999999999999.9, 0.30000000000000004, 1e22]
    answer = invoke(kept + floats)
    assert answer == kept + floats
    assert [type(number) for number in answer] == [Decimal] * 2 + [float] * 4


def test_a_closed_client_says_so(client):
    client.close()
    with pytest.raises(RuntimeError, match="closed"):
        client.wait_for_result("any")


def test_more_callers_at_once_than_connections_are_kept_each_get_their_own_answer(host):
    async def crowd():
        async with AsyncTaskClient() as client:
            calls = (client.invoke("test.work", {"value": n}) for n in range(300))
            return [*await asyncio.gather(*calls), await client.invoke("test.work", {"value": 300})]

    with AgentNode("test.work", lambda value: value):
        assert asyncio.run(crowd()) == list(range(301))
