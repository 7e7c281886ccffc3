"""The quote as a DBOS workflow, behind bare ASGI. It runs in DBOS's own environment.

The workflow is called directly and has no step. That is DBOS's cheapest durable path: a queue
would add polling, and a step another write.
"""

import asyncio
import importlib
import json
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

# Threads, and as many connections, so that none waits for the pool.
AT_ONCE = 16


def quote(order: Message) -> Message:
    discounted = order["quantity"] >= 10
    total = order["unit_price"] * order["quantity"] * (0.9 if discounted else 1)
    return {"item": order["item"], "total": round(total, 2), "discounted": discounted}


def app() -> Callable[[Message, Receive, Send], Awaitable[None]]:
    dbos = importlib.import_module("dbos").DBOS
    dbos(
        config={
            "name": "bench",
            "system_database_url": os.environ["DATABASE_URL"],
            "sys_db_pool_size": AT_ONCE + 4,
            "executor_id": str(os.getpid()),
            "log_level": "WARNING",
        }
    )
    workflow, threads = dbos.workflow()(quote), ThreadPoolExecutor(AT_ONCE)
    dbos.launch()

    async def serve(_scope: Message, receive: Receive, send: Send) -> None:
        body, more = b"", True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body, more = body + message["body"], message["more_body"]
        loop = asyncio.get_running_loop()
        result = json.dumps(await loop.run_in_executor(threads, workflow, json.loads(body)))
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(result))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": result.encode()})

    return serve
