// Real exchanges through tests/peer/link.mjs, and a post-quantum TLS 1.3 handshake over the same delay.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectTcp, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import { connect, createClient, describeSteps, KeyPool, loadServerKey } from 'mctiny';
import {
  makeIdentity,
  output,
  ROOT,
  start,
  startServer,
  temporaryFolder,
} from '../support/programs.mjs';
import { percentile, repeat, row } from './statistics.mjs';

const RUNS = 7;
const PATHS = {
  wan: { rtt: 117, mbps: 100 },
  wanRemembered: { rtt: 117, mbps: 100, exchange: laterExchange },
  wanLoss: { rtt: 117, mbps: 100, loss: 0.02 },
  lossy: { rtt: 40, mbps: 100, loss: 0.1 },
  narrow: { rtt: 40, mbps: 10, queue: 32 },
};

async function firstExchange(address, options) {
  const session = await connect(address, options);
  session.close();
  return session.stats;
}

async function laterExchange(address, options) {
  const client = createClient(address, options);
  try {
    (await client.session()).close();
    await options.keyPool.ready();
    return (await client.session()).stats;
  } finally {
    client.close();
  }
}

async function exchangeOver({ exchange = firstExchange, ...path }, serverPort, serverKey) {
  const flags = Object.entries(path).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const link = await start(process.execPath, [
    join(ROOT, 'tests/peer/link.mjs'),
    '0',
    String(serverPort),
    ...flags,
  ]);
  const keyPool = new KeyPool({ size: 1 });
  try {
    await keyPool.ready();
    return await exchange(`udp://127.0.0.1:${link.port}`, { serverKey, keyPool });
  } finally {
    keyPool.close();
    await link.stop();
  }
}

/** Loopback has no delay, so the proxy adds it, and one more round trip for TCP's own handshake. */
function delayingProxy(serverPort, rtt) {
  return createServer({ noDelay: true, pauseOnConnect: true }, async (front) => {
    await sleep(rtt);
    const back = connectTcp({ port: serverPort, host: '127.0.0.1', noDelay: true });
    for (const [from, to] of [
      [front, back],
      [back, front],
    ]) {
      from.on('data', (chunk) => setTimeout(() => to.write(chunk), rtt / 2));
      from
        .on('error', () => {})
        .on('close', () => to.destroy())
        .resume();
    }
  });
}

async function measureTls(rtt) {
  const [keyPath, certPath] = ['key', 'cert'].map((name) => join(temporaryFolder(), name));
  const request =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost';
  await output('openssl', [...request.split(' '), '-keyout', keyPath, '-out', certPath]);
  const cert = readFileSync(certPath);
  const server = tls.createServer({ key: readFileSync(keyPath), cert, minVersion: 'TLSv1.3' });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const proxy = delayingProxy(server.address().port, rtt);
  await once(proxy.listen(0, '127.0.0.1'), 'listening');

  let bytes;
  const times = await repeat(RUNS, async () => {
    const startedAt = performance.now();
    const socket = connectTcp({ port: proxy.address().port, host: '127.0.0.1', noDelay: true });
    const secure = tls.connect({ socket, ca: cert, servername: 'localhost' });
    await once(secure, 'secureConnect');
    const elapsed = performance.now() - startedAt;
    assert.equal(secure.getEphemeralKeyInfo().name, 'X25519MLKEM768');
    bytes = socket.bytesRead + socket.bytesWritten;
    socket.destroy();
    return elapsed;
  });
  proxy.close();
  server.close();
  return { ...row(times, [rtt]), bytes };
}

export async function measure() {
  const { stateDir, publicKeyPath } = await makeIdentity();
  const serverKey = await loadServerKey(publicKeyPath);
  const server = await startServer(stateDir);
  const results = {};
  try {
    for (const [name, path] of Object.entries(PATHS)) {
      const runs = await repeat(RUNS, (i) =>
        exchangeOver({ ...path, seed: i + 1 }, server.port, serverKey),
      );
      const resent = runs.map((stats) => (100 * stats.retransmissions) / stats.packetsReceived);
      results[name] = {
        ...row(
          runs.map((stats) => stats.exchangeMs),
          [path.rtt],
        ),
        resentPercent: percentile(resent, 0.5),
      };
    }
  } finally {
    await server.stop();
  }
  const steps = await describeSteps('hybrid');
  const total = (side) => steps.reduce((sum, step) => sum + step[side].bytes, 0);
  const exchangeBytes = { queries: total('query'), replies: total('reply') };
  return { ...results, exchangeBytes, tls13: await measureTls(PATHS.wan.rtt) };
}
