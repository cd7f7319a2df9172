// `serve({ httpServer })`: what a relay does for browsers, on the app's own port.
import type { IncomingMessage } from 'node:http';
import type { WebSocket } from 'ws';
import { loadWs } from '../node/files.js';
import { placesOf } from '../node/tcp.js';
import { integerArgument, optionsOf, timeoutArgument } from '../shared/arguments.js';
import { invalidArgument } from '../shared/errors.js';
import { Admission } from './admission.js';
import { intercept } from './intercept.js';
import { hangUp, MountedClient, type Upstream } from './mounted-client.js';
import { publicKeysArgument } from './public-keys.js';
import type { MountOptions, WebSocketLimits } from './types.js';

/** Clients write at most a record at a time. */
const MAX_MESSAGE_BYTES = 2 ** 20;
/** As in the relay: enough to tell clients over the limit that they are. */
const SPARE_SOCKETS = 64;
const SHUTTING_DOWN = {
  code: 'shutting-down',
  message: 'the server is stopping; connect again shortly',
};

const NEED_HTTP_SERVER = [
  'path',
  'origins',
  'trustedProxies',
  'publicKeys',
  'webSocketLimits',
] as const;

const limitOptions = optionsOf<WebSocketLimits>()(
  'maxConnections',
  'maxConnectionsPerAddress',
  'maxBytes',
  'idleTimeoutMs',
);

export interface Mount {
  start(upstream: Upstream): void;
  /** Tells the clients, and leaves the HTTP server as it was. */
  stop(): void;
}

function pathArgument(value: unknown): string {
  if (typeof value === 'string' && /^\/[\w.~/-]*$/.test(value)) return value.replace(/\/$/, '');
  throw invalidArgument("path must be like '/mctiny': a slash, and then letters, digits or .~_-/.");
}

/** Checks the options, so that nothing can fail once the server has started. */
export async function prepareMount(
  options: MountOptions,
  stateDir: string | undefined,
): Promise<Mount | undefined> {
  const { httpServer } = options;
  if (httpServer === undefined) {
    const idle = NEED_HTTP_SERVER.find((name) => options[name] !== undefined);
    if (idle) throw invalidArgument(`${idle} has no effect without httpServer.`);
    return undefined;
  }
  if (typeof (httpServer as Partial<typeof httpServer> | null)?.setTimeout !== 'function') {
    throw invalidArgument(
      "httpServer must be a server from node:http or node:https, such as the result of Express's app.listen(), or fastify.server.",
    );
  }
  const path = pathArgument(options.path ?? '/mctiny');
  const limits = limitOptions(options.webSocketLimits, 'webSocketLimits');
  const admission = new Admission(options);
  const maxBytes = integerArgument(
    'webSocketLimits.maxBytes',
    limits.maxBytes ?? 2 ** 30,
    1,
    Number.MAX_SAFE_INTEGER,
  );
  const idleTimeoutMs = timeoutArgument(
    'webSocketLimits.idleTimeoutMs',
    limits.idleTimeoutMs ?? 600_000,
  );
  const sendKey = await publicKeysArgument(options.publicKeys, stateDir);

  /** What follows our path, if that is how the request's begins. */
  const restOf = ({ url = '' }: IncomingMessage): string | undefined =>
    url.startsWith(path) ? url.slice(path.length).replace(/\/?(\?.*)?$/, '') : undefined;

  const { WebSocketServer } = loadWs();
  const sockets = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_MESSAGE_BYTES,
    autoPong: false,
  });
  const mounted = new Set<MountedClient>();
  let detach: (() => void) | undefined;

  function welcome(upstream: Upstream, socket: WebSocket, request: IncomingMessage): void {
    // A 'close' follows.
    socket.on('error', () => undefined);
    const place = admission.admit(request);
    if ('code' in place) {
      hangUp(socket, place);
      return;
    }
    const { address } = place;
    const client: MountedClient = new MountedClient(socket, upstream, {
      maxBytes,
      idleTimeoutMs,
      local: placesOf(request.socket).local,
      remote: address ? { address, port: request.socket.remotePort ?? 0 } : undefined,
      onEnd() {
        place.release();
        mounted.delete(client);
      },
    });
    mounted.add(client);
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
          if (sockets.clients.size >= 2 * admission.maxTotal + SPARE_SOCKETS) socket.destroy();
          else sockets.handleUpgrade(request, socket, head, welcome.bind(undefined, upstream));
        },
      });
    },
    stop() {
      detach?.();
      for (const client of mounted) client.end(SHUTTING_DOWN);
    },
  };
}
