// A stream that carries one request at a time, and what is known of its health.
import { McTinyError } from '../shared/errors.js';
import { onAbort } from '../shared/waiting.js';
import type { Endpoint, EndpointListener } from '../stream/endpoint.js';

const ignore = (): void => undefined;

export class HttpConnection implements EndpointListener {
  /** Set by whoever has it: there may be something to read, or it has lost its carrier or failed. */
  onChange = ignore;
  /** It has carried a request before, so it may have died unnoticed since. */
  isReused = false;
  isDraining = false;
  error: McTinyError | undefined;
  /** On the calendar, which counts a machine's sleep. */
  heardAt = Date.now();
  records = 0;
  #onNews = ignore;

  constructor(readonly endpoint: Endpoint) {
    endpoint.listen(this);
  }

  /** Whether the server ended it before any handler had it. A stream that runs is warned first. */
  get wasTurnedAway(): boolean {
    const { code, reason } = this.error ?? {};
    return code === 'STREAM_REFUSED' || (reason === 'CLOSING' && this.records === 1);
  }

  /** Whether a request may go on it. Anything that a server sends between responses spoils it. */
  isFit(): boolean {
    const { endpoint } = this;
    if (!endpoint.attached) return false;
    return !this.isReused || (!this.isDraining && endpoint.read() === undefined);
  }

  readable(): void {
    this.onChange();
  }

  detached(): void {
    this.onChange();
  }

  draining(): void {
    this.isDraining = true;
    this.onChange();
  }

  heard(): void {
    this.heardAt = Date.now();
    this.records++;
    this.#onNews();
  }

  failed(error: McTinyError): void {
    this.error = error;
    this.#onNews();
    this.onChange();
  }

  /** Resolves when the server is heard, the stream fails or the signal fires. */
  ping(signal: AbortSignal): Promise<void> {
    this.endpoint.ping();
    return new Promise((resolve) => {
      const forget = onAbort(signal, resolve);
      this.#onNews = () => {
        forget();
        resolve();
      };
    });
  }

  /** Resolves to whether the stream took it. */
  write(bytes: Uint8Array): Promise<boolean> {
    return new Promise((resolve) => {
      this.endpoint.write(bytes, (error) => {
        resolve(!error);
      });
    });
  }

  /** In good order if it can, so that the server logs no error. */
  close(): void {
    const { endpoint } = this;
    this.onChange = () => {
      if (endpoint.read() || !endpoint.attached) this.abort();
    };
    endpoint.hold(false);
    endpoint.end(ignore);
    this.onChange();
  }

  abort(error = new McTinyError('ABORTED', 'The stream was aborted.')): void {
    this.endpoint.hold(false);
    this.endpoint.abort('ABORTED', error);
  }
}
