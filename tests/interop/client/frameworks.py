"""Prints what two agent frameworks give a model, when it calls get_products at the MCP address in the arguments."""

import asyncio
import json
import sys
from typing import Any

from agents import RunContextWrapper, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp, MCPUtil
from langchain_mcp_adapters.client import MultiServerMCPClient

URL = sys.argv[1]
HEADERS = {"authorization": "Bearer test-token"}
REQUEST = {"buying_mode": "brief", "brief": "all"}


async def langchain() -> Any:
    client = MultiServerMCPClient({"seller": {"transport": "streamable_http", "url": URL, "headers": HEADERS}})
    tool = next(own for own in await client.get_tools() if own.name == "get_products")
    message = await tool.ainvoke({"type": "tool_call", "id": "1", "name": tool.name, "args": REQUEST})
    return message.content


async def openai_agents() -> Any:
    set_tracing_disabled(True)
    async with MCPServerStreamableHttp({"url": URL, "headers": HEADERS}, client_session_timeout_seconds=60) as server:
        tool = next(own for own in await server.list_tools() if own.name == "get_products")
        return await MCPUtil.invoke_mcp_tool(server, tool, RunContextWrapper(None), json.dumps(REQUEST))


print(json.dumps([str(asyncio.run(own())) for own in (langchain, openai_agents)]))
