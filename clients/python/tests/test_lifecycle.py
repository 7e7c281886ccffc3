"""How workers and nodes start, last and leave."""

import signal
import subprocess
import threading
import time

import pytest
from harness import PATIENCE, eventually, life, result_of

import skillhost


def test_a_task_that_outlasts_its_lease_or_ttl_finishes_even_during_a_stop(provider, host, client):
    runs = []

    def slow():
        runs.append(1)
        time.sleep(6)
        return "done"

    with provider("test.work", slow, concurrency=2, **life(provider, 3)):
        task_id = client.publish("test.work", {})
        eventually("the function runs", lambda: runs)
    assert client.wait_for_result(task_id, PATIENCE) == "done"
    assert (runs, host.nodes()) == ([1], [])


def test_a_provider_survives_a_restart_of_the_host_in_mid_task(provider, host, client):
    running, restarted = threading.Event(), threading.Event()

    def work():
        running.set()
        return restarted.wait(PATIENCE)

    with provider("test.work", work, idempotent=True, **life(provider, 3)):
        task_id = client.publish("test.work", {})
        assert running.wait(PATIENCE)
        host.kill()
        host.start()
        restarted.set()
        assert client.wait_for_result(task_id, PATIENCE) is True


def test_a_provider_joins_a_host_that_has_lost_its_store_and_has_a_new_key(provider, host, client):
    with provider("test.work", lambda: 1, **life(provider, 3)):
        assert result_of(client, "test.work", {}) == 1
        host.kill()
        host.start(data="empty")
        assert result_of(client, "test.work", {}) == 1


def test_a_provider_may_start_before_its_host(provider, host, client):
    host.kill()
    with provider("test.work", lambda: 1):
        host.start()
        assert result_of(client, "test.work", {}) == 1


def test_a_refusal_is_raised_at_the_start(provider, host):
    with pytest.raises(skillhost.Forbidden, match="may_provide"):
        provider("test.work", lambda: 1, token=host.key("bot")).start()


def test_a_revoked_key_ends_run_with_the_refusal(provider, host):
    def revoke():
        eventually("it is registered", host.nodes)
        host.api("DELETE", "keys/bot")

    token = host.key("bot", may_provide=["test.*"])
    revoker = threading.Thread(target=revoke)
    revoker.start()
    with pytest.raises(skillhost.Unauthorized):
        provider("test.work", lambda: 1, token=token, **life(provider, 3)).run()
    revoker.join()


def test_a_function_may_stop_its_own_provider(provider, host, client):
    task_id = client.publish("test.work", {})
    service = provider("test.work", lambda: service.stop())
    service.run()
    assert client.wait_for_result(task_id, PATIENCE) is None
    assert host.nodes() == []


@pytest.mark.parametrize(
    ("ending", "sent", "status"),
    [
        ("service.run()", signal.SIGTERM, 0),
        ("service.run()", signal.SIGINT, 0),
        ("asyncio.run(service.serve())", signal.SIGTERM, 0),
        ("service.start(); time.sleep(600)", signal.SIGTERM, -signal.SIGTERM),
        ("service.start(); sys.stdin.read()", None, 0),
    ],
)
def test_a_process_that_ends_finishes_its_task_and_unregisters(
    provider, host, client, ending, sent, status
):
    source = f"""
import asyncio, signal, sys, time, skillhost
signal.signal(signal.SIGINT, signal.default_int_handler)
async def work():
    open("running", "w").close()
    return await asyncio.sleep(0.5, "done")
service = skillhost.{provider.__name__}("test.work", work)
{ending}
"""
    process = host.python(source, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    task_id = client.publish("test.work", {})
    eventually("the function runs", (host.folder / "running").exists)
    if sent:
        process.send_signal(sent)
    _, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (status, "")
    assert client.wait_for_result(task_id, PATIENCE) == "done"
    assert host.nodes() == []
