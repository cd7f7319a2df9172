import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import dns from 'node:dns/promises';
import { once } from 'node:events';
import { test } from 'node:test';
import { connect, createClient, generateClientKey } from 'mctiny';
import { serve } from 'mctiny/server';
import { OneTimeKeyPool } from '../support/internals.mjs';
import { keyPool, oneTimeKey } from '../support/one-time-key.mjs';
import { closedPort } from '../support/ports.mjs';
import { openProxy } from '../support/proxy.mjs';
import { elapse, ignoreStalls } from '../support/stalls.mjs';
import { World } from '../support/virtual.mjs';
import { HELLO_BYTES, MINUTE, portOf, setUp, skippable, text } from './support.mjs';

const echoes = async (client, options) =>
  assert.equal(text(await client.request('a', options)), 'a');
const hellosIn = (queries) =>
  new Set(queries.filter(({ length }) => length === HELLO_BYTES).map(text)).size;

for (const engine of ['native', 'wasm']) {
  test(`callers on the ${engine} engine share one exchange, made at first use`, async (t) => {
    const { server, open } = await setUp(t);
    const { url, queries } = await openProxy(t, portOf(server));
    const client = open({ engine, keyPool: undefined }, url);
    assert.equal(queries.length, 0);
    const payloads = Array.from({ length: 100 }, (_, i) => `request ${i}`);
    const [session, ...replies] = await Promise.all([
      client.session(),
      ...payloads.map((payload) => client.request(payload)),
    ]);
    assert.deepEqual(replies.map(text), payloads);
    assert.equal(await client.session(), session);
    assert.deepEqual((await server.openTicket(session.ticket)).key, session.key);
    assert.equal(hellosIn(queries), 1);
  });
}

test('with shared keys it keeps its session over a restart, and replaces it after a reseed', async (t) => {
  const { server, open } = await setUp(t, { cookieKeys: 'directory', replayable: true });
  const client = open();
  const first = await client.session();
  await server.restart();
  await echoes(client);
  assert.equal(await client.session(), first);
  await server.restart({ reseed: true });
  await Promise.all([echoes(client), echoes(client)]);
  assert.notEqual(await client.session(), first);
  await assert.rejects(first.request('a'), { code: 'CLOSED' });
});

test('it follows a name that moves', async (t) => {
  const { server, open } = await setUp(t);
  const [{ lookup }, port] = [dns, await closedPort()];
  let address = '127.0.0.1';
  t.mock.method(dns, 'lookup', (host, options) =>
    host === 'moving.test' ? Promise.resolve([{ address, family: 4 }]) : lookup(host, options),
  );
  const serveAt = (host) =>
    serve({ stateDir: server.stateDir, host, port, replayable: true, onRequest: () => host });
  const [before, after] = await Promise.all(['127.0.0.1', '127.0.0.2'].map(serveAt));
  t.after(() => Promise.all([before.close(), after.close()]));
  const client = open({}, `udp://moving.test:${port}`);
  assert.equal(text(await client.request('')), address);
  await before.close();
  address = '127.0.0.2';
  assert.equal(text(await client.request('')), address);
});

test('a slow handler runs once, and costs no exchange', async (t) => {
  let [runs, finish] = [0];
  const onRequest = (payload) => (
    runs++,
    new Promise((resolve) => (finish = () => resolve(payload)))
  );
  const { server, open } = await setUp(t, { onRequest });
  // Over a second of copies and pings: well past the point at which silence would count.
  const admit = ({ length }) => (length === 1232 && ++copies >= 14 && finish?.(), true);
  let copies = 0;
  const client = open({}, (await openProxy(t, portOf(server), { admit })).url);
  const session = await client.session();
  await echoes(client);
  assert.equal(runs, 1);
  assert.equal(await client.session(), session);
});

test('it renews a session that is idle or an hour old, and one whose ticket is old', async (t) => {
  const { server, open } = await setUp(t);
  const { url, queries } = await openProxy(t, portOf(server));
  const [client, skip] = [open({}, url), skippable(t, Date)];
  await echoes(client);
  for (let minutes = 5; minutes < 60; minutes += 5) {
    skip(5 * MINUTE);
    await echoes(client);
  }
  assert.equal(hellosIn(queries), 1);
  skip(5 * MINUTE);
  await echoes(client);
  assert.equal(hellosIn(queries), 2);
  skip(7 * MINUTE);
  await echoes(client);
  assert.equal(hellosIn(queries), 3);
  for (const minutes of [4, 3]) {
    skip(minutes * MINUTE);
    await echoes(client);
  }
  await client.session();
  assert.equal(hellosIn(queries), 4);
});

test('it waits for a server that is not there yet, and says why when it gives up', async (t) => {
  const { server, open } = await setUp(t);
  let up = false;
  const { url, queries } = await openProxy(t, portOf(server), { admit: () => up });
  await assert.rejects(open({ timeoutMs: 1500 }, url).request('a'), {
    code: 'TIMEOUT',
    message: /^Timed out after 1500 ms\. No reply from udp:/,
  });
  const reply = open({}, url).request('a');
  for (const before = queries.length; queries.length < before + 2;)
    await new Promise((resolve) => setTimeout(resolve, 20));
  up = true;
  assert.equal(text(await reply), 'a');
});

test('an exchange that keeps moving outlasts the timeout, but not the deadline of a call', async (t) => {
  const { open } = await setUp(t);
  const slow = { impairment: { delayMs: 400 }, timeoutMs: 2500 };
  const [client, hurried] = [open(slow), open(slow)];
  const [{ stats }] = await Promise.all([
    client.session(),
    assert.rejects(hurried.request('a', { timeoutMs: 1500 }), { code: 'TIMEOUT' }),
  ]);
  assert.ok(stats.totalMs > slow.timeoutMs);
});

test("the client's own slow work on its key is not taken for the server's silence", async (t) => {
  const { server, open } = await setUp(t);
  const { url, queries } = await openProxy(t, portOf(server));
  const slowly = (result) => elapse(2000).then(() => result);
  const decapsulate = (ciphertext) => oneTimeKey.decapsulate(ciphertext).then(slowly);
  const slowPool = new OneTimeKeyPool(1, () => slowly({ ...oneTimeKey, decapsulate }));
  await echoes(open({ keyPool: slowPool }, url));
  assert.equal(hellosIn(queries), 1);
});

test('a refusal reaches the caller, and one abort spares the others', async (t) => {
  const [known, unknown] = [await generateClientKey(), await generateClientKey()];
  const { open } = await setUp(t, { clients: { known: known.fingerprint } });
  await assert.rejects(open({ clientKey: unknown }).request('a'), { code: 'NOT_AUTHORIZED' });

  const [client, controller] = [open({ clientKey: known }), new AbortController()];
  const calls = [client.request('a', { signal: controller.signal }), echoes(client)];
  controller.abort();
  await Promise.all([assert.rejects(calls[0], { code: 'ABORTED' }), calls[1]]);
  await assert.rejects(client.request(new Uint8Array(1025)), { code: 'PAYLOAD_TOO_LARGE' });
});

test('closing rejects pending calls and wipes the key', async (t) => {
  const { open } = await setUp(t, { onRequest: () => new Promise(() => {}) });
  const client = open();
  const first = await client.session();
  first.close();
  const { key } = await client.session();
  assert.ok(key.some(Boolean), 'a session that its holder closed was replaced');
  const pending = client.request('a');
  client.close();
  await assert.rejects(pending, { code: 'CLOSED' });
  await assert.rejects(client.request('a'), { code: 'CLOSED' });
  assert.ok(!key.some(Boolean));
});

test('mistakes are reported at once', async (t) => {
  const { server, open } = await setUp(t);
  for (const make of [
    () => createClient(server.url),
    () => open({}, 'udp://127.0.0.1'),
    () => open({ resume: 'bWN0cw==' }),
    () => open({ timeoutMs: -1 }),
  ])
    assert.throws(make, { code: 'INVALID_ARGUMENT' });
  await assert.rejects(open({ serverKey: 'a path' }).request('a'), { code: 'INVALID_ARGUMENT' });
  t.mock.method(dns, 'lookup', () => Promise.reject(new Error('ENOTFOUND')));
  await assert.rejects(open({}, 'udp://mistyped.test:1').request('a'), {
    code: 'ADDRESS_NOT_FOUND',
  });
});

test('a fingerprint beside a key is checked, before anything is sent', async (t) => {
  const { server, open } = await setUp(t);
  const { url, queries } = await openProxy(t, portOf(server));
  const { serverKey, fingerprint } = server;
  for (const engine of ['native', 'wasm']) {
    const wrong = { serverKey, engine, fingerprint: '0'.repeat(64) };
    await assert.rejects(connect(url, wrong), { code: 'FINGERPRINT_MISMATCH' });
    await assert.rejects(open(wrong, url).request('a'), { code: 'FINGERPRINT_MISMATCH' });
    for (const blank of [undefined, ''])
      await assert.rejects(connect(url, { ...wrong, fingerprint: blank }), {
        code: 'INVALID_ARGUMENT',
      });
  }
  assert.equal(queries.length, 0);
  await echoes(open({ fingerprint: fingerprint.toUpperCase() }));
});

test('a later exchange starts faster, but only on the route that it remembers', async (t) => {
  // The core judges a path by its round trips. With the server on this thread, and time that passes
  // only as the thread turns, those are the same on any machine.
  const world = await World.create();
  t.after(ignoreStalls(1));
  const [{ lookup }, port] = [dns, await closedPort()];
  let address = '127.0.0.1';
  t.mock.method(dns, 'lookup', (host, options) =>
    host === 'moving.test' ? Promise.resolve([{ address, family: 4 }]) : lookup(host, options),
  );
  for (const host of ['127.0.0.1', '127.0.0.2']) {
    const socket = createSocket({ type: 'udp4', recvBufferSize: 4 << 20 });
    socket.on('message', (query, from) =>
      socket.send(world.respond(query), from.port, from.address),
    );
    await once(socket.bind(port, host), 'listening');
    t.after(() => socket.close());
  }
  const events = [];
  const onProgress = (progress) => events.push(...progress.events);
  const options = {
    serverKey: world.publicFile,
    keyPool,
    onProgress,
    impairment: { delayMs: 200 },
  };
  const client = createClient(`udp://moving.test:${port}`, options);
  t.after(() => client.close());
  async function firstWindow() {
    (await client.session()).close();
    const later = events.splice(0).filter(({ step }) => step > 0);
    return later.findIndex(({ type }) => type !== 'sent');
  }
  assert.ok((await firstWindow()) <= 32);
  assert.ok((await firstWindow()) > 32);
  address = '127.0.0.2';
  assert.ok((await firstWindow()) <= 32);
});
