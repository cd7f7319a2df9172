// An endpoint as a pair of web streams.
import { isBytes } from '../shared/bytes.js';
import { queueMicrotask } from '../shared/clock.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import { onAbort } from '../shared/waiting.js';
import type { Done, Endpoint, EndpointListener } from './endpoint.js';
import type { Stream } from './types.js';

function settled(start: (done: Done) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    start((error) => {
      if (error) reject(error);
      else resolve();
    });
  });
}

export class WebStream implements Stream {
  readonly readable: ReadableStream<Uint8Array>;
  readonly writable: WritableStream<Uint8Array>;
  readonly closed: Promise<void>;
  readonly draining: Promise<void>;
  readonly #endpoint: Endpoint;
  #reader!: ReadableStreamDefaultController<Uint8Array>;
  #writer!: WritableStreamDefaultController;
  #close!: Done;
  #openDirections = 2;
  #wanted = false;
  #error: McTinyError | undefined;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
    this.closed = settled((done) => (this.#close = done));
    this.closed.catch(() => undefined);
    this.readable = this.#makeReadable();
    this.writable = this.#makeWritable();
    this.draining = new Promise((resolve) => {
      endpoint.listen(this.#listener(resolve));
    });
  }

  abort(): void {
    this.#abort(new McTinyError('ABORTED', 'The stream was aborted.'));
  }

  ref(): void {
    this.#endpoint.hold(true);
  }

  unref(): void {
    this.#endpoint.hold(false);
  }

  #makeReadable(): ReadableStream<Uint8Array> {
    const source: UnderlyingDefaultSource<Uint8Array> = {
      start: (controller) => (this.#reader = controller),
      pull: () => {
        this.#wanted = true;
        this.#deliver();
      },
      cancel: () => {
        this.#wanted = false;
        this.abort();
      },
    };
    // The endpoint's queue is the only one, so that the peer's window measures all that is unread.
    return new ReadableStream(source, { highWaterMark: 0 });
  }

  #makeWritable(): WritableStream<Uint8Array> {
    const abort = (): void => {
      this.abort();
    };
    return new WritableStream<Uint8Array>({
      start: (controller) => {
        this.#writer = controller;
        // `abort` below waits for a write that may never finish.
        onAbort(controller.signal, () => {
          queueMicrotask(abort);
        });
      },
      abort,
      write: (chunk) => {
        if (!isBytes(chunk)) this.#abort(invalidArgument('A stream takes only Uint8Array chunks.'));
        return this.#unlessFailed((done) => {
          this.#endpoint.write(chunk, done);
        });
      },
      close: async () => {
        await this.#unlessFailed((done) => {
          this.#endpoint.end(done);
        });
        this.#directionEnded();
      },
    });
  }

  async #unlessFailed(start: (done: Done) => void): Promise<void> {
    if (this.#error) throw this.#error;
    try {
      await settled(start);
    } catch (error) {
      this.#close(error as McTinyError);
      throw error;
    }
  }

  #listener(draining: () => void): EndpointListener {
    return {
      readable: () => {
        this.#deliver();
      },
      draining,
      failed: (error) => {
        this.#fail(error);
      },
    };
  }

  #abort(error: McTinyError): void {
    this.#endpoint.abort('ABORTED', error);
    this.#fail(error);
    this.#wanted = false;
    this.#reader.error(error);
  }

  #fail(error: McTinyError): void {
    this.#error ??= error;
    this.#close(error);
    this.#writer.error(error);
    this.#deliver();
  }

  /** What arrived before a failure is authentic, so the reader gets it first. */
  #deliver(): void {
    if (!this.#wanted) return;
    const data = this.#endpoint.read();
    if (data === undefined && !this.#error) return;
    this.#wanted = false;
    if (data) {
      this.#reader.enqueue(data);
    } else if (data === null) {
      this.#reader.close();
      this.#directionEnded();
    } else {
      this.#reader.error(this.#error);
    }
  }

  #directionEnded(): void {
    if (--this.#openDirections === 0) this.#close();
  }
}
