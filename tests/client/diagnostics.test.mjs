// What a client tells node:diagnostics_channel and NODE_DEBUG.
import assert from 'node:assert/strict';
import { subscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { beforeEach, test } from 'node:test';
import { CLI, run, temporaryFolder } from '../support/programs.mjs';
import { openProxy } from '../support/proxy.mjs';
import { until } from '../support/until.mjs';
import { portOf, setUp } from './support.mjs';

const heard = [];
for (const topic of ['exchange', 'failover', 'retry'])
  subscribe(`mctiny:${topic}`, (message) => heard.push({ topic, ...message }));
beforeEach(() => void heard.splice(0));

/** A stalled process may add retries of its own, so the tests look only for what must be there. */
async function hears(topic, type) {
  const find = () => heard.findLast((each) => each.topic === topic && each.type === type);
  await until(find, `${topic} ${type}`);
  return find();
}

test('exchanges, a resumed session, and a call that moves after a restart', async (t) => {
  const { server, open } = await setUp(t);
  const client = open();
  const resume = await client.save();
  assert.equal((await hears('exchange', 'started')).server, server.url);
  const { serverFingerprint, durationMs } = await hears('exchange', 'finished');
  assert.deepEqual([serverFingerprint, durationMs > 0], [server.fingerprint, true]);
  await open({ resume }).session();
  await hears('exchange', 'resumed');
  assert.ok(heard.every(({ topic }) => topic !== 'failover'));

  await server.restart();
  await client.request('a');
  await hears('failover', 'session');
  assert.equal((await hears('retry', 'call')).error.reason, 'SESSION_EXPIRED');
});

test('a retried exchange, and requests that move to another address', async (t) => {
  const { server, open } = await setUp(t);
  let working;
  const [first, second] = await Promise.all(
    [0, 1].map((n) => openProxy(t, portOf(server), { admit: () => working === n })),
  );
  const client = open({}, [first.url, second.url]);
  const call = client.request('a');
  assert.equal((await hears('retry', 'exchange')).error.code, 'TIMEOUT');
  assert.equal((await hears('exchange', 'failed')).error.code, 'TIMEOUT');
  working = 0;
  await call;
  working = 1;
  await client.request('b');
  // A stall can let a new exchange overtake the old session's move.
  await until(() => heard.some(({ topic }) => topic === 'failover'));
  const { type, from, to } = heard.find(({ topic }) => topic === 'failover');
  if (type !== 'session') assert.deepEqual([type, from, to], ['route', first.url, second.url]);
});

test('a stream that moves, a fetch that is repeated, and streams that go elsewhere', async (t) => {
  let calls = 0;
  const http = createServer({ keepAliveTimeout: 60_000 }, (req, res) =>
    ++calls === 2 ? req.socket.resetAndDestroy() : res.setHeader('keep-alive', 'timeout=60').end(),
  );
  const { server, open } = await setUp(t, { onStream: (s) => http.emit('connection', s) });
  const fronts = [];
  for (const n of [0, 1]) {
    const front = { isUp: n === 0, sockets: [] };
    const tcp = createTcpServer((socket) => {
      if (!front.isUp) return socket.destroy();
      front.sockets.push(socket);
      pipeline(socket, connect(new URL(server.relayUrl).port, '127.0.0.1'), socket, () => {});
    });
    await once(tcp.listen(0, '127.0.0.1'), 'listening');
    t.after(() => tcp.close());
    fronts.push(Object.assign(front, { url: `ws://127.0.0.1:${tcp.address().port}/mctiny` }));
  }
  const client = open({}, [fronts[0].url, fronts[1].url]);
  for (let i = 0; i < 2; i++) await (await client.fetch('/')).text();
  assert.equal((await hears('retry', 'fetch')).error.code, 'STREAM_RESET');

  await client.openStream();
  for (const socket of fronts[0].sockets) socket.destroy();
  assert.equal((await hears('failover', 'connection')).server, fronts[0].url);

  fronts[0].isUp = false;
  const opening = client.openStream();
  assert.equal((await hears('retry', 'stream')).error.code, 'RELAY_UNREACHABLE');
  fronts[1].isUp = true;
  await opening;
  const { from, to } = await hears('failover', 'stream');
  assert.deepEqual([from, to], [fronts[0].url, fronts[1].url]);
});

test("NODE_DEBUG prints a line for each, without the address's token", async (t) => {
  const { server } = await setUp(t);
  const key = join(temporaryFolder(), 'server.pub');
  writeFileSync(key, server.serverKey.toBytes());
  const args = [CLI, 'connect', key, `${server.relayUrl}?token=hidden`];
  const { stderr } = await run(process.execPath, args, { env: { NODE_DEBUG: 'mctiny' } });
  const lines = stderr.trim().split('\n');
  assert.equal(
    lines[0].replace(/\d+/, 'N'),
    `MCTINY N: exchange started {"server":"${server.relayUrl}"}`,
  );
  assert.match(lines[1], /: exchange finished .*"serverFingerprint"/);
  assert.doesNotMatch(stderr, /hidden/);
});
