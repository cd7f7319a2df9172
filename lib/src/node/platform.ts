// What the client needs from Node: key files, WebSockets, decompression, threads and sockets.
import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { availableParallelism } from 'node:os';
import { pipeline, type Transform } from 'node:stream';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { createBrotliDecompress, createGunzip, createInflate, createInflateRaw } from 'node:zlib';
import { generateOneTimeKey } from '../client/one-time-keys.js';
import type { Platform } from '../client/platform.js';
import type { KeyStore } from '../client/server-key.js';
import type { Chunks, Decoders } from '../fetch/response.js';
import { allocate } from '../shared/bytes.js';
import { publishWith } from '../shared/diagnostics.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import { Semaphore } from '../shared/waiting.js';
import type { RelaySocket } from '../transport/relay-connection.js';
import { StreamAgent } from './agent.js';
import { publish } from './diagnostics.js';
import { loadCore } from './engines.js';
import { compileHttpParser, loadWs } from './files.js';
import { fetchByProxy, loadTunnels, proxyFor } from './proxy.js';
import { EndpointSocket } from './stream-socket.js';
import { dialTcp, placesOf } from './tcp.js';
import { fastestSocket, openUdpRoutes } from './udp.js';

const MAX_MESSAGE_BYTES = 2 ** 20;

function createWebSocket(url: string, proxy?: URL): RelaySocket {
  const closed = new AbortController();
  const { WebSocket: NodeWebSocket } = loadWs();
  const socket = new NodeWebSocket(url, {
    perMessageDeflate: false,
    maxPayload: MAX_MESSAGE_BYTES,
    ...(proxy && { agent: new (loadTunnels().ProxyTunnel)(proxy, closed.signal) }),
  });
  // A proxy that never answers would otherwise keep its connection, and the process.
  socket.once('error', () => {
    closed.abort();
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

/** Whoever reads the result gets any error. */
const through =
  (create: () => Transform) =>
  (encoded: Chunks): Chunks =>
    pipeline(encoded, create(), () => undefined);

/** Node 20's `DecompressionStream` knows no Brotli, and buffers a whole body for a paused reader. */
const decoders: Decoders = {
  gzip: through(createGunzip),
  deflate: through(createInflate),
  'deflate-raw': through(createInflateRaw),
  brotli: through(createBrotliDecompress),
};

const CAUSES: Partial<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a directory',
  EACCES: 'permission is denied',
};

const keyFiles: KeyStore = {
  fetch: fetchByProxy,

  locate(name) {
    const isUrl = /^\s*(https?|file):\/\//i.test(name) && URL.canParse(name);
    return isUrl ? new URL(name) : pathToFileURL(name.replace(/[\r\n]+$/, ''));
  },

  async readFile(url, limit, kind) {
    let name = url.href;
    try {
      name = fileURLToPath(url);
      const file = await open(name);
      try {
        // By reading, not by size: it may be a pipe.
        const bytes = allocate(limit);
        let length = 0;
        for (let more = true; more && length < limit;) {
          const { bytesRead } = await file.read(bytes, length, limit - length, null);
          length += bytesRead;
          more = bytesRead > 0;
        }
        return { name, bytes: bytes.subarray(0, length) };
      } finally {
        await file.close();
      }
    } catch (cause) {
      const { code = '' } = cause as NodeJS.ErrnoException;
      const hint =
        code === 'EISDIR' && kind === 'server key'
          ? ' Expected the 1 MB key that `mctiny public-key` prints.'
          : '';
      const reason = CAUSES[code] ?? messageOf(cause);
      throw new McTinyError(
        'KEY_UNREADABLE',
        `Cannot read the ${kind} ${name}: ${reason}.${hint}`,
        {
          cause,
        },
      );
    }
  },
};

/** Of the four threads in Node's pool, one stays free for the application's files and lookups. */
const keyTurns = {
  native: new Semaphore(Math.min(availableParallelism(), 3)),
  wasm: new Semaphore(1),
};

publishWith(publish);

export const nodePlatform: Platform = {
  keyStore: keyFiles,
  loadCore,
  createWebSocket,
  proxyFor,
  compileHttpParser,
  decoders,
  createSha256: () => createHash('sha256'),

  orderKey: (core, signal, isAwaited) =>
    keyTurns[core.engine.name].run(() => generateOneTimeKey(core), signal, isAwaited),

  sockets: {
    openRoutes: (core, address, listener, joins) =>
      openUdpRoutes(address, listener, fastestSocket(core, joins)),
    dial: dialTcp,
    Socket: EndpointSocket,
    Agent: StreamAgent,
  },
};
