"""The official Python client. For each line `[number, url, timeout]` it prints `[number, problem]`."""

import json
import logging
import sys
from datetime import timedelta

import anyio
import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

logging.disable()


async def use(url: str, timeout: float) -> None:
    # As the SDK's own, less the certificates, which are slow to load.
    http = httpx.AsyncClient(follow_redirects=True, verify=False, trust_env=False, timeout=30)
    async with http, streamable_http_client(url, http_client=http) as (read, write, _):
        async with ClientSession(read, write, timedelta(seconds=timeout)) as session:
            offered = (await session.initialize()).capabilities
            await session.list_tools()
            if offered.prompts:
                await session.list_prompts()
            if offered.resources:
                await session.list_resources()
            await session.call_tool("work", {})


async def attempt(number: int, url: str, timeout: float) -> None:
    problem = None
    try:
        await use(url, timeout)
    except Exception as error:
        problem = repr(error)
    print(json.dumps([number, problem]), flush=True)


async def main() -> None:
    async with anyio.create_task_group() as attempts:
        async for line in anyio.wrap_file(sys.stdin):
            attempts.start_soon(attempt, *json.loads(line))


anyio.run(main)
