// A delay line for TCP.
import { once } from 'node:events';
import { connect as connectTcp, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export const ROUND_TRIP_MS = 100;

/** Loopback connects at once, so a client's first bytes also wait out TCP's round trip. */
export async function startSlowPath(port) {
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connectTcp({ host: '127.0.0.1', port, noDelay: true });
    const connected = sleep(ROUND_TRIP_MS);
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      const later = (action) => connected.then(() => setTimeout(action, ROUND_TRIP_MS / 2));
      from.on('data', (chunk) => later(() => to.write(chunk)));
      from.on('error', () => {}).on('close', () => later(() => to.destroy()));
    }
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  return proxy.unref().address().port;
}
