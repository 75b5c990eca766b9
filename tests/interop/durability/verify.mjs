// @ts-check
// Verifies captured messages with the official TypeScript SDK, and prints a verdict for each.
// The one argument is a JSON file: a key set, and messages with the scheme that each uses.

import { readFileSync } from "node:fs";
import {
  InMemoryReplayStore,
  InMemoryRevocationStore,
  StaticJwksResolver,
  verifyRequestSignature,
  verifyWebhookSignature,
} from "@adcp/sdk/signing/server";
import { verifyWebhookRequest } from "@adcp/sdk/webhooks";

/** @typedef {{ scheme: string, url: string, headers: Record<string, string>, body: string, secret?: string }} Message */

/** @type {{ jwks: { keys: ConstructorParameters<typeof StaticJwksResolver>[0] }, messages: Message[] }} */
const captured = JSON.parse(readFileSync(process.argv[2], "utf8"));

/**
 * @param {Message} message
 * @returns {Promise<boolean>}
 */
async function accepts({ scheme, url, headers, body, secret }) {
  if (scheme === "hmac") {
    return verifyWebhookRequest({ rawBody: body, secret, headers }).ok;
  }
  const request = { method: "POST", url, headers, body };
  const options = {
    jwks: new StaticJwksResolver(captured.jwks.keys),
    replayStore: new InMemoryReplayStore(),
    revocationStore: new InMemoryRevocationStore(),
  };
  try {
    const result = await (scheme === "webhook"
      ? verifyWebhookSignature(request, options)
      : verifyRequestSignature(request, {
          ...options,
          capability: { supported: true, covers_content_digest: "required", required_for: [] },
          operation: "create_media_buy",
          adcpVersion: scheme,
        }));
    return result.status === "verified";
  } catch (error) {
    console.error(String(error));
    return false;
  }
}

console.log(JSON.stringify(await Promise.all(captured.messages.map(accepts))));
