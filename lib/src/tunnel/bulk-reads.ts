// Node reads a socket 64 KiB at a time, each into new memory, and in bulk that costs as much as the
// encryption. These reads are larger, and reuse their memory.
import { connect, type Socket } from 'node:net';
import type { Place } from './places.js';

/** No less than a stream's high-water mark. */
const SMALL_BYTES = 64 * 1024;
const LARGE_BYTES = 256 * 1024;

const shared = Buffer.allocUnsafeSlow(SMALL_BYTES);

/**
 * The socket must be piped before the event loop turns. A large chunk is only lent, which is safe
 * there: a destination that cannot take it at once pauses the socket until it has.
 */
export function connectForPiping(place: Place): Socket {
  let own: WeakRef<Buffer> | undefined;
  let isBusy = false;
  function buffer(): Buffer {
    if (!isBusy) return shared;
    const large = own?.deref() ?? Buffer.allocUnsafeSlow(LARGE_BYTES);
    own = new WeakRef(large);
    return large;
  }
  function callback(length: number, from: Uint8Array): boolean {
    const chunk = from.subarray(0, length);
    isBusy = length >= SMALL_BYTES;
    socket.emit('data', isBusy && from !== shared ? chunk : Buffer.from(chunk));
    return true;
  }
  const socket = connect({ ...place, allowHalfOpen: true, onread: { buffer, callback } });
  return socket;
}
