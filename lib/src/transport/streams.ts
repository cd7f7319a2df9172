// The two kinds of byte stream that reach a relay.
import type { Bytes } from '../bytes.js';

export interface Stream {
  readonly transport: 'webtransport' | 'websocket';
  /** Starts delivering. Call it in the same task in which the stream was obtained. */
  read(onChunk: (chunk: Uint8Array) => void, onClose: () => void): void;
  write(chunk: Bytes): void;
  /** Bytes written but not yet taken by the network. */
  backlog(): number;
  close(): void;
}

export type WebTransportClass = new (url: string, options: WebTransportOptions) => WebTransport;

const ignore = (): void => undefined;

/** Rejects, and calls `close`, if the signal fires before `opening` settles. */
function unlessAborted<T>(opening: Promise<T>, signal: AbortSignal, close: () => void): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    const abort = (): void => {
      reject(new Error('no answer'));
    };
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    opening.then(resolve, reject).finally(() => {
      signal.removeEventListener('abort', abort);
    });
  }).catch((error: unknown) => {
    close();
    throw error;
  });
}

export async function openWebTransport(
  Class: WebTransportClass,
  url: URL,
  hashes: readonly Bytes[],
  signal: AbortSignal,
): Promise<Stream> {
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

  return {
    transport: 'webtransport',
    read(onChunk, onClose) {
      const reader = (readable as ReadableStream<Uint8Array>).getReader();
      const deliver = async (): Promise<void> => {
        for (let next = await reader.read(); !next.done; next = await reader.read()) {
          onChunk(next.value);
        }
      };
      deliver().then(onClose, onClose);
    },
    write(chunk) {
      const { length } = chunk;
      backlog += length;
      writer.write(chunk).then(() => (backlog -= length), ignore);
    },
    backlog: () => backlog,
    close,
  };
}

export async function openWebSocket(socket: WebSocket, signal: AbortSignal): Promise<Stream> {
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
      reject(new Error((event as Partial<ErrorEvent>).message ?? 'the connection failed'));
    });
  });
  const close = (): void => {
    socket.close();
  };
  await unlessAborted(opening, signal, close);

  return {
    transport: 'websocket',
    read(onChunk, onClose) {
      deliver = onChunk;
      early.splice(0).forEach(onChunk);
      void closed.then(onClose);
    },
    write(chunk) {
      if (socket.readyState === socket.OPEN) socket.send(chunk);
    },
    backlog: () => socket.bufferedAmount,
    close,
  };
}
