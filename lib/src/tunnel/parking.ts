// What a hub and `offer` say on a parked stream. The hub sends a PROXY header when it has a caller,
// and the other end answers with one byte. The caller's own bytes wait for that answer, so a parked
// stream that turns out to be dead costs nothing but time.
import { DETACHED } from '../node/stream-socket.js';
import type { StreamSocket } from '../stream/types.js';

/** Before a service's name, it names the right to offer that service. */
export const OFFER_PREFIX = 'offer/';

export const ANSWERS = { targetIsDown: 0, connected: 1 };

const ENDINGS = [DETACHED, 'end', 'close'];

/**
 * Resolves to the next message, and leaves the rest unread. If the stream ends or loses its carrier
 * first, it is reset, and this resolves to nothing.
 */
export function readMessage(
  socket: StreamSocket,
  lengthOf: (start: Buffer) => number,
): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    let held = Buffer.alloc(0);
    const finish = (message?: Buffer): void => {
      socket.off('data', take).pause();
      for (const ending of ENDINGS) socket.off(ending, giveUp);
      resolve(message);
    };
    const giveUp = (): void => {
      finish();
      socket.resetAndDestroy();
    };
    const take = (chunk: Buffer): void => {
      held = Buffer.concat([held, chunk]);
      const length = lengthOf(held);
      if (held.length < length) return;
      finish(held.subarray(0, length));
      if (held.length > length) socket.unshift(held.subarray(length));
    };
    socket.on('data', take);
    for (const ending of ENDINGS) socket.on(ending, giveUp);
  });
}
