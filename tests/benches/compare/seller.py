"""The benchmark's seller on the Python SDK, with its default validation.

Usage: seller.py PORT PRODUCTS. A brief is the number of products wanted.
"""

import json
import logging
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from adcp.server import ADCPHandler, IdempotencyStore, MemoryBackend, serve
from adcp.server.auth import (
    BearerTokenAuth,
    Principal,
    auth_context_factory,
    validator_from_token_map,
)
from adcp.server.responses import capabilities_response

CATALOGUE = json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))
BUDGETS: dict[str, float] = {}
KEYS = IdempotencyStore(backend=MemoryBackend(), ttl_seconds=86_400)


class Seller(ADCPHandler[Any]):
    async def get_adcp_capabilities(self, params: Any, context: Any = None) -> Any:
        return capabilities_response(["media_buy"], idempotency=KEYS.capability())

    async def get_products(self, params: Any, context: Any = None) -> Any:
        products = CATALOGUE[: int(params["brief"])]
        return {"status": "completed", "products": products, "cache_scope": "public"}

    @KEYS.wrap
    async def create_media_buy(self, params: Any, context: Any = None) -> Any:  # type: ignore[override]
        buy = f"mb_{len(BUDGETS)}"
        BUDGETS[buy] = params["packages"][0]["budget"]
        return {
            "status": "completed",
            "media_buy_id": buy,
            "media_buy_status": "pending_creatives",
            "revision": 1,
            "confirmed_at": datetime.now(UTC).isoformat(),
            "packages": [
                {**package, "package_id": f"{buy}_{index}"}
                for index, package in enumerate(params["packages"])
            ],
        }


logging.disable(logging.INFO)
tokens = validator_from_token_map({"test-token": Principal(caller_identity="buyer")})
serve(
    Seller(),
    name="benchmark",
    host="127.0.0.1",
    port=int(sys.argv[1]),
    stateless_http=True,
    context_factory=auth_context_factory,
    auth=BearerTokenAuth(validate_token=tokens),
)
