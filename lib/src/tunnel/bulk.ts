// Node pipes a socket 64 KiB at a time, each in new memory, and in bulk that costs as much as the
// encryption. These reads and writes are larger, and reuse their memory.
import { connect, type Socket } from 'node:net';
import type { Core } from '../engine/core.js';
import { recycleData, wipeSpareData } from '../engine/stream.js';
import { nextTick } from '../node/surroundings.js';
import { CHUNK_COST } from '../stream/endpoint.js';
import type { StreamSocket } from '../stream/types.js';
import type { Place } from './places.js';

/** No less than a stream's high-water mark. */
const SMALL_BYTES = 64 * 1024;
const LARGE_BYTES = 256 * 1024;
/** A socket's high-water mark counts only bytes, but a chunk of one byte takes far more memory. */
const MAX_QUEUED_CHUNKS = LARGE_BYTES / CHUNK_COST;

/** For a socket that `pipeInBulk` writes to. A batch ends at its high-water mark. */
export const SOCKET_OPTIONS = { allowHalfOpen: true, highWaterMark: LARGE_BYTES };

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
  const socket = connect({ ...place, ...SOCKET_OPTIONS, onread: { buffer, callback } });
  return socket;
}

/** As `stream.pipe(tcp)`, where nobody else reads `stream`. Chunks that come together share a system call. */
export function pipeInBulk(core: Core, stream: StreamSocket, tcp: Socket): void {
  let batch: Buffer[] = [];
  let queuedChunks = 0;
  function recycleIfSent(): void {
    if (tcp.writableLength > 0 || tcp.destroyed) return;
    for (const chunk of batch.splice(0)) recycleData(core, chunk);
  }
  function flush(): void {
    tcp.uncork();
    recycleIfSent();
  }
  function pauseUntilSent(): void {
    stream.pause();
    tcp.write('', (error) => error ?? stream.resume());
  }
  function join(chunk: Buffer): void {
    queuedChunks = tcp.writableLength > 0 ? queuedChunks + 1 : 0;
    if (queuedChunks >= MAX_QUEUED_CHUNKS) pauseUntilSent();
    if (tcp.writableCorked === 0) {
      batch = [];
      tcp.cork();
      nextTick(flush);
    }
    batch.push(chunk);
  }
  tcp.on('drain', recycleIfSent).once('close', wipeSpareData);
  // With a listener left, the stream would go on flowing, to nowhere.
  tcp.once('unpipe', () => stream.off('data', join));
  stream.on('data', join).pipe(tcp);
}
