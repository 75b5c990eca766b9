"""Verify captured messages with the official Python SDK, and print a verdict for each.

The one argument is a JSON file: a key set, and messages with the scheme that each uses.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

from adcp.signing import StaticJwksResolver, VerifierCapability, VerifyOptions, verify_request_signature
from adcp.signing.errors import SignatureVerificationError
from adcp.signing.webhook_hmac import LegacyWebhookHmacError, LegacyWebhookHmacOptions, verify_webhook_hmac
from adcp.signing.webhook_verifier import WebhookVerifyOptions, verify_webhook_signature


def accepts(message: dict[str, Any], keys: StaticJwksResolver) -> bool:
    """Whether the SDK's verifier for the message's scheme accepts it."""
    url, headers, body = message["url"], message["headers"], message["body"].encode()
    try:
        if message["scheme"] == "hmac":
            secret = message["secret"].encode()
            legacy = LegacyWebhookHmacOptions(secret=secret, sender_identity="seller", now=time.time())
            verify_webhook_hmac(headers=headers, body=body, options=legacy)
        elif message["scheme"] == "webhook":
            webhook = WebhookVerifyOptions(jwks_resolver=keys)
            verify_webhook_signature(method="POST", url=url, headers=headers, body=body, options=webhook)
        else:
            request = VerifyOptions(
                now=time.time(),
                capability=VerifierCapability(covers_content_digest="required"),
                operation="create_media_buy",
                jwks_resolver=keys,
                signing_profile_version=message["scheme"],
            )
            verify_request_signature(method="POST", url=url, headers=headers, body=body, options=request)
    except (SignatureVerificationError, LegacyWebhookHmacError) as error:
        print(error, file=sys.stderr)
        return False
    return True


if __name__ == "__main__":
    captured = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    resolver = StaticJwksResolver(captured["jwks"])
    print(json.dumps([accepts(message, resolver) for message in captured["messages"]]))
