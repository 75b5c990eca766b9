// Preloaded into every Node peer. Left alone, they listen on every interface, and look up and dial the hosts that storyboards name.
const dns = require('node:dns');
const net = require('node:net');

const HERE = '127.0.0.1';

/** @param {string} host */
const isLoopback = host => host === 'localhost' || host === '::1' || (net.isIPv4(host) && host.startsWith('127.'));

/** @param {string} host */
const refusal = host => Object.assign(new Error(`tests reach only loopback, not ${host}`), { code: 'ENOTFOUND' });

/**
 * Replaces a method with one that gets the original, already bound, and the arguments.
 * @param {any} owner
 * @param {string} name
 * @param {(original: (...args: any[]) => any, args: any[], self: any) => any} replacement
 */
function wrap(owner, name, replacement) {
  const original = owner[name];
  owner[name] = /** @this {unknown} @param {any[]} args */ function (...args) {
    return replacement(original.bind(this), args, this);
  };
}

let isBinding = false;

wrap(net.Server.prototype, 'listen', (listen, args) => {
  const [first, ...rest] = args;
  if (typeof first === 'object' && first !== null) {
    return listen('port' in first ? { ...first, host: HERE } : first, ...rest);
  }
  if (typeof first === 'string' && Number.isNaN(Number(first))) return listen(...args);
  const port = typeof first === 'function' ? 0 : (first ?? 0);
  // A server that names no host is bound at once, and its caller may read its port straight away.
  isBinding = true;
  try {
    return listen(port, HERE, ...args.filter(arg => typeof arg === 'function'));
  } finally {
    isBinding = false;
  }
});

wrap(net.Socket.prototype, 'connect', (connect, args, socket) => {
  const [first, second] = args.flat();
  const host = typeof first === 'object' ? first.host : second;
  if (typeof host !== 'string' || isLoopback(host)) return connect(...args);
  socket.connecting = true;
  setImmediate(() => socket.destroy(refusal(host)));
  return socket;
});

/** @param {string} host */
const needsNoQuery = host => isLoopback(host) || net.isIP(host) !== 0;

wrap(dns, 'lookup', (lookup, args) => {
  if (isBinding) return args.at(-1)(null, args[1]?.all ? [{ address: HERE, family: 4 }] : HERE, 4);
  return needsNoQuery(args[0]) ? lookup(...args) : setImmediate(args.at(-1), refusal(args[0]));
});
wrap(dns.promises, 'lookup', (lookup, args) => (needsNoQuery(args[0]) ? lookup(...args) : Promise.reject(refusal(args[0]))));
require('node:module').syncBuiltinESMExports();

// On a loaded machine a peer stalls past Node's five idle seconds, and then fails a call on a
// connection that the mock or the agent has closed.
require('node:diagnostics_channel').subscribe('http.server.request.start', message => {
  /** @type {{ server: import('node:http').Server }} */ (message).server.keepAliveTimeout = 0;
});
