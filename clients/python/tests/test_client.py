import asyncio
import inspect
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, REPOSITORY, eventually, result_of

import skillhost
from skillhost import AgentNode, AsyncTaskClient, TaskClient, TaskWorker


def hello(name):
    return {"message": f"你好, {name}"}


def broken():
    raise skillhost.SkillFailed("out of paper")


def test_invoke_gives_the_result_and_says_who_answered(host, client):
    host.register_hello()
    with AgentNode("hello_world", hello, node_id="greeter"):
        assert client.invoke("hello_world", {"name": "Ada"}) == {"message": "你好, Ada"}
        task = client.invoke_task("hello_world", {"name": "Ada"}, version="^1")
        assert (task.status, task.route.route_to) == ("succeeded", "greeter")
        assert client.explain("hello_world", {"name": "Ada"})["chosen"]["route_to"] == "greeter"


def test_the_async_client_calls_publishes_and_raises_alike(host):
    async def scenario():
        async with AgentNode("hello_world", hello), AsyncTaskClient() as client:
            calls = (client.invoke("hello_world", {"name": str(n)}) for n in range(20))
            assert await asyncio.gather(*calls) == [hello(n) for n in range(20)]
            task_id = await client.publish("hello_world", {"name": "Ada"})
            assert await client.wait_for_result(task_id, PATIENCE) == hello("Ada")
            with pytest.raises(skillhost.InvalidInput):
                await client.invoke("hello_world", {})

    host.register_hello()
    asyncio.run(scenario())


def test_both_clients_have_the_same_methods():
    def methods(kind):
        names = {name for name in vars(kind) if name[0] != "_"} - {"close", "aclose"}
        return {name: inspect.signature(getattr(kind, name)) for name in names}

    assert methods(TaskClient) == methods(AsyncTaskClient)
    assert list(methods(TaskClient)["wait_for_result"].parameters) == ["self", "task_id", "timeout"]


def test_a_payload_off_its_schema_raises_with_the_place(host, client):
    host.register_hello()
    with pytest.raises(skillhost.InvalidInput) as raised:
        client.publish("hello_world", {"name": ""})
    assert [fault["pointer"] for fault in raised.value.errors] == ["/name"]


@pytest.mark.config('[tasks."test.work"]\ndegraded_response = { note = "later" }')
def test_a_degraded_outcome_raises_with_its_template(client):
    with AgentNode("test.work", broken, idempotent=True):
        for call in (client.invoke, lambda *task: result_of(client, *task)):
            with pytest.raises(skillhost.Degraded) as raised:
                call("test.work", {})
            assert raised.value.degraded_response == {"note": "later"}
            assert "out of paper" in raised.value.attempts[0]["error"]["message"]


@pytest.mark.config('[tasks."test.work"]\nescalate = { wait_ms = 600000 }')
def test_a_person_resolves_an_escalated_task_and_null_is_a_result(client):
    with AgentNode("test.work", broken):
        task_id = client.publish("test.work", {})
        eventually("it is escalated", lambda: client.get_task(task_id).status == "escalated")
    client.resolve(task_id, None)
    assert client.wait_for_result(task_id) is None


def test_a_wait_that_runs_out_leaves_the_task_to_be_cancelled(client):
    task_id = client.publish("test.work", {})
    with pytest.raises(skillhost.StillRunning, match="still pending"):
        client.wait_for_result(task_id, timeout=0.05)
    client.cancel(task_id)
    with pytest.raises(skillhost.Cancelled) as raised:
        client.wait_for_result(task_id)
    assert raised.value.task_id == task_id


def test_an_idempotency_key_names_one_task(client):
    first = client.publish("test.work", {"n": 1}, idempotency_key="order-1")
    assert client.publish("test.work", {"n": 1}, idempotency_key="order-1") == first
    with pytest.raises(skillhost.Conflict):
        client.publish("test.work", {"n": 2}, idempotency_key="order-1")


def test_a_wait_lasts_through_a_restart_of_the_host(host, client):
    task_id = client.publish("test.work", {"name": "Ada"})
    host.kill()
    with pytest.raises(skillhost.HostUnreachable):
        client.wait_for_result(task_id, timeout=0.1)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.wait_for_result, task_id, PATIENCE)
        host.start()
        with TaskWorker("test.work", hello):
            assert waiting.result() == hello("Ada")


def test_mistakes_in_setting_up_are_named(host, client, monkeypatch):
    with pytest.raises(skillhost.BadRequest, match="timeout_msec"):
        client.invoke("test.work", {}, timeout_msec=5)
    with pytest.raises(skillhost.NotFound):
        client.get_task("not/an?id")
    with TaskClient(token="wrong") as stranger, pytest.raises(skillhost.Unauthorized):
        stranger.invoke("test.work", {})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with TaskClient(url) as lost, pytest.raises(skillhost.HostUnreachable, match=url):
            lost.invoke("test.work", {})
    with pytest.raises(ValueError, match="http://"):
        TaskClient("localhost:8080")
    monkeypatch.delenv("SKILLHOST_TOKEN")
    with pytest.raises(skillhost.Unauthorized, match="SKILLHOST_TOKEN"):
        TaskClient()


def test_every_code_that_a_task_can_meet_has_an_exception():
    source = (REPOSITORY / "host/contract/src/error.rs").read_text()
    codes = set(
        re.findall(
            r"^    (\w+),$", re.search(r"enum Code \{.*?\}", source, re.DOTALL)[0], re.MULTILINE
        )
    )
    of_registration = {"BreakingChange", "BehaviorChange", "InvalidManifest", "InvalidComponent"}
    assert codes > of_registration
    for name in codes - of_registration:
        code = re.sub("(?<=.)([A-Z])", r"_\1", name).lower()
        assert type(skillhost.errors.from_code(code, "", {})) is getattr(skillhost, name)
