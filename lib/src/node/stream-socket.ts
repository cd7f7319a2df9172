// An endpoint as a Duplex, with as much of net.Socket as http, pg and ssh2 use.
import { isIPv6 } from 'node:net';
import { Duplex } from 'node:stream';
import { clearTimeout, setImmediate, setTimeout } from '../clock.js';
import { McTinyError } from '../errors.js';
import type { Endpoint } from '../stream/endpoint.js';
import type { StreamSocket } from '../stream/types.js';
import { nextTick } from './surroundings.js';

type Callback = (error?: Error | null) => void;

/** An error comes a turn late, so that a reader still gets the data that came just before it. */
function failingLate(callback: Callback): Callback {
  return (error) => {
    if (error) setImmediate(callback.bind(undefined, error));
    else callback();
  };
}

export class EndpointSocket extends Duplex implements StreamSocket {
  readonly connecting = false;
  readonly pending = false;
  bytesRead = 0;
  bytesWritten = 0;
  timeout: number | undefined;
  readonly #endpoint: Endpoint;
  #wanted = false;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(endpoint: Endpoint, allowHalfOpen: boolean) {
    super({ allowHalfOpen });
    this.#endpoint = endpoint;
    endpoint.listen({
      readable: () => {
        this.#deliver();
      },
      draining: () => this.emit('draining'),
      failed: failingLate((error) => this.destroy(error ?? undefined)),
    });
  }

  get remoteAddress(): string | undefined {
    return this.#endpoint.remote?.address;
  }

  get remotePort(): number | undefined {
    return this.#endpoint.remote?.port;
  }

  get remoteFamily(): string | undefined {
    return this.remoteAddress && (isIPv6(this.remoteAddress) ? 'IPv6' : 'IPv4');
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
    this.#idleTimer = timed ? setTimeout(() => this.emit('timeout'), timeoutMs).unref() : undefined;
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

  override _read(): void {
    this.#wanted = true;
    this.#deliver();
  }

  override _write(chunk: Buffer, _encoding: BufferEncoding, callback: Callback): void {
    this.bytesWritten += chunk.length;
    this.#idleTimer?.refresh();
    this.#endpoint.write(chunk, failingLate(callback));
  }

  /** Corked writes, such as a response's head and body, share a record. */
  override _writev(chunks: { chunk: Buffer }[], callback: Callback): void {
    this._write(Buffer.concat(chunks.map(({ chunk }) => chunk)), 'binary', callback);
  }

  override _final(callback: Callback): void {
    this.#endpoint.end(failingLate(callback));
  }

  override _destroy(error: Error | null, callback: Callback): void {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    this.#wanted = false;
    // After both directions have ended, the endpoint only says its goodbyes.
    if (!this.#endpoint.finished) {
      this.#endpoint.abort('ABORTED', new McTinyError('ABORTED', 'The socket was destroyed.'));
    }
    callback(error);
  }

  #deliver(): void {
    while (this.#wanted) {
      const data = this.#endpoint.read();
      if (data === undefined) return;
      this.#idleTimer?.refresh();
      this.bytesRead += data?.length ?? 0;
      // Cleared first, because pushing may call `_read`.
      this.#wanted = false;
      if (this.push(data) && data && !this.destroyed) this.#wanted = true;
    }
  }
}
