// Many clients through one relay at once, and clients that never read.
import { connect, KeyPool, loadServerKey } from 'mctiny';
import { makeIdentity, startRelay, startServer } from '../support/programs.mjs';
import { measure as measureSlowReaders } from './relay-slow-readers.mjs';

const CLIENTS = 200;

async function measureCrowd() {
  const { stateDir, publicKeyPath } = await makeIdentity();
  const serverKey = await loadServerKey(publicKeyPath);
  const server = await startServer(stateDir);
  const relay = await startRelay(server.port);
  const keyPool = new KeyPool({ size: CLIENTS });
  try {
    await keyPool.ready();
    const startedAt = performance.now();
    const exchanges = Array.from({ length: CLIENTS }, () =>
      connect(relay.url, { serverKey, keyPool, timeoutMs: 120_000 }),
    );
    const sessions = (await Promise.allSettled(exchanges)).flatMap(({ value }) => value ?? []);
    const seconds = (performance.now() - startedAt) / 1000;
    for (const session of sessions) session.close();
    const resent = sessions.reduce((sum, { stats }) => sum + stats.retransmissions, 0);
    return {
      clients: CLIENTS,
      finished: sessions.length,
      seconds,
      resentPerClient: resent / sessions.length,
    };
  } finally {
    keyPool.close();
    await Promise.all([relay.stop(), server.stop()]);
  }
}

export async function measure() {
  return { relayCrowd: await measureCrowd(), relaySlowReaders: await measureSlowReaders() };
}
