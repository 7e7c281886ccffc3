"""No failure of a handler or of a connection makes a task run twice unless it is idempotent."""

import asyncio
import re
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import UUID

import pytest
from harness import result_of

import skillhost
from skillhost import AgentNode, AsyncTaskClient, Capability, TaskClient


def raise_error(error):
    raise error


def start_providers(stack, provider, provides, handler=None):
    """Starts three providers, so that the host has others to retry on."""
    for _ in range(3):
        stack.enter_context(provider(provides, handler, concurrency=2))


@pytest.mark.parametrize("failure", ["exception", "set", "nested_503", "nested_422"])
def test_handler_that_fails_after_its_effect_runs_once(provider, host, client, failure):
    host.register_hello()
    effects = []
    failures = {
        "exception": lambda: raise_error(RuntimeError()),
        "set": lambda: {1, 2},
        "nested_503": lambda: client.invoke("test.absent", {}),
        "nested_422": lambda: client.invoke("hello_world", {}),
    }

    def charge():
        effects.append(1)
        return failures[failure]()

    with ExitStack() as stack:
        start_providers(stack, provider, "test.work", charge)
        with pytest.raises(skillhost.SkillFailed) as raised:
            result_of(client, "test.work", {})
    assert effects == [1]
    assert raised.value.side_effects_possible


def test_retryable_error_is_retried_and_a_handler_exception_only_if_idempotent(provider, client):
    attempts = []

    def fail_first_attempt(error):
        task_type = skillhost.current_task().task_type
        attempts.append(task_type)
        return raise_error(error) if attempts.count(task_type) == 1 else "done"

    handlers = {
        "test.busy": lambda: fail_first_attempt(skillhost.RetryableError("busy")),
        Capability("test.read", idempotent=True): lambda: fail_first_attempt(OSError()),
        "test.write": lambda: fail_first_attempt(OSError()),
    }
    with ExitStack() as stack:
        start_providers(stack, provider, handlers)
        assert result_of(client, "test.busy", {}) == "done"
        assert result_of(client, "test.read", {}) == "done"
        with pytest.raises(skillhost.SkillFailed):
            result_of(client, "test.write", {})
    assert attempts == ["test.busy"] * 2 + ["test.read"] * 2 + ["test.write"]


def test_unexpected_exception_text_is_logged_and_the_caller_gets_a_reference(
    provider, client, caplog
):
    with (
        provider("test.work", lambda: raise_error(RuntimeError("postgres://app:PASSWORD@db"))),
        pytest.raises(skillhost.SkillFailed) as raised,
    ):
        result_of(client, "test.work", {}, max_retries=0)
    assert "PASSWORD" not in f"{raised.value} {raised.value.problem}"
    reference = re.search(r"reference \w+", str(raised.value))[0]
    assert reference in caplog.text and "PASSWORD" in caplog.text


def test_error_with_possible_side_effects_is_never_unavailable():
    for problem in ({"side_effects_possible": True}, {"error": {"side_effects_possible": True}}):
        error = skillhost.errors.from_code("overloaded", "", problem)
        assert (type(error), error.code) == (skillhost.TaskFailed, "overloaded")


class LossyProxy(ThreadingHTTPServer):
    """Forwards each POST to the host, and loses the first `loss_count` responses."""

    def __init__(self, host, loss_status):
        super().__init__(("127.0.0.1", 0), LossyProxyHandler)
        self.host, self.loss_count = host, 1
        #: The status that replaces a lost response, or None to close the connection instead.
        self.loss_status = loss_status
        self.url = f"http://127.0.0.1:{self.server_port}"


class LossyProxyHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        proxy, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        response = proxy.host.http.post(
            proxy.host.url + self.path, content=body, headers=dict(self.headers)
        )
        proxy.loss_count -= 1
        if proxy.loss_count < 0:
            self.send_response(response.status_code)
            self.end_headers()
            self.wfile.write(response.content)
        elif proxy.loss_status:
            self.send_error(proxy.loss_status)


@pytest.fixture(params=[None, 503], ids=["disconnect", "error_page"])
def proxy(request, host):
    with LossyProxy(host, request.param) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["blocking", "async"])
def call_through_proxy(request, proxy):
    """Calls the client method of the given name for the task type `test.work`."""

    def call_blocking(method, **options):
        with TaskClient(proxy.url) as client:
            return getattr(client, method)("test.work", {}, **options)

    async def call_async(method, **options):
        async with AsyncTaskClient(proxy.url) as client:
            return await getattr(client, method)("test.work", {}, **options)

    if request.param == "blocking":
        return call_blocking
    return lambda method, **options: asyncio.run(call_async(method, **options))


def list_task_ids(host):
    return [task["task_id"] for task in host.api("GET", "tasks")["tasks"]]


@pytest.mark.parametrize("options", [{}, {"idempotency_key": "order-1"}], ids=["id", "key"])
def test_publish_whose_response_is_lost_stores_one_task(host, call_through_proxy, options):
    task_id = call_through_proxy("publish", **options)
    assert list_task_ids(host) == [task_id]


def test_publish_with_every_response_lost_raises_outcome_unknown_with_the_task_id(
    host, proxy, call_through_proxy, monkeypatch
):
    monkeypatch.setattr(skillhost._operations, "PUBLISH_DELAYS", (0, 0, 0), raising=False)
    proxy.loss_count = 3
    with pytest.raises(skillhost.OutcomeUnknown) as raised:
        call_through_proxy("publish")
    task_id = raised.value.task_id
    assert call_through_proxy("publish", task_id=task_id) == task_id
    assert list_task_ids(host) == [task_id]


def test_direct_call_whose_response_is_lost_raises_outcome_unknown(call_through_proxy):
    effects = []
    with (
        AgentNode("test.work", lambda: effects.append(1)),
        pytest.raises(skillhost.OutcomeUnknown) as raised,
    ):
        call_through_proxy("invoke")
    assert effects == [1] and raised.value.side_effects_possible


def test_publish_that_cannot_connect_raises_host_unreachable(host, client):
    host.kill()
    with pytest.raises(skillhost.HostUnreachable) as raised:
        client.publish("test.work", {})
    assert not raised.value.side_effects_possible


def test_generated_task_id_is_a_version_7_uuid_of_the_current_time(client):
    start_ms = time.time_ns() // 1_000_000
    task_id = UUID(client.publish("test.work", {}))
    assert task_id.version == 7
    assert start_ms <= task_id.int >> 80 <= time.time_ns() // 1_000_000
