// A seller on the official TypeScript SDK's A2A adapter, which none of its examples mounts.
// Usage: seller.mts PORT PRODUCT_JSON.
import { createRequire } from 'node:module';
import * as adcp from '@adcp/sdk/server';
import { createAdcpServer } from '@adcp/sdk/server/legacy/v5';

const [port, product] = process.argv.slice(2);
let buys = 0;

const server = createAdcpServer({
  name: 'seller',
  version: '1.0.0',
  idempotency: adcp.createIdempotencyStore({ backend: adcp.memoryBackend(), ttlSeconds: 86400 }),
  stateStore: new adcp.InMemoryStateStore(),
  resolveSessionKey: () => 'buyer',
  mediaBuy: {
    getProducts: async () => ({ products: [JSON.parse(product)], cache_scope: 'public' }),
    createMediaBuy: async () => ({ media_buy_id: `mb-${buys++}`, confirmed_at: null, revision: 6, packages: [] }),
  },
});
const agentCard = { name: 'seller', description: 'A seller', version: '1.0.0', url: `http://127.0.0.1:${port}/a2a` };
const express = createRequire(import.meta.url)('express');
const app = express().use(express.json());
adcp.createA2AAdapter({ server, agentCard }).mount(app);
app.listen(Number(port), '127.0.0.1');
