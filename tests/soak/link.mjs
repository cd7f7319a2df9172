// The way to one replica, over UDP and TCP on one port, which a test can slow or cut.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { openProxy } from '../support/proxy.mjs';

const HOST = '127.0.0.1';
const SLOW = { delayMs: 80, bytesPerMs: 200 };

/** Node cannot reset a socket whose end is under way: it stays open, and the process spins as it exits. */
const reset = (socket) => (socket.writableEnded ? socket.destroy() : socket.resetAndDestroy());

export async function startLink(t, replicaPort) {
  const sockets = new Set();
  let state = 'good';

  function carry(from, to) {
    sockets.add(from.setNoDelay());
    from.on('close', () => sockets.delete(from));
    from.on('error', () => state !== 'cut' && reset(to));
    from.on('end', () => state !== 'cut' && queue.then(() => to.end()));
    let queue = Promise.resolve();
    from.on('data', (chunk) => {
      from.pause();
      queue = queue.then(async () => {
        if (state === 'slow') await sleep(SLOW.delayMs + chunk.length / SLOW.bytesPerMs);
        if (state !== 'cut') to.write(chunk, () => from.resume());
      });
    });
  }
  const tcp = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect({ port: replicaPort, host: HOST, allowHalfOpen: true });
    carry(near, far);
    carry(far, near);
  });
  await once(tcp.listen(0, HOST), 'listening');
  const { port } = tcp.address();

  const delays = () => ({ good: [0], slow: [SLOW.delayMs], cut: [] })[state];
  await openProxy(t, replicaPort, { port, delays, keepQueries: false });

  const forget = () => sockets.forEach((socket) => socket.destroy());
  t.after(() => {
    state = 'cut';
    forget();
    tcp.close();
  });
  return {
    port,
    slow: () => (state = 'slow'),
    cut: () => (state = 'cut'),
    /** Connections do not survive a cut, as when a NAT has forgotten them. */
    mend() {
      if (state === 'cut') forget();
      state = 'good';
    },
  };
}
