// What `createClient` returns: each method is one action on the reconnecting client's session.
import { createFetcher, type Fetcher } from '../fetch/fetch.js';
import { HttpConnection } from '../fetch/pool.js';
import { urlChecker } from '../fetch/urls.js';
import { bytesArgument, wipe } from '../shared/bytes.js';
import { hasCode, invalidArgument, McTinyError } from '../shared/errors.js';
import { readOptions } from '../shared/options.js';
import { onAbort } from '../shared/waiting.js';
import type { Endpoint } from '../stream/endpoint.js';
import {
  SERVICE_LATER,
  socketMaker,
  StreamOpener,
  StreamSearch,
  type WantedService,
} from '../stream/opener.js';
import type { SocketOptions, Stream, StreamOptions, StreamSocket } from '../stream/types.js';
import { WebStream } from '../stream/web-streams.js';
import { Downloader } from './downloader.js';
import type { Platform } from './platform.js';
import { type CallOptions, ReconnectingClient } from './reconnecting-client.js';
import { SessionSource } from './session-source.js';
import { CALL_OPTIONS, SOCKET_OPTIONS, STREAM_OPTIONS } from './settings.js';
import type { Client, DownloadOptions, RequestOptions, Session } from './types.js';

export class PublicClient implements Client {
  readonly fetch: Client['fetch'];
  readonly #source: SessionSource;
  readonly #sessions: ReconnectingClient;
  /** Streams outlive the sessions that opened them. */
  readonly #streams = new StreamOpener(true);
  readonly #fetcher: Fetcher;
  readonly #downloader: Downloader;
  readonly #sockets: Platform['sockets'];
  #agent: Client['agent'] | undefined;
  readonly #forgetSignal: () => void;

  constructor(platform: Platform, address: unknown, options: unknown) {
    this.#source = new SessionSource(platform, address, options);
    const { addresses, hosts, maxFetchStreams, timeoutMs, signal } = this.#source.settings;
    this.#sessions = new ReconnectingClient(this.#source, timeoutMs);
    this.#sockets = platform.sockets;
    this.#fetcher = createFetcher({
      addresses,
      hosts,
      serverName: this.#source.settings.serverName,
      maxStreams: maxFetchStreams,
      timeoutMs,
      platform,
      open: (stop) => this.#open({ signal: stop }, (endpoint) => new HttpConnection(endpoint)),
    });
    this.#downloader = new Downloader(platform, this.#source, this.#sessions);
    this.fetch = this.#fetcher.fetch;
    this.#forgetSignal = onAbort(signal, () => {
      this.close();
    });
    if (signal?.aborted) this.close();
  }

  get agent(): Client['agent'] {
    if (!this.#sockets) throw invalidArgument('client.agent needs Node. Use client.fetch here.');
    const { addresses, hosts } = this.#source.settings;
    return (this.#agent ??= new this.#sockets.Agent(
      () => this.openSocket(),
      urlChecker(addresses, hosts),
    ));
  }

  download(path: string, init?: DownloadOptions): Promise<Response> {
    return this.#downloader.download(path, init);
  }

  async request(payload: Uint8Array | string, options?: RequestOptions): Promise<Uint8Array> {
    const call = { ...readOptions(CALL_OPTIONS, options), isRequest: true };
    const bytes = bytesArgument('payload', payload);
    try {
      // The reconnecting client watches the clock, across sessions.
      return await this.#sessions.use(
        ({ session }, signal, mayHaveRun) =>
          session.request(bytes, { signal, timeoutMs: Infinity, mayHaveRun }),
        call,
      );
    } finally {
      wipe(bytes);
    }
  }

  async openStream(options?: StreamOptions): Promise<Stream> {
    return this.#open(readOptions(STREAM_OPTIONS, options), (endpoint) => new WebStream(endpoint));
  }

  async openSocket(options?: SocketOptions): Promise<StreamSocket> {
    const { allowHalfOpen, ...call } = readOptions(SOCKET_OPTIONS, options);
    return this.#open(call, socketMaker(this.#sockets?.Socket, allowHalfOpen));
  }

  /** For the tunnel, and no part of `Client`: a stream on which to call `nameService`. */
  static openUnnamed(client: Client): Promise<Endpoint> {
    if (!(client instanceof PublicClient)) throw invalidArgument('It is no client.');
    return client.#open({ service: SERVICE_LATER }, (endpoint) => endpoint);
  }

  async session(options?: RequestOptions): Promise<Session> {
    const call = { ...readOptions(CALL_OPTIONS, options), needsTicket: true };
    return this.#sessions.use(({ handle }) => Promise.resolve(handle), call);
  }

  async save(options?: RequestOptions): Promise<Uint8Array> {
    const call = readOptions(CALL_OPTIONS, options);
    return this.#sessions.use(({ session }) => Promise.resolve(session.save()), call);
  }

  close(): void {
    this.#forgetSignal();
    this.#fetcher.close();
    this.#downloader.close();
    this.#sessions.close();
    this.#streams.close(new McTinyError('CLOSED', 'The client is closed.'));
    this.#source.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  async #open<T>(
    call: CallOptions & { service?: WantedService },
    wrap: (endpoint: Endpoint) => T,
  ): Promise<T> {
    let search: StreamSearch | undefined;
    try {
      return await this.#sessions.use(async ({ session }, signal) => {
        search = new StreamSearch(
          session.streamRoute,
          call.service ?? this.#source.settings.service,
        );
        return wrap(
          await this.#streams.open(search, Infinity, signal).finally(() => (search = undefined)),
        );
      }, call);
    } catch (error) {
      // The reconnecting client would blame the exchange, but that has worked.
      const timeoutMs = call.timeoutMs ?? this.#source.settings.timeoutMs;
      throw search && hasCode(error, 'TIMEOUT') ? search.timeout(timeoutMs) : error;
    }
  }
}
