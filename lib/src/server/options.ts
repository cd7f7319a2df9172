// The options of `serve`: each one's check and default. types.ts describes them.
import { resolve } from 'node:path';
import { invalidArgument } from '../shared/errors.js';
import {
  callback,
  type Check,
  type Checked,
  checkedLater,
  engineName,
  flag,
  integer,
  list,
  nested,
  neverBlank,
  optional,
  type OptionTable,
  readOptions,
  timeout,
} from '../shared/options.js';
import type { Report } from './errors.js';
import { serviceRules } from './services.js';
import type {
  EventHandler,
  IdentityServeOptions,
  MountOptions,
  RequestHandler,
  ServeOptions,
  StreamHandler,
  WebSocketLimits,
} from './types.js';
import { allowedOrigin, trustedProxies } from './websocket/connection-policy.js';

const MOST_CONNECTIONS = 1_000_000;

const limit = (otherwise: number): Check<number> => integer(1, Number.MAX_SAFE_INTEGER, otherwise);

const host: Check<string> = (given) => {
  const value = given ?? '127.0.0.1';
  if (typeof value === 'string' && value !== '') return value;
  throw invalidArgument('host must be a name or an address.');
};

const httpServer: Check<MountOptions['httpServer']> = (value) => {
  const server = value as MountOptions['httpServer'] | null;
  if (server === undefined || typeof server?.setTimeout === 'function') return server;
  throw invalidArgument(
    "httpServer must be a server from node:http or node:https, such as the result of Express's app.listen(), or fastify.server.",
  );
};

const path: Check<string> = (given) => {
  const value = given ?? '/mctiny';
  if (typeof value === 'string' && /^\/[\w.~/-]*$/.test(value)) return value.replace(/\/$/, '');
  throw invalidArgument("path must be like '/mctiny': a slash, and then letters, digits or .~_-/.");
};

const storePath: Check<string> = (value) => {
  if (typeof value === 'string' && value !== '' && !value.includes('\0')) return resolve(value);
  throw invalidArgument('files must be the path of a store that publish() made.');
};

/** These need `httpServer`. */
const MOUNT_OPTIONS = {
  path,
  origins: optional(list(allowedOrigin)),
  trustedProxies,
  publicKeys: optional(list(checkedLater)),
  webSocketLimits: nested({
    maxConnections: integer(1, MOST_CONNECTIONS, 1024),
    maxConnectionsPerAddress: integer(1, MOST_CONNECTIONS, 256),
    maxBytes: limit(2 ** 30),
    idleTimeoutMs: timeout(600_000),
  } satisfies OptionTable<WebSocketLimits>),
};

const SERVE_OPTIONS = {
  stateDir: checkedLater,
  identity: checkedLater,
  cookieKeys: neverBlank(checkedLater),
  engine: engineName,
  host,
  port: optional(integer(0, 65_535, 0)),
  udp: flag(true),
  requireHybrid: flag(true),
  clients: neverBlank(checkedLater),
  onRequest: callback<RequestHandler>(),
  replayable: optional(flag(false)),
  files: optional(storePath),
  maxFileRate: optional(integer(10_000, Number.MAX_SAFE_INTEGER)),
  onStream: callback<StreamHandler>(),
  services: neverBlank(serviceRules),
  onEvent: callback<EventHandler>(),
  onError: callback<Report>(),
  maxPendingRequests: integer(1, 2 ** 20, 1024),
  // An id stays for eight minutes, so this allows 10,000 a second, and one client half of that.
  maxRememberedRequests: integer(1, 100_000_000, 5_000_000),
  handlerTimeoutMs: timeout(),
  maxStreams: limit(10_000),
  maxStreamsPerClient: limit(1000),
  maxPendingStreams: limit(1024),
  maxBufferedBytes: limit(256 * 2 ** 20),
  httpServer,
  ...MOUNT_OPTIONS,
} satisfies OptionTable<ServeOptions & IdentityServeOptions>;

export type ServeSettings = Checked<typeof SERVE_OPTIONS> & { replayable: boolean };

export function readServeOptions(
  given: ServeOptions | IdentityServeOptions | undefined,
): ServeSettings {
  const settings = readOptions(SERVE_OPTIONS, given);
  const idle = Object.keys(MOUNT_OPTIONS).find(
    (name) => given?.[name as keyof MountOptions] !== undefined,
  );
  if (idle && !settings.httpServer)
    throw invalidArgument(`${idle} has no effect without httpServer.`);
  const rules = Object.values(settings.services ?? {});
  if (settings.clients === undefined && rules.flat().some((name) => name !== '*'))
    throw invalidArgument(
      'services names clients, and without the clients option none has a name.',
    );
  if (settings.maxFileRate && !settings.files)
    throw invalidArgument('maxFileRate has no effect without files.');
  // An echo is safe to repeat.
  return { ...settings, replayable: settings.replayable ?? !settings.onRequest };
}
