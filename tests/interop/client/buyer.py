"""A buyer on the official Python SDK. Usage: buyer.py ORIGIN TOKEN ASK_JSON BUY_JSON.

For each transport it lists the tools and buys, and prints one line of JSON.
"""

import asyncio
import json
import sys
import uuid
from typing import Any

from adcp import ADCPClient, AgentConfig, CreateMediaBuyRequest, GetProductsRequest, Protocol


async def shop(client: ADCPClient, ask: str, buy: str) -> dict[str, Any]:
    async with client:
        tools = await client.list_tools()
        found = await client.get_products(GetProductsRequest.model_validate_json(ask))
        assert found.success and found.data, found.error
        request = json.loads(buy) | {"idempotency_key": str(uuid.uuid4())}
        bought = await client.create_media_buy(CreateMediaBuyRequest.model_validate(request))
        assert bought.success and bought.data, bought.error
    return {
        "tools": tools,
        "found": found.data.model_dump(mode="json", exclude_none=True),
        "bought": bought.data.model_dump(mode="json", exclude_none=True),
    }


async def main(origin: str, token: str, ask: str, buy: str) -> None:
    ways = [(Protocol.MCP, "/mcp", None), (Protocol.A2A, "", None), (Protocol.A2A, "", "0.3")]
    for protocol, path, version in ways:
        agent = AgentConfig(
            id="seller",
            agent_uri=origin + path,
            protocol=protocol,
            auth_token=token,
            auth_header="Authorization",
            auth_type="bearer",
        )
        print(json.dumps(await shop(ADCPClient(agent, force_a2a_version=version), ask, buy)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
