// Opens streams from sessions, and keeps them until they end or their owner closes.
import { flagArgument, signalArgument, timeoutArgument } from '../arguments.js';
import { type Bytes, wipe } from '../bytes.js';
import { microseconds } from '../clock.js';
import type { Core } from '../engine/core.js';
import { consumeAcceptance, type Fault, type Opening } from '../engine/operations/stream.js';
import { abortError, invalidArgument, McTinyError } from '../errors.js';
import { firstToOpen, withDeadline } from '../racing.js';
import { nameOf } from '../transport/route.js';
import type { DialCarrier } from './carrier.js';
import { converse } from './converse.js';
import type { Endpoint } from './endpoint.js';
import { refusalError } from './faults.js';
import type { Link } from './link.js';
import { Roamer } from './roaming.js';
import type { SocketOptions, Stream, StreamOptions, StreamSocket } from './types.js';
import { WebStream } from './web-streams.js';

/** An opening runs nothing, so one that is cut is safe to repeat. */
const OPENING_ATTEMPTS = 4;
/** As Happy Eyeballs (RFC 8305) staggers its attempts. */
const HEAD_START_MS = 250;

/** What a stream needs from its session, which may live on another thread. */
export interface OpeningSource {
  createOpening(): Opening | Promise<Opening>;
  /** Takes ownership of `renewal`. */
  renewAfterOpening(renewal: Bytes): void;
}

/** How this runtime reaches a server's streams. */
export interface StreamTransport {
  addresses: readonly URL[];
  dial: DialCarrier;
  /** Only Node has sockets. */
  Socket?: new (endpoint: Endpoint, allowHalfOpen: boolean) => StreamSocket;
}

export interface StreamRoute extends StreamTransport {
  core: Core;
  source: OpeningSource;
}

export function openingTimeout({ addresses }: StreamTransport): McTinyError {
  return new McTinyError(
    'TIMEOUT',
    `Timed out opening a stream to ${addresses.map(nameOf).join(', ')}. ` +
      'Streams need TCP to reach that port, or a relay with --streams.',
  );
}

export class StreamOpener {
  readonly #endpoints = new Set<Endpoint>();
  readonly #closing = new AbortController();
  #closed: McTinyError | undefined;

  async openStream(route: StreamRoute, options: StreamOptions): Promise<Stream> {
    return new WebStream(await this.#open(route, options));
  }

  async openSocket(route: StreamRoute, options: SocketOptions): Promise<StreamSocket> {
    if (!route.Socket) throw invalidArgument('openSocket() needs Node. Use openStream() here.');
    const allowHalfOpen = flagArgument('allowHalfOpen', options.allowHalfOpen, false);
    return new route.Socket(await this.#open(route, options), allowHalfOpen);
  }

  /** Aborts every stream and opening with `error`. */
  close(error: McTinyError): void {
    this.#closed = error;
    this.#closing.abort();
    for (const endpoint of this.#endpoints) endpoint.abort('ABORTED', error);
  }

  async #open(route: StreamRoute, options: StreamOptions): Promise<Endpoint> {
    const timeoutMs = timeoutArgument('timeoutMs', options.timeoutMs);
    const signal = signalArgument(options.signal);
    if (this.#closed) throw this.#closed;
    if (signal?.aborted) throw abortError(signal);

    return withDeadline(timeoutMs, [this.#closing.signal, signal], async (stopped) => {
      try {
        return await this.#openOrRetry(route, stopped);
      } catch (error) {
        if (!stopped.aborted) throw error;
        if (signal?.aborted) throw abortError(signal);
        throw this.#closed ?? openingTimeout(route);
      }
    });
  }

  async #openOrRetry(route: StreamRoute, signal: AbortSignal): Promise<Endpoint> {
    const { addresses, dial } = route;
    for (let attempt = 1; ; attempt++) {
      const opening = await route.source.createOpening();
      try {
        signal.throwIfAborted();
        const [carrier, address] = await firstToOpen(addresses, dial, HEAD_START_MS, signal);
        const answer = (frame: Uint8Array, link: Link): Endpoint | Fault =>
          this.#accepted(route, address, opening, frame, link);
        const result = await converse(route.core, carrier, opening.frame, answer, signal);
        if (typeof result === 'object') return result;
        if (result || signal.aborted || attempt === OPENING_ATTEMPTS) {
          throw refusalError(result ?? 'CARRIER_LOST', nameOf(address));
        }
      } finally {
        wipe(opening.secrets);
      }
    }
  }

  #accepted(
    { core, source, dial }: StreamRoute,
    address: URL,
    opening: Opening,
    frame: Uint8Array,
    link: Link,
  ): Endpoint | Fault {
    const state = core.engine.allocate(core.sizes.stream);
    const renewal = consumeAcceptance(core, state, opening, frame, microseconds());
    if (typeof renewal === 'string') {
      state.free();
      return renewal;
    }
    source.renewAfterOpening(renewal);
    // Another of the addresses may be another replica, so the stream keeps to this one.
    const { endpoint } = new Roamer(
      core,
      state,
      (signal) => dial(address, signal),
      (released) => this.#endpoints.delete(released),
    );
    this.#endpoints.add(endpoint);
    endpoint.attach(link, 0);
    return endpoint;
  }
}
