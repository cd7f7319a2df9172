// The two kinds of connection that reach a relay.
import type { Bytes } from '../shared/bytes.js';
import { Deadline, ignore, unlessAborted } from '../shared/waiting.js';
import type { Carrier } from './route.js';

/** Call `read` in the same task in which the connection was obtained. */
export interface RelayConnection extends Carrier {
  readonly transport: 'webtransport' | 'websocket';
}

/** In Node, with its addresses, and a say in whether it keeps the process alive. */
export type RelaySocket = WebSocket & Pick<Carrier, 'hold' | 'local' | 'remote'>;

export type WebTransportClass = new (url: string, options: WebTransportOptions) => WebTransport;

/** How long a closed WebTransport session may take to deliver what was written. */
const LINGER_MS = 2000;

export async function openWebTransport(
  Class: WebTransportClass,
  url: URL,
  hashes: readonly Bytes[],
  signal: AbortSignal,
): Promise<RelayConnection> {
  const serverCertificateHashes = hashes.map((value) => ({ algorithm: 'sha-256', value }));
  const session = new Class(url.href, hashes.length > 0 ? { serverCertificateHashes } : {});
  session.closed.catch(ignore);
  const close = (): void => {
    try {
      session.close();
    } catch {
      // Some implementations throw once the session has failed.
    }
  };
  const opening = session.ready.then(() => session.createBidirectionalStream());
  const { readable, writable } = await unlessAborted(opening, signal, close);
  const writer = (writable as WritableStream<Uint8Array>).getWriter();
  writer.closed.catch(ignore);
  let backlog = 0;
  let linger: Deadline | undefined;
  let ended = false;

  return {
    transport: 'webtransport',
    read(onChunk, onClose) {
      const reader = (readable as ReadableStream<Uint8Array>).getReader();
      const deliver = async (): Promise<void> => {
        for (let next = await reader.read(); !next.done; next = await reader.read()) {
          onChunk(next.value);
        }
      };
      const end = (): void => {
        ended = true;
        linger?.cancel();
        close();
        onClose();
      };
      deliver().then(end, end);
    },
    write(chunk) {
      if (linger) return;
      const { length } = chunk;
      backlog += length;
      writer.write(chunk).then(() => (backlog -= length), ignore);
    },
    backlog: () => backlog,
    // Closing the session would discard the backlog. The relay hangs up once it has read to the end.
    close() {
      if (ended) return;
      // Chromium crashes if a page that has gone closes a stream, as a finaliser of that page may.
      // Such a page runs no timers.
      linger ??= new Deadline(0, () => {
        writer.close().catch(ignore);
        linger = new Deadline(LINGER_MS, close);
      });
    },
  };
}

export async function openWebSocket(
  socket: RelaySocket,
  signal: AbortSignal,
): Promise<RelayConnection> {
  socket.binaryType = 'arraybuffer';
  // A relay that refuses says so at once, possibly before anyone reads.
  const early: Uint8Array[] = [];
  let deliver = (chunk: Uint8Array): void => void early.push(chunk);
  socket.addEventListener('message', ({ data }: MessageEvent<ArrayBuffer | string>) => {
    if (typeof data !== 'string') deliver(new Uint8Array(data));
  });
  const closed = new Promise((resolve) => {
    socket.addEventListener('close', resolve);
  });
  const opening = new Promise((resolve, reject) => {
    socket.addEventListener('open', resolve);
    socket.addEventListener('error', (event) => {
      // A browser keeps the cause to itself.
      reject((event as { error?: Error }).error ?? new Error('the connection failed'));
    });
  });
  const close = (): void => {
    socket.close();
  };
  await unlessAborted(opening, signal, close);

  return {
    transport: 'websocket',
    local: socket.local,
    remote: socket.remote,
    read(onChunk, onClose) {
      deliver = onChunk;
      early.splice(0).forEach(onChunk);
      void closed.then(onClose);
    },
    write(chunk) {
      if (socket.readyState === socket.OPEN) socket.send(chunk);
    },
    backlog: () => socket.bufferedAmount,
    hold: (held) => socket.hold?.(held),
    close,
  };
}
