// An endpoint as a Duplex that behaves as net.Socket does, for Node's HTTP server too.
// tests/stream/differential.test.mjs compares them.
import { Server } from 'node:http';
import { isIPv6 } from 'node:net';
import { Duplex } from 'node:stream';
import { clearInterval, clearTimeout, setImmediate, setTimeout } from '../shared/clock.js';
import { McTinyError } from '../shared/errors.js';
import { CHUNK_COST, type Endpoint } from '../stream/endpoint.js';
import type { StreamSocket } from '../stream/types.js';
import { nextTick } from './surroundings.js';

type Callback = (error?: Error | null) => void;

/** A chunk this large fills a record, so joining it to others would only copy it. */
const LARGE_CHUNK_BYTES = 64 * 1024;

/** An event for the tunnel: the stream has lost its carrier, and waits for another. */
export const DETACHED = Symbol('detached');

const familyOf = (address: string | undefined): string | undefined =>
  address && (isIPv6(address) ? 'IPv6' : 'IPv4');

/** Joins each run of small chunks, such as a response's head and body, so that they share a record. */
function joinSmall(chunks: Buffer[]): Buffer[] {
  const pieces: Buffer[] = [];
  const run: Buffer[] = [];
  for (const chunk of chunks) {
    if (chunk.length < LARGE_CHUNK_BYTES) run.push(chunk);
    else pieces.push(Buffer.concat(run.splice(0)), chunk);
  }
  return [...pieces, Buffer.concat(run)];
}

export class EndpointSocket extends Duplex implements StreamSocket {
  readonly connecting = false;
  readonly pending = false;
  bytesRead = 0;
  timeout: number | undefined;
  readonly #endpoint: Endpoint;
  #wanted = false;
  #settledBytes = 0;
  #idleTimer: NodeJS.Timeout | undefined;
  /** What `#transit` gave at the last activity. */
  #lastTransit = 0;
  /** It waits until the reader has had what came before it. */
  #failure: Error | undefined;
  /** Why the one write that was excused did not arrive. */
  #lostWrite: Error | undefined;
  #sentClose = false;
  #queuedWrites = 0;
  #largestWrite = 0;
  #server: unknown;

  constructor(endpoint: Endpoint, allowHalfOpen: boolean) {
    super({ allowHalfOpen, emitClose: false });
    this.#endpoint = endpoint;
    endpoint.listen({
      readable: () => {
        this.#deliver();
      },
      draining: () => this.emit('draining'),
      detached: () => this.emit(DETACHED),
      failed: (error, imposed) => {
        this.#fail(error, imposed);
      },
      queuedBytes: () => this.#queuedBytes(),
      largestWriteBytes: () =>
        this.destroyed ? 0 : Math.min(this.#largestWrite, this.writableLength),
    });
    // So that the peer's close is noticed even if nobody reads.
    this.read(0);
  }

  get service(): string | undefined {
    return this.#endpoint.service === '' ? undefined : this.#endpoint.service;
  }

  get bytesWritten(): number {
    return this.#settledBytes + this.writableLength;
  }

  get remoteAddress(): string | undefined {
    return this.#endpoint.remote?.address;
  }

  get remotePort(): number | undefined {
    return this.#endpoint.remote?.port;
  }

  get remoteFamily(): string | undefined {
    return familyOf(this.remoteAddress);
  }

  get localAddress(): string | undefined {
    return this.#endpoint.local?.address;
  }

  get localPort(): number | undefined {
    return this.#endpoint.local?.port;
  }

  get localFamily(): string | undefined {
    return familyOf(this.localAddress);
  }

  get readyState(): StreamSocket['readyState'] {
    if (this.readable) return this.writable ? 'open' : 'readOnly';
    return this.writable ? 'writeOnly' : 'closed';
  }

  get server(): unknown {
    return this.#server;
  }

  /** Node's HTTP server sets this first of all when it takes a connection. */
  set server(server: unknown) {
    this.#server = server;
    if (!this.destroyed) enforceRequestTimeouts(server, this);
  }

  address(): ReturnType<StreamSocket['address']> {
    const { localAddress: address, localFamily: family, localPort: port } = this;
    return address === undefined ? {} : { address, family, port };
  }

  /** For libraries that connect the socket that they are given. It is connected already. */
  connect(...args: unknown[]): this {
    const listener = args.at(-1);
    if (typeof listener === 'function') this.once('connect', listener as () => void);
    nextTick(() => this.destroyed || this.emit('connect'));
    return this;
  }

  setTimeout(timeoutMs: number, listener?: () => void): this {
    clearTimeout(this.#idleTimer);
    this.timeout = timeoutMs;
    const timed = timeoutMs > 0 && !this.destroyed;
    this.#idleTimer = timed ? setTimeout(this.#onIdle, timeoutMs).unref() : undefined;
    this.#lastTransit = this.#transit();
    if (listener) this[timed ? 'once' : 'off']('timeout', listener);
    return this;
  }

  /** A stream never delays a write, and always sends keep-alives. */
  setNoDelay(): this {
    return this;
  }

  setKeepAlive(): this {
    return this;
  }

  ref(): this {
    this.#endpoint.hold(true);
    return this;
  }

  unref(): this {
    this.#endpoint.hold(false);
    return this;
  }

  destroySoon(): void {
    this.end(() => this.destroy());
  }

  resetAndDestroy(): this {
    this.#endpoint.abort('ABORTED', new McTinyError('ABORTED', 'The socket was reset.'));
    return this.destroy();
  }

  override read(size?: number): unknown {
    const data: unknown = super.read(size);
    // A reader that waits for more than is left would wait for ever.
    this.#failIfRead(data === null && size !== undefined && size > 0);
    return data;
  }

  override write(chunk: unknown, encoding?: unknown, callback?: unknown): boolean {
    this.#queuedWrites++;
    const hasRoom = super.write(chunk, encoding as BufferEncoding, callback as Callback);
    if (!hasRoom) this.#endpoint.resized();
    return hasRoom;
  }

  override _read(): void {
    this.#wanted = true;
    this.#deliver();
  }

  override _write(chunk: Buffer, _encoding: BufferEncoding, callback: Callback): void {
    this.#send([chunk], callback);
  }

  override _writev(chunks: { chunk: Buffer }[], callback: Callback): void {
    this.#send(joinSmall(chunks.map(({ chunk }) => chunk)), callback);
  }

  override _final(callback: Callback): void {
    this.#sentClose = true;
    const settle = this.#settling(callback);
    const ended: Callback = (error) => {
      // What went nowhere must not finish, but a reader that is at work gets its data first.
      if (error && this.readableFlowing !== null) this.#fail(error, false);
      else settle(error);
    };
    if (this.#lostWrite) ended(this.#lostWrite);
    else this.#endpoint.end(ended);
  }

  override _destroy(error: Error | null, callback: Callback): void {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    this.#wanted = false;
    const isComplete = (this.writableEnded && !error) || isBetweenResponses(this, error);
    if (isComplete && this.writableLength === 0 && !this.#sentClose) {
      this.#endpoint.end(() => undefined);
    }
    this.#endpoint.leave(new McTinyError('ABORTED', 'The socket was destroyed.'));
    callback(error);
    nextTick(() => this.emit('close', error !== null));
  }

  #queuedBytes(): number {
    if (this.destroyed) return 0;
    const { readableBuffer } = this as unknown as { readableBuffer: { length: number } };
    const chunks = this.#queuedWrites + (this.readableLength && readableBuffer.length);
    const writes = Math.max(0, this.writableLength - this.#largestWrite);
    return this.readableLength + writes + chunks * CHUNK_COST;
  }

  /** Changes while a record arrives, and while the peer takes in a write that is waiting. */
  #transit(): number {
    const isSending = this.writableLength > 0 || (this.writableEnded && !this.writableFinished);
    return this.#endpoint.arrivingBytes + (isSending ? this.#endpoint.deliveredBytes : 0);
  }

  #noteActivity(): void {
    if (!this.#idleTimer) return;
    this.#idleTimer.refresh();
    this.#lastTransit = this.#transit();
  }

  readonly #onIdle = (): void => {
    const transit = this.#transit();
    if (transit !== 0 && transit !== this.#lastTransit) this.#noteActivity();
    else this.emit('timeout');
  };

  #send(pieces: Buffer[], callback: Callback): void {
    this.#queuedWrites = this.#largestWrite = 0;
    let bytes = 0;
    for (const { length } of pieces) {
      bytes += length;
      this.#largestWrite = Math.max(this.#largestWrite, length);
    }
    this.#noteActivity();
    const settle = this.#settling(callback);
    // As over TCP, only the second write to a peer that has left fails, so its answer can be read.
    const isExcused = !this.#endpoint.live && !this.#lostWrite && this.#hasUnread();
    const next: Callback = (error) => {
      const piece = error ? undefined : pieces.shift();
      if (piece) {
        this.#endpoint.write(piece, next);
        return;
      }
      this.#settledBytes += bytes;
      if (error && isExcused) this.#lostWrite = error;
      settle(isExcused ? undefined : error);
    };
    next();
  }

  /** An error comes a turn late, so that a reader still gets the data that came just before it. */
  #settling(callback: Callback): Callback {
    return (error) => {
      if (error) {
        setImmediate(callback.bind(undefined, error));
        return;
      }
      this.#noteActivity();
      callback();
    };
  }

  #hasUnread(): boolean {
    return this.#endpoint.hasUnread || this.readableLength > 0;
  }

  #fail(error: Error, imposed: boolean): void {
    this.#failure = error;
    if (imposed) setImmediate(() => this.destroy(error));
    else if (!this.#hasUnread()) this.#failIfRead(true);
    else if (!this.destroyed && this.listenerCount('readable') > 0) this.emit('readable');
  }

  #failIfRead(isStarved: boolean): void {
    const failure = this.#failure;
    if (!failure || this.#endpoint.hasUnread || (this.readableLength > 0 && !isStarved)) return;
    setImmediate(() => this.destroy(failure));
  }

  #deliver(): void {
    while (this.#wanted) {
      const data = this.#endpoint.read();
      if (data === undefined) break;
      this.#noteActivity();
      this.bytesRead += data?.length ?? 0;
      // Cleared first, because pushing may call `_read`.
      this.#wanted = false;
      if (this.push(data) && data && !this.destroyed) this.#wanted = true;
      if (data === null) this.read(0);
    }
    this.#failIfRead(false);
  }
}

const CHECKING_TIMER = 'http.server.connectionsCheckingInterval';

const socketCounts = new WeakMap<object, number>();

/**
 * Node looks for overdue requests only once a server listens. This runs the listener that starts
 * that, and none of the application's. It stops with the last socket, so the server can be collected.
 */
function enforceRequestTimeouts(server: unknown, socket: Duplex): void {
  if (!(server instanceof Server)) return;
  const count = (change: number): number => {
    const sockets = (socketCounts.get(server) ?? 0) + change;
    socketCounts.set(server, sockets);
    return sockets;
  };
  if (count(1) === 1 && !server.listening) {
    for (const start of new Server().listeners('listening')) start.call(server);
  }
  socket.once('close', () => {
    if (count(-1) > 0 || server.listening) return;
    for (const key of Object.getOwnPropertySymbols(server)) {
      if (key.description === CHECKING_TIMER) clearInterval(Reflect.get(server, key) as never);
    }
  });
}

interface ServedSocket {
  server?: unknown;
  /** Null after an upgrade. */
  parser?: unknown;
  _httpMessage?: { headersSent: boolean } | null;
}

/**
 * Whether an HTTP server that destroys this socket has said all that it meant to. It hangs up that
 * way on an idle connection, and after its own 400, 408 or 431, whose end only a close can mark.
 */
function isBetweenResponses(socket: ServedSocket, error: NodeJS.ErrnoException | null): boolean {
  const { server, parser, _httpMessage: response } = socket;
  if (!(server instanceof Server) || !parser) return false;
  const code = error?.code ?? '';
  const isRejection = code === 'ERR_HTTP_REQUEST_TIMEOUT' || code.startsWith('HPE_');
  return isRejection ? !response?.headersSent : !response && !error;
}
