import assert from 'node:assert/strict';
import dnsOfSockets from 'node:dns';
import dns from 'node:dns/promises';
import { after, describe, test } from 'node:test';
import { connect, loadServerKey } from 'mctiny';
import { openTicket } from 'mctiny/server';
import { keyPool } from '../support/one-time-key.mjs';
import { closedPort } from '../support/ports.mjs';
import { makeIdentity, startRelay, startServer } from '../support/programs.mjs';
import { openProxy } from '../support/proxy.mjs';
import { ignoreStalls } from '../support/stalls.mjs';

ignoreStalls();

const { stateDir, publicKeyPath } = await makeIdentity('directory');
const serverKey = await loadServerKey(publicKeyPath);
const server = await startServer(stateDir);
after(() => server.stop());

async function agree(t, address, options) {
  const session = await connect(address, { serverKey, keyPool, ...options });
  t.after(() => session.close());
  assert.deepEqual((await openTicket(stateDir, session.ticket)).key, session.key);
  return session;
}

const proxy = (t, admit, port = server.port) => openProxy(t, port, { admit });

const echoes = async (session) =>
  assert.equal(Buffer.from(await session.request('ping')).toString(), 'ping');

describe('over UDP', { concurrency: 3 }, () => {
  test('a name that resolves to ::1 first connects without a timeout', async (t) => {
    const { lookup } = dns;
    const both = [
      { address: '::1', family: 6 },
      { address: '127.0.0.1', family: 4 },
    ];
    t.mock.method(dns, 'lookup', (host, options) =>
      host === 'both.test' ? Promise.resolve(both) : lookup(host, options),
    );
    const { port, queries } = await proxy(t);
    const events = [];
    await agree(t, `udp://both.test:${port}`, {
      onProgress: (progress) => events.push(...progress.events),
    });
    const sent = events.filter(({ step, type }) => step === 0 && type !== 'answered');
    // Any later one is a probe.
    const hellos = queries.findIndex(({ length }) => length !== 810);
    assert.equal(hellos, sent.length, 'even the first copy of the hello went to IPv4');
  });

  test('IPv6 works, and so does a wildcard server queried at 127.0.0.2', async (t) => {
    const everywhere = await startServer(stateDir, { host: '::' });
    t.after(() => everywhere.stop());
    await agree(t, `udp://[::1]:${everywhere.port}`);
    await agree(t, `udp://127.0.0.2:${everywhere.port}`);
  });

  test('a closed port gives a timeout that names it, after few packets', async () => {
    const port = await closedPort();
    let sent = 0;
    const options = {
      serverKey,
      timeoutMs: 1500,
      onProgress: ({ events }) => (sent += events.length),
    };
    await assert.rejects(connect(`udp://127.0.0.1:${port}`, options), {
      code: 'TIMEOUT',
      message: new RegExp(`127.0.0.1:${port}: it is unreachable\\. At .*ECONNREFUSED`),
    });
    assert.ok(sent <= 4, `${sent} packets`);
  });

  test('the wrong key gives a timeout that offers both causes', async () => {
    const options = {
      serverKey: await loadServerKey((await makeIdentity()).publicKeyPath),
      timeoutMs: 1000,
    };
    await assert.rejects(connect(server.url, options), {
      code: 'TIMEOUT',
      message: /unreachable, or it has another key/,
    });
  });

  test('the server may restart midway', async (t) => {
    let current = await startServer(stateDir);
    let restarting;
    t.after(async () => (await restarting, current.stop()));
    const restart = async () => {
      await current.stop('SIGKILL');
      current = await startServer(stateDir, { port: current.port });
    };
    const { url } = await proxy(
      t,
      (packet, count) => (count === 300 && (restarting = restart()), true),
      current.port,
    );
    assert.ok((await agree(t, url)).stats.retransmissions > 0);
  });

  test('a blackholed source port is left for a new one, in an exchange and in a session', async (t) => {
    const blocked = new Set();
    let lastPort;
    const { url } = await proxy(t, (packet, count, port) => {
      if (count === 300) blocked.add(port);
      lastPort = port;
      return !blocked.has(port);
    });
    const session = await agree(t, url);
    blocked.add(lastPort);
    await echoes(session);
    assert.equal(blocked.size, 2);
  });

  test("an exchange and its session survive a change of the client's address", async (t) => {
    const nat = await proxy(t, (packet, count) => (count % 300 === 0 && nat.rebind(), true));
    const session = await agree(t, nat.url);
    nat.rebind();
    await echoes(session);
  });

  test('several addresses are raced, and fail over midway and in a session', async (t) => {
    let open = 'first';
    const first = await proxy(
      t,
      (packet, count) => (count === 300 && (open = 'second'), open === 'first'),
    );
    const second = await proxy(t, () => open === 'second');
    const session = await agree(t, [
      `udp://127.0.0.1:${await closedPort()}`,
      first.url,
      second.url,
    ]);
    assert.equal(open, 'second');
    open = 'first';
    await echoes(session);
  });

  test('a server that stops midway gives a timeout that says how far it got', async (t) => {
    const { url } = await proxy(t, (packet, count) => count <= 100);
    await assert.rejects(connect(url, { serverKey, keyPool, timeoutMs: 8000 }), {
      code: 'TIMEOUT',
      message: /answered \d+ of 975/,
    });
  });

  test('added loss and delay apply to the real datagrams', async (t) => {
    const { stats } = await agree(t, server.url, { impairment: { loss: 0.1, delayMs: 10 } });
    assert.ok(stats.retransmissions > 100);
  });
});

describe('through the relay', () => {
  test('Node uses WebSocket, and reconnects after the relay restarts', async (t) => {
    let relay = await startRelay(server.port);
    t.after(() => relay.stop());
    const session = await agree(t, relay.url);
    assert.equal(session.stats.transport, 'websocket');
    await echoes(session);
    await relay.stop();
    relay = await startRelay(server.port, { port: relay.port });
    await echoes(session);
  });

  test('an injected WebTransport is tried first, with the published hashes', async (t) => {
    const relay = await startRelay(server.port);
    t.after(() => relay.stop());
    const hashes = [];
    class Refusing {
      constructor(url, { serverCertificateHashes }) {
        hashes.push(
          ...serverCertificateHashes.map(({ value }) => Buffer.from(value).toString('hex')),
        );
        this.ready = this.closed = Promise.reject(new Error('blocked'));
      }
      close() {}
    }
    assert.equal(
      (await agree(t, relay.url, { WebTransport: Refusing })).stats.transport,
      'websocket',
    );
    assert.deepEqual(hashes, relay.certificateHashes);
    await assert.rejects(connect(`${relay.url}other`, { serverKey }), {
      code: 'RELAY_REFUSED',
      message: /unknown-upstream/,
    });
  });
});

test('a malformed address or option is named', async () => {
  const cases = [
    ['localhost:4433', {}, /udp:\/\/host:port/],
    ['udp://127.0.0.1', {}, /needs a port/],
    ['udp://127.0.0.1:0', {}, /port/],
    [[], {}, /empty/],
    [
      Array.from({ length: 17 }, (_, i) => `udp://127.0.0.${i + 1}:${server.port}`),
      {},
      /at most 16/,
    ],
    [server.url, { mode: 'fast' }, /mode/],
    [server.url, { engine: 'gpu' }, /engine/],
    [server.url, { timeoutMs: -1 }, /timeoutMs/],
    [server.url, { keyPool: {} }, /keyPool/],
    [server.url, { serverKey: publicKeyPath }, /serverKey/],
    [server.url, { certificateHashes: ['00'] }, /certificateHashes/],
  ];
  for (const [address, options, message] of cases) {
    await assert.rejects(connect(address, { serverKey, ...options }), {
      code: 'INVALID_ARGUMENT',
      message,
    });
  }
});

test('a relay whose name has several addresses, all closed, fails with the cause', async (t) => {
  const port = await closedPort();
  const addresses = ['127.0.0.1', '127.0.0.2'].map((address) => ({ address, family: 4 }));
  t.mock.method(dnsOfSockets, 'lookup', (host, options, done) => done(null, addresses));
  await assert.rejects(connect(`ws://two.test:${port}`, { serverKey, keyPool }), {
    code: 'RELAY_UNREACHABLE',
    message: /\(WebSocket: connect ECONNREFUSED 127\.0\.0\.1:\d+\)/,
  });
});
