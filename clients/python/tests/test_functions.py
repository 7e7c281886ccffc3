"""What a function is given and what becomes of its answer, for workers and nodes alike."""

import asyncio
import sys
import threading
from decimal import Decimal

import pytest
from harness import PATIENCE, result_of

import skillhost
from skillhost import AgentNode, AsyncTaskClient, Capability, TaskClient, current_task


def echo(payload, /):
    return payload


def test_a_function_gets_the_fields_that_it_declares(provider, client):
    functions = {
        "test.some": lambda a, b="default": [a, b],
        "test.rest": lambda a, **rest: rest,
        "test.whole": echo,
        "test.none": lambda: current_task().payload,
    }
    payload = {"a": 1, "c": 2.5, "not a name": "小明 🎉"}
    with provider(functions):
        assert result_of(client, "test.some", payload) == [1, "default"]
        assert result_of(client, "test.rest", payload) == {"c": 2.5, "not a name": "小明 🎉"}
        assert result_of(client, "test.whole", [1, None]) == [1, None]
        assert result_of(client, "test.none", payload) == payload
        with pytest.raises(skillhost.InvalidInput, match="has: a"):
            result_of(client, "test.some", {"b": 1})


def test_numbers_pass_exactly(provider, client):
    numbers = [10**40 + 1, Decimal("0.1000000000000000000000001"), 0.1, -(2**63) - 1, 5e-324]

    def kinds(price: "Decimal", whole: Decimal, rate: float, prices: list[Decimal], plain):
        return [repr(value) for value in (price, whole, rate, prices, plain)]

    functions = {"test.echo": echo, "test.kinds": kinds}
    with provider(functions), TaskClient(decimals=True) as exact:
        assert repr(result_of(client, "test.echo", numbers)) == repr(numbers)
        assert result_of(exact, "test.echo", [Decimal("19.99")]) == [Decimal("19.99")]
        with pytest.raises(skillhost.InvalidInput, match="out of range"):
            client.publish("test.echo", [10**400])
        price = Decimal("1.10")
        payload = {
            "price": price,
            "whole": 3,
            "rate": numbers[1],
            "prices": [price],
            "plain": price,
        }
        assert result_of(client, "test.kinds", payload) == [
            "Decimal('1.10')",
            "Decimal('3')",
            "0.1",
            "[Decimal('1.10')]",
            "1.1",
        ]


def test_each_way_that_a_function_fails_has_its_code_and_the_provider_carries_on(
    provider, host, client
):
    def throw(error):
        raise error

    async def exit_on_the_loop():
        sys.exit(3)

    failed = skillhost.SkillFailed
    cases = [
        (lambda: throw(skillhost.InvalidInput("not that")), skillhost.InvalidInput, "not that"),
        (lambda: throw(failed("out of paper \udc80" + "x" * 10**6)), failed, "out of paper"),
        (lambda: throw(OSError()), failed, "OSError"),
        (lambda: client.invoke("hello_world", {}), failed, "InvalidInput"),
        (lambda: sys.exit(3), failed, "SystemExit"),
        (exit_on_the_loop, failed, "RuntimeError"),
        (lambda: {1, 2}, failed, "JSON"),
        (lambda: float("nan"), failed, "JSON"),
        (lambda: Decimal("NaN"), failed, "JSON"),
    ]
    host.register_hello()
    with provider("test.work", lambda n=None: "fine" if n is None else cases[n][0]()):
        for n, (_, kind, saying) in enumerate(cases):
            with pytest.raises(kind, match=saying):
                result_of(client, "test.work", {"n": n}, max_retries=0)
        assert result_of(client, "test.work", {}) == "fine"


def test_a_result_off_its_schema_is_invalid_output(provider, host, client):
    host.register_hello()
    with (
        provider(Capability("hello_world", version="1.0"), lambda: {"message": 7}),
        pytest.raises(skillhost.InvalidOutput),
    ):
        result_of(client, "hello_world", {"name": "Ada"}, max_retries=0)


@pytest.mark.parametrize("style", ["plain", "async"])
def test_a_function_that_calls_itself_is_stopped_by_the_depth_limit(provider, client, style):
    calls = []

    def plain():
        calls.append(current_task().task_id)
        return client.invoke("test.loop", {})

    async def awaited():
        calls.append(current_task().task_id)
        async with AsyncTaskClient() as nested:
            return await asyncio.create_task(nested.invoke("test.loop", {}))

    with (
        provider("test.loop", plain if style == "plain" else awaited, concurrency=8),
        pytest.raises(skillhost.MaxDepthExceeded),
    ):
        result_of(client, "test.loop", {})
    assert len(calls) == 5


def test_a_trace_stays_whole_through_a_function(provider, client, own_server):
    trace = "0af7651916cd43dd8448eb211c80319c"
    with (
        AgentNode("test.inner", endpoint=own_server),
        provider("test.outer", lambda: client.invoke("test.inner", {})),
    ):
        headers = {"Traceparent": f"00-{trace}-b7ad6b7169203331-01", "Tracestate": "a=1,b=2"}
        with skillhost.serving(headers):
            seen = result_of(client, "test.outer", {})
        assert (seen["skillhost-chain"], seen["traceparent"].split("-")[1]) == ("2", trace)
        assert seen["tracestate"] == "a=1,b=2"
        assert not {"traceparent", "tracestate"} & set(result_of(client, "test.outer", {}))


def test_as_many_tasks_as_the_concurrency_run_at_once(provider, client):
    barrier = threading.Barrier(3, timeout=PATIENCE)
    with provider("test.work", lambda: barrier.wait(), concurrency=3):
        task_ids = [client.publish("test.work", {}) for _ in range(3)]
        assert {client.wait_for_result(task_id, PATIENCE) for task_id in task_ids} == {0, 1, 2}


def test_serve_runs_async_functions_on_the_callers_loop_until_cancelled(provider, host):
    async def scenario():
        loop = asyncio.get_running_loop()

        async def same_loop():
            return asyncio.get_running_loop() is loop

        serving = asyncio.create_task(provider("test.work", same_loop).serve())
        async with AsyncTaskClient() as client:
            assert await client.wait_for_result(await client.publish("test.work", {}), PATIENCE)
        serving.cancel()
        with pytest.raises(asyncio.CancelledError):
            await serving

    asyncio.run(scenario())
    assert host.nodes() == []
