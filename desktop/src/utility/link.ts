// The network between a stream's two ends: a TCP forwarder on loopback that can be slow, or be cut.
import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { LOOPBACK } from '../../../lib/src/demo/terms.js';

/** A link saves up no more than this while it is idle. */
const BURST_MS = 50;

export interface Link {
  /** Resets the connections that it carries, and says whether there were any. */
  cut(): boolean;
  close(): void;
}

export async function openLink(from: number, to: number, bytesPerSecond: number): Promise<Link> {
  const sockets = new Set<Socket>();
  let freeAtMs = 0;

  async function* paced(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
    for await (const chunk of chunks) {
      const nowMs = performance.now();
      freeAtMs = Math.max(freeAtMs, nowMs - BURST_MS) + (1000 * chunk.length) / bytesPerSecond;
      if (freeAtMs > nowMs) await sleep(freeAtMs - nowMs);
      yield chunk;
    }
  }

  const options = { allowHalfOpen: true, noDelay: true };
  const server = createServer(options, (near) => {
    const far = connect({ ...options, port: to, host: LOOPBACK });
    sockets.add(near);
    near.on('close', () => sockets.delete(near));
    pipeline(near, paced, far).catch(() => undefined);
    pipeline(far, near).catch(() => undefined);
  });
  await once(server.listen(from, LOOPBACK), 'listening');

  function cut(): boolean {
    const any = sockets.size > 0;
    for (const socket of sockets) socket.resetAndDestroy();
    sockets.clear();
    return any;
  }
  return {
    cut,
    close() {
      server.close();
      cut();
    },
  };
}
