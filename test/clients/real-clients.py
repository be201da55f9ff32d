"""Real Python clients, with their defaults. For each line `[number, client, url, arguments]` it
makes one call to `slow` for each of the arguments, and prints `[number, successes]`."""

import asyncio
import json
import logging
import sys
from contextlib import suppress

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import MCP_DEFAULT_SSE_READ_TIMEOUT

logging.disable()


def http(headers=None, timeout=None, auth=None):
    # As the SDK's own, less the certificates, which are slow to load.
    timeout = timeout or httpx.Timeout(30, read=MCP_DEFAULT_SSE_READ_TIMEOUT)
    return httpx.AsyncClient(headers=headers, timeout=timeout, verify=False, trust_env=False)


async def python_sdk(url, calls, succeeded):
    async with http() as client, streamable_http_client(url, http_client=client) as (read, write, _):
        async with ClientSession(read, write) as session:
            await session.initialize()
            await session.list_tools()
            for arguments in calls:
                with suppress(Exception):
                    succeeded.append(await session.call_tool("slow", arguments))


async def openai_agents(url, calls, succeeded):
    async with MCPServerStreamableHttp({"url": url, "httpx_client_factory": http}) as server:
        for arguments in calls:
            with suppress(Exception):
                # What `Runner.run` does with a server, less the model.
                await server.list_tools()
                succeeded.append(await server.call_tool("slow", arguments))


async def attempt(number, client, url, calls):
    succeeded = []
    use = {"python-sdk": python_sdk, "openai-agents": openai_agents}[client]
    # A transport that fails cancels the task that opened it.
    await asyncio.gather(asyncio.create_task(use(url, calls, succeeded)), return_exceptions=True)
    print(json.dumps([number, len(succeeded)]), flush=True)


async def main():
    attempts = []
    while line := await asyncio.to_thread(sys.stdin.readline):
        attempts.append(asyncio.create_task(attempt(*json.loads(line))))


if sys.argv[1] == "openai-agents":
    from agents.mcp import MCPServerStreamableHttp

asyncio.run(main())
