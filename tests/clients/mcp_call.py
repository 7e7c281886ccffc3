"""Makes one tool call over HTTP with the official Python SDK, and prints its result.

The one argument is a plan, as tests/e2e/interfaces/mcp/sdks.rs writes it. With `cancel`,
a line on stdin cancels the call, and the session stays open until stdin ends.
"""

import asyncio
import json
import sys
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def call_tool(plan: dict[str, Any]) -> None:
    has_progress = asyncio.Event()

    async def record_progress(
        progress: float, total: float | None, message: str | None
    ) -> None:
        has_progress.set()

    headers = {"Authorization": f"Bearer {plan['token']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=300, trust_env=False) as http,
        Client(
            streamable_http_client(plan["url"], http_client=http), mode=plan["mode"]
        ) as client,
    ):
        call = asyncio.create_task(
            client.call_tool(
                plan["name"], plan["arguments"], progress_callback=record_progress
            )
        )
        await has_progress.wait()
        if plan.get("cancel"):
            await asyncio.to_thread(sys.stdin.readline)
            call.cancel()
            await asyncio.to_thread(sys.stdin.read)
        else:
            print((await call).model_dump_json(by_alias=True))


asyncio.run(call_tool(json.loads(sys.argv[1])))
