"""Times the Python client, in an environment that has it. A job comes on stdin, as JSON."""

import asyncio
import json
import sys
import time
from typing import Any

from skillhost import AsyncTaskClient, TaskClient

from harness import callers
from harness.plan import wrong_answer


def blocking(job: dict[str, Any]) -> float:
    def call() -> float:
        start = time.perf_counter()
        if job["stored"]:
            result = client.wait_for_result(client.publish(job["skill"], job["payload"]))
        else:
            result = client.invoke(job["skill"], job["payload"])
        return _checked(job, result, start)

    with TaskClient(job["url"], job["token"]) as client:
        return callers.in_threads(call, job["callers"], job["seconds"])


async def awaiting(job: dict[str, Any]) -> float:
    async def call() -> float:
        start = time.perf_counter()
        if job["stored"]:
            result = await client.wait_for_result(
                await client.publish(job["skill"], job["payload"])
            )
        else:
            result = await client.invoke(job["skill"], job["payload"])
        return _checked(job, result, start)

    async with AsyncTaskClient(job["url"], job["token"]) as client:
        return await callers.in_tasks(call, job["callers"], job["seconds"])


def _checked(job: dict[str, Any], result: object, start: float) -> float:
    taken = time.perf_counter() - start
    if result != job["result"]:
        raise wrong_answer("the Python client", result, job["result"])
    return taken


if __name__ == "__main__":
    given = json.load(sys.stdin)
    print(json.dumps([blocking(given), asyncio.run(awaiting(given))]))
