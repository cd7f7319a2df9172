// The client's half of a handshake on a new carrier.
import type { Bytes } from '../bytes.js';
import type { Core } from '../engine/core.js';
import type { Carrier } from './carrier.js';
import { Link } from './link.js';

/**
 * Sends `greeting`, and gives each frame to `answer` until that returns a result. `answer` may hand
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
      signal.removeEventListener('abort', closed);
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
    if (signal.aborted) {
      finish();
      return;
    }
    signal.addEventListener('abort', closed);
    carrier.write(greeting);
    link.start();
  });
}
