"""A stdio server on the official Python SDK, whose one tool runs as a task and asks a question."""

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

server = Server("python-tasks")
server.experimental.enable_tasks()
NAME = {"type": "object", "properties": {"name": {"type": "string"}}}


@server.list_tools()
async def tools():
    execution = types.ToolExecution(taskSupport="required")
    return [types.Tool(name="job", inputSchema={"type": "object"}, execution=execution)]


@server.call_tool()
async def call(_name, _arguments):
    async def work(task):
        answer = await task.elicit("Who?", NAME)
        greeting = types.TextContent(type="text", text=f"hello {answer.content['name']}")
        return types.CallToolResult(content=[greeting])

    return await server.request_context.experimental.run_task(work)


async def main():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(main)
