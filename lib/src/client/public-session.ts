// What `connect` resolves to.
import { Peer } from '../engine/keys.js';
import { wipe } from '../shared/bytes.js';
import { McTinyError } from '../shared/errors.js';
import { DEFAULT_TIMEOUT_MS, readOptions } from '../shared/options.js';
import type { ExportKey, Mode } from '../shared/types.js';
import type { Endpoint } from '../stream/endpoint.js';
import { socketMaker, StreamOpener, StreamSearch } from '../stream/opener.js';
import type { SocketOptions, Stream, StreamOptions, StreamSocket } from '../stream/types.js';
import { WebStream } from '../stream/web-streams.js';
import type { LiveSession } from './session.js';
import { CALL_OPTIONS, SOCKET_OPTIONS, STREAM_OPTIONS } from './settings.js';
import type { RequestOptions, Session, Stats } from './types.js';

/** A session that is dropped unclosed still gives back its memory. The key is then its holder's. */
const abandoned = new FinalizationRegistry<LiveSession>((session) => {
  session.close();
});

export class PublicSession implements Session {
  readonly ticket: Uint8Array;
  readonly mode: Mode;
  readonly serverFingerprint: string;
  readonly stats: Readonly<Stats>;
  readonly exportKey: ExportKey;
  readonly #key: Uint8Array;
  readonly #peer: Peer;
  readonly #session: LiveSession;
  readonly #streams = new StreamOpener();
  #pending = 0;

  constructor(session: LiveSession) {
    const { key, peer, ticket } = session.state.keyAndTicket();
    this.#key = key;
    this.#peer = new Peer(session.core, peer);
    this.#session = session;
    this.ticket = ticket;
    this.mode = this.#peer.mode;
    this.serverFingerprint = session.serverFingerprint;
    this.stats = Object.freeze(session.stats);
    this.exportKey = this.#peer.exportKey;
    abandoned.register(this, session, this);
  }

  /** A getter, so that logging a session does not log its key. */
  get key(): Uint8Array {
    return this.#key;
  }

  prove(context: Uint8Array | string): Uint8Array {
    return this.#peer.prove(context);
  }

  async request(payload: Uint8Array | string, options?: RequestOptions): Promise<Uint8Array> {
    const { signal, timeoutMs = DEFAULT_TIMEOUT_MS } = readOptions(CALL_OPTIONS, options);
    return this.#whilePending(this.#session.request(payload, { signal, timeoutMs }));
  }

  async openStream(options?: StreamOptions): Promise<Stream> {
    return new WebStream(await this.#open(readOptions(STREAM_OPTIONS, options)));
  }

  async openSocket(options?: SocketOptions): Promise<StreamSocket> {
    const { allowHalfOpen, ...call } = readOptions(SOCKET_OPTIONS, options);
    return socketMaker(this.#session.streamRoute.Socket, allowHalfOpen)(await this.#open(call));
  }

  close(): void {
    abandoned.unregister(this);
    this.#streams.close(new McTinyError('CLOSED', 'The session is closed.'));
    this.#session.close();
    this.#peer.wipe();
    wipe(this.#key);
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #open({ signal, timeoutMs = DEFAULT_TIMEOUT_MS, service }: StreamOptions): Promise<Endpoint> {
    const search = new StreamSearch(this.#session.streamRoute, service);
    return this.#whilePending(this.#streams.open(search, timeoutMs, signal));
  }

  /** The caller may hold only the promise, and that is not abandoning the session. */
  async #whilePending<T>(result: Promise<T>): Promise<T> {
    if (this.#pending++ === 0) abandoned.unregister(this);
    try {
      return await result;
    } finally {
      if (--this.#pending === 0 && this.#session.isOpen)
        abandoned.register(this, this.#session, this);
    }
  }
}
