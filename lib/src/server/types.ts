/// <reference lib="esnext.disposable" preserve="true" />
import type { MountOptions } from '../mount/types.js';
import type { EngineName, ExportKey, Mode } from '../shared/types.js';
import type { StreamLimits, StreamSocket } from '../stream/types.js';
import type { CloseOptions, CookieKeys, HealthResponse, ServerStats } from './deployment-types.js';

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
  /** With it, the server also listens on TCP, on the same port number. */
  onStream?: StreamHandler;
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
