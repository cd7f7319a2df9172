// `serve({ httpServer })`: what a relay does for browsers, on the app's own port.
import { readdir } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { WebSocket } from 'ws';
import { LoadedKey, loadKey } from '../../client/server-key.js';
import { loadCore } from '../../node/engines.js';
import { loadWs } from '../../node/files.js';
import { nodePlatform } from '../../node/platform.js';
import { placesOf } from '../../node/tcp.js';
import type { ServeSettings } from '../options.js';
import { ConnectionPolicy } from './connection-policy.js';
import { intercept } from './intercept.js';
import { hangUp, MountedClient, type Upstream } from './mounted-client.js';

/** Clients write at most a record at a time. */
const MAX_MESSAGE_BYTES = 2 ** 20;
/** As in the relay: enough to tell clients over the limit that they are. */
const SPARE_SOCKETS = 64;
const SHUTTING_DOWN = {
  code: 'shutting-down',
  message: 'the server is stopping; connect again shortly',
};

/** Numbers start again after this, and skip those in use. */
const LAST_CHANNEL = 2 ** 31;

export interface Mount {
  start(upstream: Upstream): void;
  /** To a query on that channel, whose client may have left. */
  reply(channel: number, datagram: Uint8Array): void;
  /** Tells the clients, and leaves the HTTP server as it was. */
  stop(): void;
}

/** Loads what it needs, so that nothing can fail once the server has started. */
export async function prepareMount(
  settings: ServeSettings,
  stateDir: string | undefined,
): Promise<Mount | undefined> {
  const { httpServer, path } = settings;
  const { maxConnections, maxBytes, idleTimeoutMs } = settings.webSocketLimits;
  if (!httpServer) return undefined;
  const policy = new ConnectionPolicy(settings);
  const sendKey = await preparePublicKeys(settings.publicKeys, stateDir);

  /** What follows our path, if that is how the request's begins. */
  const restOf = ({ url = '' }: IncomingMessage): string | undefined =>
    url.startsWith(path) ? url.slice(path.length).replace(/\/?(\?.*)?$/, '') : undefined;

  const { WebSocketServer } = loadWs();
  const sockets = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_MESSAGE_BYTES,
    autoPong: false,
  });
  const mounted = new Map<number, MountedClient>();
  let lastChannel = 0;
  let detach: (() => void) | undefined;

  function welcome(upstream: Upstream, socket: WebSocket, request: IncomingMessage): void {
    // A 'close' follows.
    socket.on('error', () => undefined);
    const place = policy.admit(request);
    if ('code' in place) {
      hangUp(socket, place);
      return;
    }
    const { address } = place;
    do lastChannel = (lastChannel % LAST_CHANNEL) + 1;
    while (mounted.has(lastChannel));
    const channel = lastChannel;
    const client = new MountedClient(socket, upstream, {
      channel,
      maxBytes,
      idleTimeoutMs,
      local: placesOf(request.socket).local,
      remote: address ? { address, port: request.socket.remotePort ?? 0 } : undefined,
      onEnd() {
        place.release();
        mounted.delete(channel);
      },
    });
    mounted.set(channel, client);
  }

  return {
    start(upstream) {
      detach = intercept(httpServer, {
        request(request, response) {
          const fingerprint = /^\/([\da-f]{64})$/.exec(restOf(request) ?? '')?.[1];
          if (!fingerprint || !['GET', 'HEAD'].includes(request.method ?? '')) return false;
          sendKey(fingerprint, response);
          return true;
        },
        wantsUpgrade: (request) =>
          restOf(request) === '' && request.headers.upgrade?.toLowerCase() === 'websocket',
        upgrade(request, socket, head) {
          if (sockets.clients.size >= 2 * maxConnections + SPARE_SOCKETS) socket.destroy();
          else sockets.handleUpgrade(request, socket, head, welcome.bind(undefined, upstream));
        },
      });
    },
    reply: (channel, datagram) => mounted.get(channel)?.reply(datagram),
    stop() {
      detach?.();
      for (const client of mounted.values()) client.end(SHUTTING_DOWN);
    },
  };
}

export type SendKey = (fingerprint: string, response: ServerResponse) => void;

interface PublicKey {
  fingerprint: string;
  bytes: Uint8Array;
}

async function load(source: unknown): Promise<PublicKey> {
  const key =
    source instanceof LoadedKey
      ? source
      : await loadKey(loadCore(), nodePlatform.keyStore, source, {});
  return { fingerprint: key.fingerprint, bytes: key.toBytes() };
}

/** Lists the folder each time, to follow the identities that are added and retired. */
function keysIn(folder: string): () => Promise<PublicKey[]> {
  let loaded = new Map<string, Promise<PublicKey>>();
  return async () => {
    const names = (await readdir(folder).catch(() => [])).filter((name) =>
      /^[\da-f]{64}$/.test(name),
    );
    loaded = new Map(
      names.map((name) => [name, loaded.get(name) ?? load(pathToFileURL(join(folder, name)))]),
    );
    const keys: PublicKey[] = [];
    const results = await Promise.allSettled(loaded.values());
    for (const [i, result] of results.entries()) {
      if (result.status === 'fulfilled') keys.push(result.value);
      else loaded.delete(names[i] ?? '');
    }
    return keys;
  };
}

function send(key: PublicKey | undefined, response: ServerResponse): void {
  response.writeHead(key ? 200 : 404, {
    'access-control-allow-origin': '*',
    'content-type': 'application/octet-stream',
    'content-length': key?.bytes.length ?? 0,
    'cache-control': key ? 'public, max-age=31536000, immutable' : 'no-store',
  });
  response.end(key?.bytes);
}

export async function preparePublicKeys(sources?: unknown[], stateDir?: string): Promise<SendKey> {
  const given = Promise.all((sources ?? []).map(load));
  const currentKeys = sources || !stateDir ? () => given : keysIn(join(stateDir, 'public'));
  await given;
  return (fingerprint, response) => {
    void currentKeys().then((keys) => {
      send(
        keys.find((key) => key.fingerprint === fingerprint),
        response,
      );
    });
  };
}
