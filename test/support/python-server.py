"""A server on the official Python SDK. Usage: python-server.py KIND [PORT]. See python.js."""

import os
import sys
import time

import anyio
from mcp.server.fastmcp import Context, FastMCP

TRANSPORTS = {
    "stateful": "streamable-http",
    "stateless": "streamable-http",
    "sse": "sse",
    "stdio": "stdio",
}

kind, *port = sys.argv[1:]
server = FastMCP(
    "python",
    host="127.0.0.1",
    port=int(port[0]) if port else 0,
    stateless_http=kind == "stateless",
    log_level="WARNING",
)


def count_call() -> None:
    if log := os.environ.get("CALL_LOG"):
        with open(log, "a") as file:
            file.write(".")


@server.tool()
async def echo(message: str = "") -> str:
    """Returns the message."""
    count_call()
    return message


@server.tool()
async def slow(ctx: Context, steps: int = 5, gapMs: float = 200) -> str:
    """Waits, reporting progress after each step. Others are served meanwhile."""
    count_call()
    for step in range(steps):
        await anyio.sleep(gapMs / 1000)
        await ctx.report_progress(step + 1, steps)
    return "done"


@server.tool()
async def slow_tied(ctx: Context, steps: int = 5, gapMs: float = 200) -> str:
    """As `slow`, with its progress on the call's own stream, as `buffering` advises."""
    for step in range(steps):
        await anyio.sleep(gapMs / 1000)
        if token := ctx.request_context.meta and ctx.request_context.meta.progressToken:
            await ctx.session.send_progress_notification(
                token, step + 1, related_request_id=ctx.request_id
            )
    return "done"


@server.tool()
async def threaded(ms: float = 1000) -> str:
    """As `blocking`, on a thread, as `concurrency` advises."""
    await anyio.to_thread.run_sync(time.sleep, ms / 1000)
    return "done"


@server.tool()
def blocking(ms: float = 1000) -> str:
    """Waits on the event loop's own thread, so nobody else is served meanwhile."""
    count_call()
    time.sleep(ms / 1000)
    return "done"


server.run(TRANSPORTS[kind])
