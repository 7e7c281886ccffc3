"""Lists and calls tools with the official Python SDK, and prints what it saw.

The one argument is a plan, as tests/e2e/interfaces/mcp/sdks.rs writes it.
"""

import asyncio
import json
import sys

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client


async def sample(context, params):
    content = params.messages[0].content
    return types.CreateMessageResult(role="assistant", model="echo", content=content)


async def elicit(context, params):
    return types.ElicitResult(action="accept", content={"name": params.message})


async def list_roots(context):
    return types.ListRootsResult(roots=[types.Root(uri="file:///work")])


async def session(plan, server, mode):
    logs, progress = [], []

    async def log(params):
        logs.append(params.data)

    async def report(done, total, message):
        progress.append(done)

    headers = {"Authorization": f"Bearer {plan['token']}"}
    async with httpx2.AsyncClient(
        headers=headers, timeout=300, trust_env=False
    ) as http:
        if "url" in server:
            transport = streamable_http_client(server["url"], http_client=http)
        else:
            transport = StdioServerParameters(**server)
        async with Client(
            transport,
            mode=mode,
            sampling_callback=sample,
            elicitation_callback=elicit,
            list_roots_callback=list_roots,
            logging_callback=log,
            log_level="info",
        ) as client:
            if mode == "legacy":
                await client.set_logging_level("info")
            listed = await client.list_tools()
            results = [
                await client.call_tool(**call, progress_callback=report)
                for call in plan["calls"]
            ]
            return {
                "version": client.protocol_version,
                "tools": [tool.name for tool in listed.tools],
                "logs": logs,
                "progress": progress,
                "results": [
                    result.model_dump(mode="json", by_alias=True) for result in results
                ],
            }


async def main(plan):
    modes = ["legacy", "2026-07-28"]
    print(
        json.dumps(
            [await session(plan, s, mode) for s in plan["servers"] for mode in modes]
        )
    )


asyncio.run(main(json.loads(sys.argv[1])))
