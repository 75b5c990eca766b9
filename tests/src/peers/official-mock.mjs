// Starts the official mock and prints its address and secrets: the official command keeps its control token to itself.
import { bootMockServer } from '@adcp/sdk/mock-server';

const { url, auth, scenario } = await bootMockServer({ specialism: process.argv[2] ?? '', port: 0 });
const key = auth.kind === 'static_bearer' ? auth.apiKey : auth.clientSecret;
console.log(JSON.stringify([url, key, scenario.controlToken]));
