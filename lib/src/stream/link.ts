// Cuts a carrier's bytes into frames.
import type { Core } from '../engine/core.js';
import { type FrameType, readHeader } from '../engine/stream.js';
import { allocate, type Bytes } from '../shared/bytes.js';
import { onAbort } from '../shared/waiting.js';
import type { Carrier } from '../transport/route.js';

export interface LinkListener {
  /** The frame is only lent. Bytes that are no frame come as an empty one, and nothing follows. */
  frame(frame: Uint8Array, type?: FrameType): void;
  /** Every frame in hand has been delivered, even if one of them closed the link. */
  idle?(): void;
  /** Not called after `close`. */
  closed(): void;
}

export class Link {
  /** Replaced as the handshake proceeds, even between two frames of one chunk. */
  listener: LinkListener;
  /** Until the peer has proved itself, it gets room for small frames only. */
  trusted = false;
  /** Set by every byte that arrives. */
  heard = false;
  readonly #header: Uint8Array;
  /** What is being filled: the header, or a frame that spans chunks. */
  #partial: Uint8Array;
  #filled = 0;
  /** The memory of the last such frame, for the next. */
  #spare: Uint8Array | undefined;
  #type: FrameType | undefined;
  #state: 'reading' | 'discarding' | 'closed' = 'reading';

  constructor(
    private readonly core: Core,
    readonly carrier: Carrier,
    listener: LinkListener,
  ) {
    this.listener = listener;
    this.#partial = this.#header = core.buffer('frameHeader');
  }

  get closed(): boolean {
    return this.#state === 'closed';
  }

  /** How much has come of a frame that is not yet whole. */
  get partialBytes(): number {
    return this.#filled;
  }

  /** The carrier may deliver at once, so this is apart from the constructor. */
  start(): void {
    this.carrier.read(
      (chunk) => {
        this.#receive(chunk);
      },
      () => {
        if (this.closed) return;
        this.close();
        this.listener.closed();
      },
    );
  }

  dropSpare(): void {
    this.#spare = undefined;
  }

  close(): void {
    this.#state = 'closed';
    this.carrier.close();
  }

  #receive(chunk: Uint8Array): void {
    this.heard = true;
    for (let at = 0; at < chunk.length && this.#state === 'reading';) {
      at += this.#partial === this.#header ? this.#begin(chunk, at) : this.#continue(chunk, at);
    }
    this.listener.idle?.();
  }

  /** These three return how many bytes they took. */
  #fill(chunk: Uint8Array, at: number): number {
    const part = chunk.subarray(at, at + this.#partial.length - this.#filled);
    this.#partial.set(part, this.#filled);
    this.#filled += part.length;
    return part.length;
  }

  #begin(chunk: Uint8Array, at: number): number {
    const taken = this.#fill(chunk, at);
    if (this.#filled < this.#header.length) return taken;
    const { type, length } = readHeader(this.core, this.#header);
    if (!type || (!this.trusted && length > this.core.sizes.handshakeFrame)) {
      this.#state = 'discarding';
      this.listener.frame(new Uint8Array());
      return taken;
    }
    if (taken === this.#header.length && at + length <= chunk.length) {
      this.#filled = 0;
      this.listener.frame(chunk.subarray(at, at + length), type);
      return length;
    }
    this.#type = type;
    if (!this.#spare || this.#spare.length < length) this.#spare = allocate(length);
    this.#partial = this.#spare.subarray(0, length);
    this.#partial.set(this.#header);
    return taken + this.#continue(chunk, at + taken);
  }

  #continue(chunk: Uint8Array, at: number): number {
    const taken = this.#fill(chunk, at);
    const frame = this.#partial;
    if (this.#filled === frame.length) {
      this.#partial = this.#header;
      this.#filled = 0;
      this.listener.frame(frame, this.#type);
    }
    return taken;
  }
}

/**
 * The client's half of a handshake on a new carrier. It sends `greeting`, and gives each frame to `answer` until that returns a result. `answer` may hand
 * the link to an endpoint, which then gets the very next frame; otherwise the link is closed.
 * Resolves to nothing if the carrier ends or the signal fires first.
 */
export function converse<T>(
  core: Core,
  carrier: Carrier,
  greeting: Bytes,
  answer: (frame: Uint8Array, link: Link) => T | undefined,
  signal: AbortSignal,
): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const finish = (result?: T): void => {
      forgetSignal();
      if (link.listener === listener) link.close();
      resolve(result);
    };
    const closed = (): void => {
      finish();
    };
    const frame = (bytes: Uint8Array): void => {
      try {
        const result = answer(bytes, link);
        if (result !== undefined) finish(result);
      } catch (error) {
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- passed on as it came
        reject(error);
        finish();
      }
    };
    const listener = { frame, closed };
    const link = new Link(core, carrier, listener);
    const forgetSignal = onAbort(signal, closed);
    if (signal.aborted) {
      finish();
      return;
    }
    carrier.write(greeting);
    link.start();
  });
}
