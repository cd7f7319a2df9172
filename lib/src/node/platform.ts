import type { Socket } from 'node:net';
import { availableParallelism } from 'node:os';
import type { Platform } from '../client/connect.js';
import { runExchange } from '../client/exchange.js';
import { generateOneTimeKey } from '../client/one-time-key.js';
import type { Plan } from '../client/plan.js';
import { runResumption } from '../client/resumption.js';
import type { ConnectOptions } from '../client/types.js';
import type { Core } from '../engine/core.js';
import { functionArgument } from '../shared/arguments.js';
import { Semaphore } from '../shared/semaphore.js';
import { dialRelayCarrier } from '../transport/relay-carrier.js';
import type { RelaySocket, WebTransportClass } from '../transport/relay-connection.js';
import type { RelayOptions } from '../transport/relay-dialer.js';
import { RelayRoute } from '../transport/relay-route.js';
import { isRelay, type OpenRoutes } from '../transport/route.js';
import { decoders } from './decoders.js';
import { loadCore } from './engines.js';
import { compileHttpParser, loadWs } from './files.js';
import { EndpointSocket } from './stream-socket.js';
import { dialTcp, placesOf } from './tcp.js';
import { openUdpRoutes } from './udp.js';
import { fastestSocket } from './udp-offload.js';

const MAX_MESSAGE_BYTES = 2 ** 20;

function createWebSocket(url: string): RelaySocket {
  const { WebSocket: NodeWebSocket } = loadWs();
  const socket = new NodeWebSocket(url, {
    perMessageDeflate: false,
    maxPayload: MAX_MESSAGE_BYTES,
  });
  // Bun's ws shows no real socket.
  let tcp: Partial<Socket> | null | undefined;
  const hold = (held: boolean): void => void tcp?.[held ? 'ref' : 'unref']?.();
  socket.on('upgrade', (response: { socket: Socket | null }) => {
    tcp = response.socket;
    if (response.socket) Object.assign(socket, placesOf(response.socket));
    // As with UDP, an idle session must not keep Node alive.
    hold(false);
  });
  return Object.assign(socket as unknown as WebSocket, { hold });
}

function relayOptionsOf(plan: Plan, options: ConnectOptions): RelayOptions {
  const WebTransport =
    functionArgument('WebTransport', options.WebTransport) ?? globalThis.WebTransport;
  return {
    WebTransport: WebTransport as WebTransportClass | undefined,
    createWebSocket,
    certificateHashes: plan.certificateHashes,
    only: plan.relayTransport,
  };
}

function routesOf(core: Core, plan: Plan, options: ConnectOptions): OpenRoutes {
  const relayOptions = relayOptionsOf(plan, options);
  return (address, listener, signal) =>
    isRelay(address)
      ? RelayRoute.open(address, relayOptions, listener, signal)
      : openUdpRoutes(address, listener, fastestSocket(core));
}

/** Of the four threads in Node's pool, one stays free for the application's files and lookups. */
const keyTurns = {
  native: new Semaphore(Math.min(availableParallelism(), 3)),
  wasm: new Semaphore(1),
};

export const nodePlatform: Platform = {
  loadCore,
  compileHttpParser,
  decoders,

  orderKey: (core, signal, isAwaited) =>
    keyTurns[core.engine.name].run(() => generateOneTimeKey(core), signal, isAwaited),

  establish: (core, inputs, options) =>
    runExchange(core, inputs, routesOf(core, inputs.plan, options)),

  resume: (core, inputs, options) =>
    Promise.resolve(runResumption(core, inputs, routesOf(core, inputs.plan, options))),

  streamTransport(plan, options) {
    const relayOptions = relayOptionsOf(plan, options);
    return {
      addresses: plan.addresses.map((each) => new URL(each)),
      dial: (address, signal) =>
        isRelay(address)
          ? dialRelayCarrier(address, relayOptions, signal)
          : dialTcp(address, signal),
      Socket: EndpointSocket,
    };
  },
};
