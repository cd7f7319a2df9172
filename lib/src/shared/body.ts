// The body of a `Response`, which asks for nothing before it is read.
import type { Bytes } from './bytes.js';

/** It must not lead back to the stream, or a dropped body could never be collected. */
export interface BodySource {
  /** Is given a way to fail the body between reads. */
  start?(fail: (reason: unknown) => void): void;
  /** Gives nothing after the last chunk. The stream takes a chunk's whole buffer away. */
  next(): Promise<Bytes | undefined>;
  /** The body has been read to its end, cancelled or dropped. */
  release(reason?: unknown): void;
}

const dropped = new FinalizationRegistry<BodySource>((source) => {
  source.release();
});

export function bodyOf(source: BodySource): ReadableStream {
  const underlying: Omit<UnderlyingByteSource, 'type'> & { type: 'bytes' | undefined } = {
    // Safari has no byte streams.
    type: typeof ReadableByteStreamController === 'undefined' ? undefined : 'bytes',
    start(controller) {
      const body = new WeakRef(controller);
      source.start?.((reason) => body.deref()?.error(reason));
    },
    async pull(controller) {
      const chunk = await source.next();
      if (chunk) {
        controller.enqueue(chunk);
        return;
      }
      source.release();
      controller.close();
      controller.byobRequest?.respond(0);
    },
    cancel(reason) {
      source.release(reason);
    },
  };
  dropped.register(underlying, source);
  return new ReadableStream(underlying as UnderlyingByteSource, { highWaterMark: 0 });
}
