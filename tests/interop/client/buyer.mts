// A buyer on the official TypeScript SDK. Usage: buyer.mts ORIGIN TOKEN ASK_JSON BUY_JSON.
// For each transport it lists the tools and buys, and prints one line of JSON.
import assert from 'node:assert';
import { randomUUID } from 'node:crypto';
import { SingleAgentClient } from '@adcp/sdk';

const [origin, token, ask, buy] = process.argv.slice(2);

for (const [protocol, path] of [['mcp', '/mcp'], ['a2a', '']] as const) {
  const agent = { id: 'seller', name: 'Seller', agent_uri: origin + path, protocol, auth_token: token };
  // By default this SDK names its own prerelease, which only an agent of that very prerelease may serve.
  const client = new SingleAgentClient(agent, { adcpVersion: '3.1' });
  const tools = (await client.getAgentInfo()).tools.map(tool => tool.name);
  const found = await client.getProducts(JSON.parse(ask));
  assert(found.success, found.error);
  const bought = await client.createMediaBuy({ ...JSON.parse(buy), idempotency_key: randomUUID() });
  assert(bought.success, bought.error);
  console.log(JSON.stringify({ tools, found: found.data, bought: bought.data }));
}
process.exit(0);
