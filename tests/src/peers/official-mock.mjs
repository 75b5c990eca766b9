// Starts the official mock and prints its address and secrets: the official command keeps its control token to itself.
import { subscribe } from 'node:diagnostics_channel';
import { bootMockServer } from '@adcp/sdk/mock-server';

// On a loaded machine an official example stalls past Node's five idle seconds, and then fails a
// call on the connection that the mock has closed.
subscribe('http.server.request.start', (message) => {
  /** @type {{ server: import('node:http').Server }} */ (message).server.keepAliveTimeout = 0;
});

const { url, auth, scenario } = await bootMockServer({ specialism: process.argv[2] ?? '', port: 0 });
const key = auth.kind === 'static_bearer' ? auth.apiKey : auth.clientSecret;
console.log(JSON.stringify([url, key, scenario.controlToken]));
