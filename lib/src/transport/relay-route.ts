import { performance, queueMicrotask } from '../shared/clock.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import type { RelayConnection } from './relay-connection.js';
import { dialRelay, type RelayOptions } from './relay-dialer.js';
import { frame, frameReader, type RelayError } from './relay-framing.js';
import { nameOf, type Route, type RouteListener } from './route.js';

/** 48 full frames stay under the relay's limit of 64 KiB for one WebSocket message. */
const FRAMES_PER_WRITE = 48;
const MAX_QUEUED_FRAMES = 1024;
const MAX_BACKLOG_BYTES = 2 * 2 ** 20;
const REDIAL_PAUSE_MS = 250;
/** Silence usually means that the server is down, so the relay's connection gets some patience. */
const SILENCE_BEFORE_REDIAL_MS = 3000;
/** These end one connection, and the next one will be welcome. */
const PASSING_ERRORS = ['idle', 'byte-limit', 'shutting-down'];

/** A route through a relay. It reconnects when it has something to send. */
export class RelayRoute implements Route {
  transport: RelayConnection['transport'] = 'websocket';
  problem: string | undefined;
  #connection: RelayConnection | undefined;
  #dialing: AbortController | undefined;
  #queue: Uint8Array[] = [];
  #heardAt = 0;
  #dialFailedAt = -Infinity;

  private constructor(
    private readonly address: URL,
    private readonly options: RelayOptions,
    private readonly listener: RouteListener,
  ) {}

  static async open(
    address: URL,
    options: RelayOptions,
    listener: RouteListener,
    signal: AbortSignal,
  ): Promise<Route[]> {
    const route = new RelayRoute(address, options, listener);
    route.#adopt(await dialRelay(address, options, signal));
    return [route];
  }

  send(datagram: Uint8Array): void {
    if (this.#queue.length >= MAX_QUEUED_FRAMES) return;
    const queued = this.#queue.push(datagram);
    if (this.#connection && queued >= FRAMES_PER_WRITE) {
      // The network can start on these while the rest of a burst is being encrypted.
      this.#flush();
    } else if (queued === 1 || !this.#connection) {
      queueMicrotask(() => {
        this.#flush();
      });
    }
  }

  renew(): void {
    if (performance.now() - this.#heardAt > SILENCE_BEFORE_REDIAL_MS) this.#hangUp();
  }

  rest(): void {
    this.#queue = [];
    this.#dialing?.abort();
    this.#hangUp();
  }

  #flush(): void {
    const connection = this.#connection;
    if (!connection && this.#queue.length > 0) void this.#redial();
    while (connection && this.#queue.length > 0) {
      const batch = this.#queue.splice(0, FRAMES_PER_WRITE);
      if (connection.backlog() < MAX_BACKLOG_BYTES) connection.write(frame(batch));
    }
  }

  async #redial(): Promise<void> {
    if (this.#dialing || performance.now() - this.#dialFailedAt < REDIAL_PAUSE_MS) return;
    const { signal } = (this.#dialing = new AbortController());
    try {
      const connection = await dialRelay(this.address, this.options, signal);
      if (signal.aborted) connection.close();
      else this.#adopt(connection);
    } catch (error) {
      this.problem = messageOf(error);
      this.#dialFailedAt = performance.now();
      this.#queue = [];
    } finally {
      this.#dialing = undefined;
    }
  }

  #adopt(connection: RelayConnection): void {
    this.#connection = connection;
    this.transport = connection.transport;
    this.problem = undefined;
    this.#heardAt = performance.now();
    const read = frameReader(
      (datagram) => {
        this.#heardAt = performance.now();
        this.listener.receive(this, datagram);
      },
      (error) => {
        if (this.#connection === connection) this.#handleError(error);
      },
    );
    connection.read(read, () => {
      if (this.#connection !== connection) return;
      this.problem = `The relay at ${nameOf(this.address)} closed the connection.`;
      this.#hangUp();
    });
    this.#flush();
  }

  #handleError({ code, message }: RelayError): void {
    this.problem = `The relay at ${nameOf(this.address)} said: ${message} (${code}).`;
    this.#hangUp();
    if (!PASSING_ERRORS.includes(code)) {
      this.listener.refused(this, new McTinyError('RELAY_REFUSED', this.problem));
    }
  }

  #hangUp(): void {
    this.#connection?.close();
    this.#connection = undefined;
  }
}
