// `createClient`: each method is one action on the keeper's current session.
import { HttpConnection } from '../fetch/connection.js';
import { createFetcher, type Fetcher } from '../fetch/fetch.js';
import { integerArgument, signalArgument, timeoutArgument } from '../shared/arguments.js';
import { bytesArgument, wipe } from '../shared/bytes.js';
import { invalidArgument } from '../shared/errors.js';
import { onAbort } from '../shared/waiting.js';
import type { SocketOptions, Stream, StreamOptions, StreamSocket } from '../stream/types.js';
import { ClientStreams } from './client-streams.js';
import type { Platform } from './connect.js';
import { type CallOptions, SessionKeeper } from './keeper.js';
import { clientOptions, requestOptions, socketOptions } from './option-names.js';
import type { KeyStore } from './server-key.js';
import { OpenSession } from './session.js';
import { ServerSessions } from './session-source.js';
import type { Client, ClientOptions, RequestOptions, Session } from './types.js';

/** Enough for a busy caller, and few enough to share a relay's limit for one address. */
const DEFAULT_FETCH_STREAMS = 32;

/** The keeper watches the clock, across sessions. */
const NO_DEADLINE_MS = timeoutArgument('timeoutMs', Infinity);

function callOptions(options: RequestOptions | null | undefined): CallOptions {
  const { signal, timeoutMs } = requestOptions(options);
  return {
    signal: signalArgument(signal),
    timeoutMs: timeoutMs === undefined ? undefined : timeoutArgument('timeoutMs', timeoutMs),
  };
}

export class OpenClient implements Client {
  readonly fetch: Client['fetch'];
  readonly #source: ServerSessions;
  readonly #keeper: SessionKeeper;
  readonly #streams: ClientStreams;
  readonly #fetcher: Fetcher;
  readonly #forgetSignal: () => void;

  constructor(
    platform: Platform,
    keyStore: KeyStore,
    address: unknown,
    options: ClientOptions | undefined,
  ) {
    if (!options) throw invalidArgument('createClient() needs options with a serverKey.');
    clientOptions(options);
    const signal = signalArgument(options.signal);
    const timeoutMs = timeoutArgument('timeoutMs', options.timeoutMs);
    const wanted = options.maxFetchStreams ?? DEFAULT_FETCH_STREAMS;
    const maxStreams = integerArgument('maxFetchStreams', wanted, 1, 10_000);
    this.#source = new ServerSessions(platform, keyStore, address, options);
    this.#keeper = new SessionKeeper(this.#source, timeoutMs);
    this.#streams = new ClientStreams(this.#keeper, timeoutMs);
    this.#fetcher = createFetcher({
      addresses: this.#source.addresses,
      hosts: options.hosts,
      maxStreams,
      timeoutMs,
      platform,
      open: (stop) =>
        this.#streams.open({ signal: stop }, () => (endpoint) => new HttpConnection(endpoint)),
    });
    this.fetch = this.#fetcher.fetch;
    this.#forgetSignal = onAbort(signal, () => {
      this.close();
    });
    if (signal?.aborted) this.close();
  }

  async request(payload: Uint8Array | string, options?: RequestOptions): Promise<Uint8Array> {
    const call = { ...callOptions(options), isRequest: true };
    const bytes = bytesArgument('payload', payload);
    try {
      return await this.#keeper.use(async (lease, signal, mayHaveRun) => {
        const terms = { timeoutMs: NO_DEADLINE_MS, mayHaveRun };
        const reply = await OpenSession.send(lease.session, bytes, terms, signal);
        lease.heard();
        return reply;
      }, call);
    } finally {
      wipe(bytes);
    }
  }

  async openStream(options?: StreamOptions): Promise<Stream> {
    return this.#streams.openStream(callOptions(options));
  }

  async openSocket(options?: SocketOptions): Promise<StreamSocket> {
    const { allowHalfOpen, ...call } = socketOptions(options);
    return this.#streams.openSocket(callOptions(call), { allowHalfOpen });
  }

  async session(options?: RequestOptions): Promise<Session> {
    const call = { ...callOptions(options), needsTicket: true };
    return this.#keeper.use((lease) => Promise.resolve(lease.session), call);
  }

  async save(options?: RequestOptions): Promise<Uint8Array> {
    return this.#keeper.use((lease) => this.#source.save(lease), callOptions(options));
  }

  close(): void {
    this.#forgetSignal();
    this.#fetcher.close();
    this.#keeper.close();
    this.#streams.close();
    this.#source.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
