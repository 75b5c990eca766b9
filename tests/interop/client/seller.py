"""A seller on the official Python SDK. Usage: seller.py PORT PRODUCT_JSON.

It serves A2A, and MCP with sessions. With `streaming_responses` too, the SDK never answers `initialize`.
"""

import json
import sys
from typing import Any

from adcp.server import ADCPHandler, ToolContext, serve
from adcp.server.responses import capabilities_response, media_buy_response, products_response

Json = dict[str, Any]


class Seller(ADCPHandler[ToolContext]):
    def __init__(self, product: Json) -> None:
        super().__init__()
        # This SDK's builders refuse the older way to name a format.
        del product["format_ids"]
        self.product = product | {"format_options": [{"format_kind": "image", "params": {"width": 300, "height": 250}}]}
        self.buys: dict[str, Json] = {}

    async def get_adcp_capabilities(self, params: Any, context: ToolContext | None = None) -> Json:
        replay = {"supported": True, "replay_ttl_seconds": 3600}
        return capabilities_response(["media_buy"], idempotency=replay)

    async def get_products(self, params: Any, context: ToolContext | None = None) -> Json:
        return products_response([self.product], cache_scope="public")

    async def create_media_buy(self, params: Any, context: ToolContext | None = None) -> Json:
        packages = [{"package_id": f"pkg-{n}", **p} for n, p in enumerate(params["packages"])]
        buy = media_buy_response(f"mb-{len(self.buys)}", packages, revision=6)
        return self.buys.setdefault(params["idempotency_key"], buy)


if __name__ == "__main__":
    port, product = sys.argv[1:]
    serve(
        Seller(json.loads(product)),
        host="127.0.0.1",
        port=int(port),
        transport="both",
        stateless_http=False,
    )
