import type { Core } from '../engine/core.js';
import { Peer } from '../engine/peer.js';
import { signalArgument, timeoutArgument } from '../shared/arguments.js';
import { bytesArgument, wipe } from '../shared/bytes.js';
import { McTinyError } from '../shared/errors.js';
import type { ExportKey, Mode } from '../shared/types.js';
import { StreamOpener, type StreamRoute, type StreamTransport } from '../stream/opener.js';
import type { SocketOptions, Stream, StreamOptions, StreamSocket } from '../stream/types.js';
import type { Established, RememberedPath, Requester, RequestTerms } from './exchange.js';
import { requestOptions, socketOptions } from './option-names.js';
import type { RequestOptions, Session, Stats } from './types.js';

/** A session that is dropped unclosed still gives back its memory. The key is then its holder's. */
const abandoned = new FinalizationRegistry<Requester>((requester) => {
  requester.close();
});

export class OpenSession implements Session {
  readonly ticket: Uint8Array;
  readonly mode: Mode;
  readonly stats: Readonly<Stats>;
  readonly exportKey: ExportKey;
  readonly #key: Uint8Array;
  readonly #peer: Peer;
  readonly #path: RememberedPath | undefined;
  readonly #maxPayload: number;
  readonly #route: StreamRoute;
  readonly #streams = new StreamOpener();
  #requester: Requester | undefined;
  #pending = 0;

  constructor(core: Core, { outcome, requester }: Established, transport: StreamTransport) {
    this.#key = outcome.key;
    this.#path = outcome.path;
    this.#peer = new Peer(core, outcome.peer);
    this.#maxPayload = core.sizes.payload;
    this.#requester = requester;
    this.#route = { ...transport, core, source: requester };
    this.ticket = outcome.ticket;
    this.mode = this.#peer.mode;
    this.stats = Object.freeze(outcome.stats);
    this.exportKey = this.#peer.exportKey;
    abandoned.register(this, requester, this);
  }

  /** Static, as are the next four, to keep them off the public type. */
  static requesterOf(session: OpenSession): Requester {
    if (!session.#requester) throw new McTinyError('CLOSED', 'The session is closed.');
    return session.#requester;
  }

  static streamRouteOf(session: OpenSession): StreamRoute {
    return session.#route;
  }

  static pathOf(session: OpenSession): RememberedPath | undefined {
    return session.#path;
  }

  static isOpen(session: OpenSession): boolean {
    return session.#requester !== undefined;
  }

  static send(
    session: OpenSession,
    payload: unknown,
    terms: RequestTerms,
    signal: AbortSignal | undefined,
  ): Promise<Uint8Array> {
    const requester = OpenSession.requesterOf(session);
    const bytes = bytesArgument('payload', payload);
    if (bytes.length > session.#maxPayload) {
      wipe(bytes);
      const message = `The request has ${bytes.length} bytes; the limit is ${session.#maxPayload}.`;
      throw new McTinyError('PAYLOAD_TOO_LARGE', message);
    }
    return session.#whilePending(requester.request(bytes, terms, signal));
  }

  /** A getter, so that logging a session does not log its key. */
  get key(): Uint8Array {
    return this.#key;
  }

  prove(context: Uint8Array | string): Uint8Array {
    return this.#peer.prove(context);
  }

  async request(payload: Uint8Array | string, given?: RequestOptions): Promise<Uint8Array> {
    const options = requestOptions(given);
    const terms = { timeoutMs: timeoutArgument('timeoutMs', options.timeoutMs), mayHaveRun: false };
    return OpenSession.send(this, payload, terms, signalArgument(options.signal));
  }

  openStream(options?: StreamOptions): Promise<Stream> {
    return this.#whilePending(this.#streams.openStream(this.#route, requestOptions(options)));
  }

  openSocket(options?: SocketOptions): Promise<StreamSocket> {
    return this.#whilePending(this.#streams.openSocket(this.#route, socketOptions(options)));
  }

  close(): void {
    abandoned.unregister(this);
    this.#streams.close(new McTinyError('CLOSED', 'The session is closed.'));
    this.#requester?.close();
    this.#requester = undefined;
    this.#peer.wipe();
    wipe(this.#key);
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** The caller may hold only the promise, and that is not abandoning the session. */
  async #whilePending<T>(result: Promise<T>): Promise<T> {
    if (this.#pending++ === 0) abandoned.unregister(this);
    try {
      return await result;
    } finally {
      if (--this.#pending === 0 && this.#requester) abandoned.register(this, this.#requester, this);
    }
  }
}
