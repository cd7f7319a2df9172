import type { Socket } from 'node:net';
import { availableParallelism } from 'node:os';
import { generateOneTimeKey } from '../client/one-time-keys.js';
import type { Platform } from '../client/platform.js';
import { Semaphore } from '../shared/semaphore.js';
import type { RelaySocket } from '../transport/relay-connection.js';
import { decoders } from './decoders.js';
import { loadCore } from './engines.js';
import { compileHttpParser, loadWs } from './files.js';
import { keyFiles } from './key-files.js';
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

/** Of the four threads in Node's pool, one stays free for the application's files and lookups. */
const keyTurns = {
  native: new Semaphore(Math.min(availableParallelism(), 3)),
  wasm: new Semaphore(1),
};

export const nodePlatform: Platform = {
  keyStore: keyFiles,
  loadCore,
  createWebSocket,
  compileHttpParser,
  decoders,

  orderKey: (core, signal, isAwaited) =>
    keyTurns[core.engine.name].run(() => generateOneTimeKey(core), signal, isAwaited),

  sockets: {
    openRoutes: (core, address, listener) => openUdpRoutes(address, listener, fastestSocket(core)),
    dial: dialTcp,
    Socket: EndpointSocket,
  },
};
