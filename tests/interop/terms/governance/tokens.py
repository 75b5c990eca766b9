"""Has the official Python SDK issue one approval and verify others. The argument and the output are JSON."""

import asyncio
import json
import sys
from typing import Any

from adcp.governance import (
    InMemoryGovernanceReplayStore,
    issue_governance_authorization,
    verify_governance_authorization,
)
from adcp.signing import StaticJwksResolver
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


def issue(facts: dict[str, Any]) -> str:
    key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(facts.pop("seed")))
    return issue_governance_authorization(private_key=key, alg="EdDSA", **facts)


async def verify(facts: dict[str, Any]) -> str:
    keys = StaticJwksResolver(facts.pop("keys"))
    result = await verify_governance_authorization(jwks=keys, replay_store=InMemoryGovernanceReplayStore(), **facts)
    return "accepted" if result.ok else result.error


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    verdicts = [asyncio.run(verify(facts)) for facts in given["verify"]]
    print(json.dumps({"token": issue(given["issue"]), "verdicts": verdicts}))
