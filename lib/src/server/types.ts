/// <reference lib="esnext.disposable" preserve="true" />
import type { Server as HttpServer } from 'node:http';
import type { ServerKey, ServerKeySource } from '../client/types.js';
import type { EngineName, ExportKey, Mode } from '../shared/types.js';
import type { StreamLimits, StreamSocket, StreamStats } from '../stream/types.js';

export interface Identity {
  /** What clients pin. */
  fingerprint: string;
  /** The file that clients need. */
  publicKeyPath: string;
}

export interface EngineOption {
  /** Default: native where the addon loads, else WASM. */
  engine?: EngineName;
}

/**
 * Where a state directory's cookie keys are kept: in the `'memory'` of its one server; in the
 * `'directory'`, for the processes of one host; or as a `'ratchet'` on which copies of it agree.
 */
export type CookieKeyMode = 'memory' | 'directory' | 'ratchet';

export interface IdentityOptions extends EngineOption {
  /** Default `'memory'`. */
  cookieKeys?: CookieKeyMode;
}

export interface RotateOptions extends EngineOption {
  /** Replace every key with an unrelated one, which ends all sessions, tickets and streams. */
  reseed?: boolean;
  /** Change where the keys are kept. This also reseeds. */
  cookieKeys?: CookieKeyMode;
}

/** A client that has proved its key. */
export interface ClientInfo {
  /** Of the client's key: 64 hexadecimal digits, in lower case. */
  readonly fingerprint: string;
  /** From the `clients` option. Without that option, any key is admitted and has no name. */
  readonly name: string | undefined;
}

/** Gives a client's name, or nothing to refuse it. It is asked about every request. */
export type ClientLookup = (
  fingerprint: string,
) => string | null | undefined | Promise<string | null | undefined>;

/** Fingerprints by name, the path of a file of `fingerprint name` lines, or a function. */
export type Clients = Readonly<Record<string, string | readonly string[]>> | string | ClientLookup;

export interface ClientsOption {
  /** Admit only these, and no client without a key. Changes take effect within two seconds. */
  clients?: Clients;
}

/** What the server knows about the session behind a request or a ticket. */
export interface SessionInfo {
  readonly mode: Mode;
  /** Of the identity that the client connected to. McEliece mode does not record it. */
  readonly fingerprint: string | undefined;
  /** Undefined for a client without a key. */
  readonly client?: ClientInfo;
  /** Gives the same keys as the client's `session.exportKey`. */
  readonly exportKey: ExportKey;
}

export interface OpenTicketOptions extends EngineOption, ClientsOption {
  /** Default true, which refuses tickets from McEliece mode. */
  requireHybrid?: boolean;
}

export interface OpenedTicket extends SessionInfo, Disposable {
  /** The client's `session.key`. */
  readonly key: Uint8Array;
  /** Undefined until `verify` has passed, since anyone who saw the ticket can present it. */
  readonly client?: ClientInfo;
  /** Whether `proof` came from the client's `session.prove(context)`. */
  verify(proof: Uint8Array, context: Uint8Array | string): boolean;
  /** Wipes `key` and the secret behind `exportKey`. */
  close(): void;
}

/**
 * Returns up to 1024 bytes (a string goes as UTF-8). It runs at most once for each call, unless the
 * server is `replayable`. `session.exportKey` works until the handler settles.
 */
export type RequestHandler = (
  payload: Uint8Array,
  session: SessionInfo,
) => Uint8Array | string | Promise<Uint8Array | string>;

/**
 * Gets each stream once its client has proved to be live, so never for a replay. If it throws or
 * rejects, the stream is reset. `session.exportKey` works until the socket closes.
 */
export type StreamHandler = (
  socket: StreamSocket & { readonly session: SessionInfo },
  session: SessionInfo,
) => unknown;

/** For each service, the names in `clients` that may use it, or `['*']`. The service `''` is none. */
export type Services = Readonly<Record<string, readonly string[]>>;

/** An entry of the audit trail. It holds no secret. */
export interface ServerEvent {
  /** `'omitted'` stands for `count` events that went over the rate limit. */
  type: 'admitted' | 'refused' | 'cut-off' | 'omitted';
  via?: 'stream' | 'request' | 'download';
  /** If it proved a key. One that is not listed has no name. */
  client?: ClientInfo;
  /** Of the connection, where it is known. */
  address?: string;
  port?: number;
  service?: string;
  /** Why it was refused or cut off: the `reason` of a stream's error. */
  reason?: string;
  count?: number;
}

export type EventHandler = (event: ServerEvent) => unknown;

export interface ServeOptions
  extends EngineOption, ClientsOption, Partial<StreamLimits>, MountOptions {
  stateDir: string;
  /** Default `'127.0.0.1'`. */
  host?: string;
  /** Default 0, which picks a free port. */
  port?: number;
  /** Default true. With false, it opens no UDP socket. */
  udp?: boolean;
  /** Default true, which turns away clients and tickets of McEliece mode. */
  requireHybrid?: boolean;
  /** By default requests are echoed. */
  onRequest?: RequestHandler;
  /**
   * Says that `onRequest` may run again for a copy of a request, so the server remembers none.
   * It must be true where the cookie keys are shared.
   */
  replayable?: boolean;
  /** A store that `publish` made, for `client.download`. Its files are public, unless there are `clients`. */
  files?: string;
  /** The most bytes a second that all downloads together may take. By default there is no cap. */
  maxFileRate?: number;
  /** With it, the server also listens on TCP, on the same port number. */
  onStream?: StreamHandler;
  /** Refuses any other stream before `onStream`. A change to the object also ends open streams. */
  services?: Services;
  /** Hears who was admitted, refused or cut off, and why. */
  onEvent?: EventHandler;
  /** Further requests are dropped, and their clients resend them. Default 1024. */
  maxPendingRequests?: number;
  /**
   * Each request is remembered for up to eight minutes, in at most 30 bytes, so that it runs once.
   * Further ones are dropped, and one client gets at most half. Default 5,000,000.
   */
  maxRememberedRequests?: number;
  /** After this long, the client is told that the handler failed. Default 30,000. */
  handlerTimeoutMs?: number;
  /**
   * Hears of failed handlers and of trouble with the keys, which are otherwise process warnings,
   * and of a fault that stops the server, which is otherwise an uncaught exception.
   */
  onError?: (error: unknown) => void;
}

export type IdentityText = string | Uint8Array;

export interface IdentityServeOptions extends Omit<ServeOptions, 'stateDir'> {
  /** From `exportIdentity`. Undefined, as from a variable that is not set, is an error. */
  identity: IdentityText | readonly IdentityText[] | undefined;
  /** For replicas. By default, the cookie keys are this server's own. */
  cookieKeys?: CookieKeys;
}

export interface Server extends AsyncDisposable {
  readonly host: string;
  readonly port: number;
  readonly engine: EngineName;
  stats(): ServerStats;
  /** The same figures, in Prometheus's text format. */
  metrics(): string;
  /** A handler for Express or `node:http`: 200 while it can serve, and otherwise 503 with the cause. */
  readonly healthz: (request: unknown, response: HealthResponse) => void;
  /** As the function of that name, with this server's keys, `clients` and `requireHybrid`. */
  openTicket(ticket: Uint8Array): Promise<OpenedTicket>;
  /** Takes no new request or stream, waits up to `drainMs` for the others, and wipes the keys. */
  close(options?: CloseOptions): Promise<void>;
}

/** The relay's limits, with the same defaults. */
export interface WebSocketLimits {
  /** Default 1024. Each stream takes one, and so does each session that is not idle. */
  maxConnections?: number;
  /** From one IPv4 address or IPv6 /64. Default 256. */
  maxConnectionsPerAddress?: number;
  /** From one connection, after which its client makes another. Default 2 ** 30. */
  maxBytes?: number;
  /** Default 600,000. */
  idleTimeoutMs?: number;
}

export interface MountOptions {
  /** Also answer over WebSocket on this `http` or `https` server, which is how browsers connect. */
  httpServer?: HttpServer;
  /** Where on `httpServer`. Default `'/mctiny'`. */
  path?: string;
  /** Whose pages may connect, or `'*'`. Default: the server's own host, and loopback origins. */
  origins?: readonly string[];
  /** Addresses or CIDR ranges whose `X-Forwarded-For` names the client. */
  trustedProxies?: readonly string[];
  /** Served at `path/FINGERPRINT`. Default: those in `stateDir`. */
  publicKeys?: readonly (ServerKey | ServerKeySource)[];
  webSocketLimits?: WebSocketLimits;
}

/** A client of the `ioredis` or the `redis` package: for one node, Sentinel or a Cluster. */
export type RedisClient =
  | { call(command: string, ...args: string[]): unknown }
  | { sendCommand(...args: never[]): unknown };

export interface RedisCookieKeysOptions {
  /** Begins the name of each key. Give each service its own. Default `'mctiny:'`. */
  prefix?: string;
}

/** Where replicas share their cookie keys: the result of `redisCookieKeys`. */
export interface CookieKeys {
  readonly store: 'redis';
}

export type KeyStoreFault = 'unreachable' | 'diverged' | 'rewound';

export interface KeyStoreStats {
  /** Whether Redis answers, and has confirmed the key in use. */
  ok: boolean;
  /** How often each kind of trouble has begun. */
  faults: Record<KeyStoreFault, number>;
}

export interface RequestStats {
  /** Those that await their handler. */
  pending: number;
  /** Those turned away, by reason. */
  refused: Record<string, number>;
  /** Unless the server is replayable: how many it remembers, and what their later copies got. */
  table?: { size: number; limit: number; duplicates: Record<string, number> };
}

/** How much clients still rely on one identity. The counts start when the server loads it. */
export interface IdentityUse {
  /** Exchanges begun. A client that trusts several keys may greet more than one. */
  hellos: number;
  /** Exchanges finished, in hybrid mode. */
  exchanges: number;
  /** With `onStream`: the open streams that retiring it would end. */
  streams?: number;
}

export interface ServerStats {
  /** Queries, by the phase of mctiny-server's metric. */
  answered: Record<string, number>;
  /** Datagrams that got no reply, by reason. */
  dropped: Record<string, number>;
  requests: RequestStats;
  /** What the health check says. */
  healthy: boolean;
  identities: number;
  /** By fingerprint. */
  identityUse: Record<string, IdentityUse>;
  cookieKeyAgeMs: number;
  cookieKeySlot: number;
  /** With `stateDir`. */
  stateDirectoryOk?: boolean;
  /** With a list of `clients`: false while it has a bad entry, or cannot be read. */
  clientListOk?: boolean;
  /** With `cookieKeys`. */
  keyStore?: KeyStoreStats;
  /** With `onStream`. */
  streams?: StreamStats;
  /** With `files`: the bytes of their datagrams, and look-ups and reads by what became of them. */
  files?: { sentBytes: number; queries: Record<string, number> };
}

export interface CloseOptions {
  /** How long running handlers and open streams may take to finish. Default 0. */
  drainMs?: number;
}

/** The part of Node's `ServerResponse` that a health check needs. */
export interface HealthResponse {
  writeHead(status: number, headers: Record<string, string>): unknown;
  end(body: string): unknown;
}
