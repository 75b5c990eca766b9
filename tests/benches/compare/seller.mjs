// @ts-check
// The benchmark's seller on the TypeScript SDK, at its fastest: one agent reused, no validation.
// Usage: seller.mjs PORT PRODUCTS. A brief is the number of products wanted.
import { readFileSync } from 'node:fs';
import * as sdk from '@adcp/sdk/server';

const port = Number(process.argv[2]);
/** @type {any[]} */
const catalogue = JSON.parse(readFileSync(process.argv[3], 'utf8'));
/** @type {Map<string, number>} */
const budgets = new Map();

/** @param {{ packages: { budget: number }[] }} request */
async function createMediaBuy({ packages }) {
  const media_buy_id = `mb_${budgets.size}`;
  budgets.set(media_buy_id, packages[0].budget);
  return {
    media_buy_id,
    media_buy_status: 'pending_creatives',
    revision: 1,
    confirmed_at: new Date().toISOString(),
    packages: packages.map((item, index) => ({ ...item, package_id: `${media_buy_id}_${index}` })),
  };
}

/** @type {any} */
const platform = {
  capabilities: { specialisms: ['sales-non-guaranteed'], channels: ['display'], pricingModels: ['cpm'] },
  accounts: { resolve: async () => ({ id: 'acc_1', name: 'Account', status: 'active', ctx_metadata: {} }) },
  sales: {
    /** @param {{ brief: string }} request */
    getProducts: async ({ brief }) => ({ products: catalogue.slice(0, Number(brief)), cache_scope: 'public' }),
    createMediaBuy,
    /** @param {string} media_buy_id */
    updateMediaBuy: async media_buy_id => ({ media_buy_id }),
    getMediaBuys: async () => ({ media_buys: [] }),
    getMediaBuyDelivery: async () => ({ media_buy_deliveries: [] }),
  },
};

const agent = sdk.createAdcpServerFromPlatform(platform, {
  name: 'benchmark',
  version: '1.0.0',
  stateStore: new sdk.InMemoryStateStore(),
  taskRegistry: sdk.createInMemoryTaskRegistry(),
  idempotency: sdk.createIdempotencyStore({ backend: sdk.memoryBackend(), ttlSeconds: 86_400 }),
});
const authenticate = sdk.verifyApiKey({ keys: { 'test-token': { principal: 'buyer' } } });
sdk.serve(() => agent, { port, reuseAgent: true, authenticate });
