// @ts-check
// Prints the TypeScript SDK's CPU time in µs for one call, or for verifying one signature.
// The one argument is a JSON file: a URL with `ask` or `order`, or with `signed` headers.
import assert from 'node:assert';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { SingleAgentClient } from '@adcp/sdk';
import * as signing from '@adcp/sdk/signing/server';

const job = JSON.parse(readFileSync(process.argv[2], 'utf8'));

/**
 * Does `work` so many times to warm up, and as often again on the clock.
 * @param {number} rounds
 * @param {() => Promise<void>} work
 */
async function cost(rounds, work) {
  for (let round = 0; round < rounds; round++) await work();
  const before = process.cpuUsage();
  for (let round = 0; round < rounds; round++) await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / rounds;
}

function verifying() {
  /** @type {Parameters<typeof signing.verifyRequestSignature>[1]} */
  const options = {
    jwks: new signing.StaticJwksResolver([job.key]),
    replayStore: new signing.InMemoryReplayStore(),
    revocationStore: new signing.InMemoryRevocationStore(),
    capability: { supported: true, covers_content_digest: 'required', required_for: [] },
    operation: 'create_media_buy',
    adcpVersion: '3.2',
  };
  return cost(job.signed.length / 2, async () => {
    const request = { method: 'POST', url: job.url, headers: job.signed.pop(), body: job.body };
    assert.equal((await signing.verifyRequestSignature(request, options)).status, 'verified');
  });
}

function calling() {
  // Left alone, this client asks for its own prerelease of 3.2, which no released agent speaks.
  const client = new SingleAgentClient(
    { id: 'seller', name: 'Seller', agent_uri: job.url, protocol: 'mcp', auth_token: 'test-token' },
    { wireAdcpVersion: '3.2' },
  );
  return cost(500, async () => {
    const result = job.ask
      ? await client.getProducts(job.ask)
      : await client.createMediaBuy({ ...job.order, idempotency_key: randomUUID() });
    assert(result.success, result.error);
  });
}

console.log(await (job.signed ? verifying() : calling()));
process.exit(0);
