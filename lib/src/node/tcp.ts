// TCP as a carrier.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { queueMicrotask, setImmediate, setTimeout } from '../shared/clock.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import { hostOf } from '../transport/address.js';
import { type Carrier, nameOf } from '../transport/route.js';

const FLUSH_TIMEOUT_MS = 2000;

/** Large records share a system call. A small one is waited for, and goes at once. */
const BULK_CHUNK_BYTES = 16 * 1024;
const BATCH_BYTES = 256 * 1024;
/** Several records a read, into memory that every client socket shares. */
const READ_BYTES = 512 * 1024;
let readBuffer: Buffer | undefined;

function placeOf(address: string | undefined, port: number | undefined): Carrier['remote'] {
  return address === undefined || port === undefined ? undefined : { address, port };
}

export function placesOf(socket: Socket): Pick<Carrier, 'local' | 'remote'> {
  return {
    local: placeOf(socket.localAddress, socket.localPort),
    remote: placeOf(socket.remoteAddress, socket.remotePort),
  };
}

export function tcpCarrier(socket: Socket): Carrier {
  let closed = false;
  let batched = 0;
  const flush = (): void => {
    batched = 0;
    socket.uncork();
  };
  // 'close' follows every error.
  socket.on('error', () => undefined);
  return {
    ...placesOf(socket),
    read(onChunk, onClose) {
      if (socket.destroyed) queueMicrotask(onClose);
      socket.on('data', onChunk).on('end', onClose).on('close', onClose);
    },
    write(chunk) {
      if (closed || !socket.writable) return;
      const isBulk = chunk.length >= BULK_CHUNK_BYTES;
      if (isBulk && batched === 0) {
        socket.cork();
        setImmediate(flush);
      }
      socket.write(chunk);
      batched += chunk.length;
      if (!isBulk || batched >= BATCH_BYTES) flush();
    },
    backlog: () => socket.writableLength,
    close() {
      if (closed) return;
      closed = true;
      flush();
      if (socket.writableLength === 0) {
        socket.destroy();
        return;
      }
      socket.destroySoon();
      setTimeout(() => socket.destroy(), FLUSH_TIMEOUT_MS).unref();
    },
    discard: () => void socket.destroy(),
    hold(held) {
      if (held) socket.ref();
      else socket.unref();
    },
  };
}

/** Connects to the host and port of a `udp://` address. */
export async function dialTcp(address: URL, signal: AbortSignal): Promise<Carrier> {
  const buffer = (readBuffer ??= Buffer.allocUnsafeSlow(READ_BYTES));
  const callback = (length: number): boolean => {
    socket.emit('data', buffer.subarray(0, length));
    return true;
  };
  const socket = connect({
    host: hostOf(address),
    port: Number(address.port),
    noDelay: true,
    autoSelectFamily: true,
    onread: { buffer, callback },
  });
  try {
    await once(socket, 'connect', { signal });
    return tcpCarrier(socket);
  } catch (cause) {
    socket.destroy();
    throw new McTinyError(
      'STREAM_REFUSED',
      `Cannot open a stream to ${nameOf(address)}: ${messageOf(cause)}. ` +
        'The server needs onStream, and TCP must reach it on that port.',
      { cause, reason: 'UNREACHABLE' },
    );
  }
}
