/// <reference lib="esnext.disposable" preserve="true" />
// eslint-disable-next-line @typescript-eslint/ban-ts-comment -- only this form reaches the .d.ts
/** @ts-ignore A page's project may lack Node's types. */
import type { Agent } from 'node:http'; // eslint-disable-line no-restricted-imports -- a type alone
import type { EngineName, ExportKey, Impairment, Mode, TransportName } from '../shared/types.js';
import type { SocketOptions, Stream, StreamOptions, StreamSocket } from '../stream/types.js';

/** A server's public key, checked and hashed. Make one with `loadServerKey`. */
export interface ServerKey {
  /** 64 hexadecimal digits: the hash of the whole key, which users pin. */
  readonly fingerprint: string;
  /** Whether it has the ML-KEM and X25519 parts that hybrid mode needs. */
  readonly hybrid: boolean;
  /** A copy of the key as raw bytes. */
  toBytes(): Uint8Array;
  /** The key as armoured text. */
  toText(): string;
}

/** Key bytes, key text, a path (in Node) or a URL. */
export type ServerKeySource = Uint8Array | ArrayBuffer | Blob | string | URL;

export interface LoadServerKeyOptions {
  /** The expected fingerprint. A key from an HTTP URL needs it. */
  fingerprint?: string;
  /** For a download, as for `connect`. */
  proxy?: string | URL | false;
  signal?: AbortSignal;
}

/** A secret that names a client to servers. Make one with `generateClientKey` or `loadClientKey`. */
export interface ClientKey extends Disposable {
  /** 64 hexadecimal digits: what a server lists to admit this client. It is no secret. */
  readonly fingerprint: string;
  /** The secret, as one line of 95 characters. */
  toText(): string;
  /** Wipes the key. Sessions that were made with it stay open. */
  close(): void;
}

/** The key's text, its bytes, or in Node a path or a `file:` URL. */
export type ClientKeySource = Uint8Array | ArrayBuffer | Blob | string | URL;

export interface KeyPoolOptions {
  /** How many keys to keep ready, at 1 MB each. Default 2. */
  size?: number;
  engine?: EngineName;
}

/** One-time keys made in advance. Each is used once, and the pool refills itself. */
export interface KeyPool extends Disposable {
  /** How many keys are ready now. */
  readonly available: number;
  /** Resolves once the pool is full. */
  ready(): Promise<void>;
  /** Wipes the unused keys and stops making more. */
  close(): void;
}

export interface ConnectOptions {
  /** A loaded key, or its bytes. With a list, the first that the server has is used. */
  serverKey: ServerKey | Uint8Array | readonly (ServerKey | Uint8Array)[];
  /** If given, each `serverKey` must have this fingerprint, or one of these. */
  fingerprint?: string | readonly string[];
  /** Proves who the client is, to that server alone. It needs hybrid mode. */
  clientKey?: ClientKey;
  /** Default `'hybrid'`. It is never negotiated and never falls back. */
  mode?: Mode;
  /** Default: native where the addon loads, else WASM. */
  engine?: EngineName;
  keyPool?: KeyPool;
  /** Node only: an HTTP proxy for WebSocket, or `false` for none. Default: `HTTPS_PROXY` and its kin. */
  proxy?: string | URL | false;
  /** SHA-256 hashes, as hex or bytes, of a relay's pinned certificates. */
  certificateHashes?: readonly (string | Uint8Array)[];
  /** A `WebTransport` class to reach relays with, in place of the global one. */
  WebTransport?: unknown;
  /** Use only this way to reach a relay. Default: WebTransport, then WebSocket. */
  relayTransport?: 'webtransport' | 'websocket';
  impairment?: Impairment;
  signal?: AbortSignal;
  /** For the whole exchange. Default 30,000. */
  timeoutMs?: number;
  /** Called up to about 60 times a second. If it throws, `connect` rejects with that error. */
  onProgress?: (progress: Progress) => void;
  /** Gives each `PacketEvent` its `datagram`. Default false. */
  captureDatagrams?: boolean;
}

export interface Progress {
  /** Steps answered so far. */
  answered: number;
  /** 971; 975 in hybrid mode; 977 with a client key. */
  total: number;
  /** Whether the one-time key has been made. Phase 1 waits for it. */
  keyReady: boolean;
  /** Since `connect` was called. */
  elapsedMs: number;
  /** What happened since the last call, in order. */
  events: readonly PacketEvent[];
}

export interface PacketEvent {
  type: 'sent' | 'resent' | 'answered';
  /** An index into the result of `describeSteps`. */
  step: number;
  /** The size of the query, or of the reply if answered. */
  bytes: number;
  /** Since `connect` was called. */
  atMs: number;
  /** For an answered step that was sent only once. */
  roundTripMs?: number;
  /** With `captureDatagrams`: a copy of the bytes on the wire, which hold nothing secret. */
  datagram?: Uint8Array;
}

/** The exchange's traffic and timings. Later requests do not change them. */
export interface Stats {
  /** A query raced to several addresses counts once. */
  packetsSent: number;
  /** Accepted replies; duplicates and forgeries do not count. */
  packetsReceived: number;
  bytesSent: number;
  bytesReceived: number;
  retransmissions: number;
  /** Spent making the one-time key, even if a pool made it earlier. */
  keygenMs: number;
  /** From the first query to the last reply. */
  exchangeMs: number;
  /** From the call of `connect` to its result. */
  totalMs: number;
  engine: EngineName;
  transport: TransportName;
}

export interface RequestOptions {
  signal?: AbortSignal;
  /** Including any wait behind other requests. Default 30,000. */
  timeoutMs?: number;
}

export interface Session extends Disposable {
  /** 32 bytes; the paper's Z in McEliece mode. `close` zeroes this array. */
  readonly key: Uint8Array;
  /** Lets any replica recover the key for a few minutes. Public: it proves nothing by itself. */
  readonly ticket: Uint8Array;
  readonly mode: Mode;
  /** Of the key that the server proved, which matters when `serverKey` is a list. */
  readonly serverFingerprint: string;
  readonly stats: Readonly<Stats>;
  readonly exportKey: ExportKey;
  /** Shows the server's `openedTicket.verify` that whoever presents `ticket` holds this session. */
  prove(context: Uint8Array | string): Uint8Array;
  /**
   * Sends up to 1024 bytes (a string goes as UTF-8) and resolves to the server's reply. The handler
   * runs at most once, unless the server is replayable. An error's `mayHaveRun` says whether it may have.
   */
  request(payload: Uint8Array | string, options?: RequestOptions): Promise<Uint8Array>;
  /** Opens a stream to the server's `onStream`. Unlike a request, it cannot be replayed. */
  openStream(options?: StreamOptions): Promise<Stream>;
  /** Node only: the same as a socket. */
  openSocket(options?: SocketOptions): Promise<StreamSocket>;
  /** Wipes every secret, rejects pending requests and aborts open streams. */
  close(): void;
}

/** `udp://host:port`, a relay's URL, or a list of them to race. */
export type Address = string | URL | readonly (string | URL)[];

export interface ClientOptions extends Omit<ConnectOptions, 'serverKey'> {
  /** Required, unless there is a `fingerprint` or `getFingerprint`. */
  serverKey?: ConnectOptions['serverKey'];
  /** Checks `serverKey`. Without one, the key is downloaded from a server with `httpServer`. */
  fingerprint?: string | readonly string[];
  /** In place of both: asked before each exchange, so that the client follows a change of identity. */
  getFingerprint?: () => string | readonly string[] | Promise<string | readonly string[]>;
  /** How many calls of `fetch` may be under way at once. Others wait. Default 32. */
  maxFetchStreams?: number;
  /** Other hosts that `fetch` and `agent` may name, such as `'api.example.org'`. Their requests go to this server too. */
  hosts?: readonly string[];
  /** The service of `fetch`, of `agent`, and of any stream that names none itself. */
  service?: string;
  /** What `save()` gave. A stale, damaged or foreign copy only costs a new exchange. */
  resume?: Uint8Array | null | undefined;
  /** How long a call may go without progress. Default 30,000. */
  timeoutMs?: number;
  /** Closes the client. */
  signal?: AbortSignal;
}

export interface DownloadOptions {
  /** Default `'GET'`. */
  method?: 'GET' | 'HEAD';
  /** `Range`, `If-Range`, `If-Match` and `If-None-Match` take effect. None is sent. */
  headers?: RequestInit['headers'];
  /** Ends the body too. */
  signal?: AbortSignal;
}

/** Connects at first use, and replaces its session when that is old or dead. */
export interface Client extends Disposable {
  /** HTTP to the server's `onStream`. It needs no `this`, so a library can be given it. */
  readonly fetch: (input: string | URL | Request, init?: RequestInit) => Promise<Response>;
  /** Node only: HTTP to the server's `onStream`, for `node:http`, got, axios and `ws`. */
  readonly agent: Agent;
  /**
   * A file from the server's store, or a listing if `path` ends in a slash. The path is literal. The
   * body yields only checked bytes of one version, and outlasts restarts of the server.
   */
  download(path: string, init?: DownloadOptions): Promise<Response>;
  /** As `Session.request`. If the session dies, a request moves to the next only where that is safe. */
  request(payload: Uint8Array | string, options?: RequestOptions): Promise<Uint8Array>;
  /** As `Session.openStream`. The stream outlives the session, and ends with the client. */
  openStream(options?: StreamOptions): Promise<Stream>;
  /** Node only: the same as a socket. */
  openSocket(options?: SocketOptions): Promise<StreamSocket>;
  /** A session whose `ticket` is still valid. The client closes it when it replaces it. */
  session(options?: RequestOptions): Promise<Session>;
  /** Lets another process skip the exchange. Sealed under `clientKey`; without one, secret. */
  save(options?: RequestOptions): Promise<Uint8Array>;
  /** Wipes every secret, rejects pending calls and aborts open streams. */
  close(): void;
}
