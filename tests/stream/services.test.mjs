// Named services and the audit trail. conformance.test.mjs has the records' bytes.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect as connectTcp } from 'node:net';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { createClient, generateClientKey } from 'mctiny';
import { serve } from 'mctiny/server';
import { ENGINES } from '../support/virtual.mjs';
import { echo, identity, outcomeOf, passSeconds, readAll, serverKey, setUp } from './support.mjs';
import { FRAME, tap, until } from './support.mjs';

const [alice, bob, stranger] = await Promise.all([1, 2, 3].map(() => generateClientKey()));
const clients = { alice: alice.fingerprint, bob: bob.fingerprint };
const FORBIDDEN = { code: 'NOT_AUTHORIZED', reason: 'SERVICE_FORBIDDEN' };
const UNKNOWN = { code: 'STREAM_REFUSED', reason: 'UNKNOWN_SERVICE' };

const brief = ({ type, client, service, reason }) =>
  [type, client?.name, service, reason].filter(Boolean).join(' ');

async function ping(socket) {
  socket.write('ping');
  assert.equal(String(await once(socket, 'data')), 'ping');
}

for (const engine of ENGINES) {
  test(`${engine}: the handler gets the name, and the wire shows neither it nor its length`, async (t) => {
    const onStream = (socket) => socket.end(String(socket.service));
    const { session } = await setUp(t, { engine, onStream });
    const sent = [];
    tap.meddle = (wire) => (wire.up = (chunk) => (sent.push(chunk), wire.toServer(chunk)));
    for (const service of ['a-secret-name', 'x', '~'.repeat(64)]) {
      const socket = await session.openSocket({ service });
      assert.deepEqual([socket.service, await text(socket)], [service, service]);
      const bytes = Buffer.concat(sent.splice(0));
      assert.ok(bytes.includes(Buffer.of(FRAME.record, 64 + 17, 0, 0)));
      assert.ok(!bytes.includes('a-secret-name'));
    }
    const { readable } = await session.openStream({ service: 'web' });
    assert.equal(String(await readAll(readable)), 'web');
    assert.equal(await text(await session.openSocket()), 'undefined');
  });
}

test('each service has its own rule, and a change ends only the streams that it forbids', async (t) => {
  const services = { db: ['alice', 'bob'], ssh: ['*'], backup: [] };
  const events = [];
  const { session, another, sockets, stats } = await setUp(t, {
    clients,
    services,
    client: { clientKey: alice },
    onEvent: (event) => events.push(event),
  });
  await assert.rejects(session.openSocket({ service: 'backup' }), FORBIDDEN);
  for (const service of ['mail', 'constructor', '__proto__', undefined])
    await assert.rejects(session.openSocket({ service }), UNKNOWN);
  assert.equal(sockets.length, 0);
  await until(() => stats().open === 0);

  const bobs = await another({ clientKey: bob });
  const db = await session.openSocket({ service: 'db' });
  const others = [
    await session.openSocket({ service: 'ssh' }),
    await bobs.openSocket({ service: 'db' }),
  ];
  const outcome = outcomeOf(db);
  services.db = ['bob'];
  await assert.rejects(session.openSocket({ service: 'db' }), FORBIDDEN);
  passSeconds(1);
  assert.deepEqual({ ...(await outcome).ending }, { name: 'McTinyError', ...FORBIDDEN });
  for (const socket of others) await ping(socket.on('error', () => {}));

  assert.deepEqual(events.slice(0, 8).map(brief), [
    'refused alice backup SERVICE_FORBIDDEN',
    ...['mail ', 'constructor ', '__proto__ ', ''].map(
      (name) => `refused alice ${name}UNKNOWN_SERVICE`,
    ),
    'admitted alice db',
    'admitted alice ssh',
    'admitted bob db',
  ]);
  assert.deepEqual(events.slice(8).map(brief).sort(), [
    'cut-off alice db SERVICE_FORBIDDEN',
    'refused alice db SERVICE_FORBIDDEN',
  ]);
  assert.deepEqual(events[5], {
    type: 'admitted',
    via: 'stream',
    client: { fingerprint: alice.fingerprint, name: 'alice' },
    address: '127.0.0.1',
    port: sockets[0].remotePort,
    service: 'db',
  });
});

test('a service record that a cut swallowed is resent, and a signal ends the wait for the answer', async (t) => {
  const { session, sockets } = await setUp(t);
  const afterOpening = (action) => (wire) => {
    tap.meddle = undefined;
    wire.down = (chunk) => ((wire.up = () => action(wire)), wire.toClient(chunk));
  };
  tap.meddle = afterOpening((wire) => wire.reset());
  await ping((await session.openSocket({ service: 'db' })).on('error', () => {}));

  const stop = new AbortController();
  tap.meddle = afterOpening(() => stop.abort());
  await assert.rejects(session.openSocket({ service: 'db', signal: stop.signal }), {
    code: 'ABORTED',
  });
  assert.deepEqual(
    sockets.map(({ service }) => service),
    ['db'],
  );
});

test('a forged refusal cannot speak of services', async (t) => {
  const { session } = await setUp(t);
  tap.meddle = (wire) => (wire.up = () => wire.toClient(Buffer.of(FRAME.refusal, 1, 0, 0, 22)));
  await assert.rejects(session.openSocket({ service: 'db' }), { reason: 'DAMAGED' });
});

test('bad names and rules are named', async (t) => {
  const { session } = await setUp(t);
  for (const service of ['', 'a b', 'é', 'x'.repeat(65), 22, null])
    await assert.rejects(session.openSocket({ service }), /service must be 1 to 64/);
  const { stateDir } = identity;
  for (const [options, message] of [
    [{ services: undefined }, /services is undefined/],
    [{ services: ['db'] }, /must be \{ service/],
    [{ services: { db: 'alice' }, clients }, /must be a list/],
    [{ services: { 'd b': [] } }, /Each name in services/],
    [{ services: { db: ['alice'] } }, /without the clients option/],
    [{ services: {}, onStream: undefined }, /no effect without onStream/],
  ])
    await assert.rejects(serve({ stateDir, onStream: echo, ...options }), message);
});

test("requests and strangers are reported, and a flood hides no client's entry", async (t) => {
  const [events, errors] = [[], []];
  const server = await serve({
    stateDir: identity.stateDir,
    clients,
    onStream: echo,
    onError: (error) => errors.push(error.message),
    async onEvent(event) {
      if (events.push(event) === 1) throw new Error('the log is full');
    },
  });
  const [known, unknown] = [alice, stranger].map((clientKey) =>
    createClient(`udp://127.0.0.1:${server.port}`, { serverKey, clientKey }),
  );
  t.after(() => (known.close(), unknown.close(), server.close()));

  await known.request('hello');
  await assert.rejects(unknown.request('hello'), { code: 'NOT_AUTHORIZED' });
  await assert.rejects(unknown.openSocket(), { code: 'NOT_AUTHORIZED' });
  const seen = events.map(
    ({ type, via, client, address }) => `${type} ${via} ${client.fingerprint} ${address}`,
  );
  assert.deepEqual(
    new Set(seen),
    new Set([
      `admitted request ${alice.fingerprint} 127.0.0.1`,
      `refused request ${stranger.fingerprint} 127.0.0.1`,
      `refused stream ${stranger.fingerprint} 127.0.0.1`,
    ]),
  );
  assert.deepEqual(errors, ['the log is full']);

  // A busy machine may spread a burst over several periods, so each is larger than two shares.
  const noise = () => text(connectTcp(server.port, '127.0.0.1').end('GET / HTTP/1.0\r\n\r\n'));
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: 450 }, noise));
  const periods = 2 + Math.floor((performance.now() - startedAt) / 10_000);
  await ping((await known.openSocket({ service: 'db' })).on('error', () => {}));
  await server.close();
  await new Promise(setImmediate);
  const damaged = events.filter(({ reason }) => reason === 'DAMAGED').length;
  const omitted = events.reduce((sum, { count = 0 }) => sum + count, 0);
  assert.equal(damaged + omitted, 450);
  assert.ok(damaged <= 200 * periods);
  assert.deepEqual(events.filter(({ service }) => service).map(brief), [
    'admitted alice db',
    'cut-off alice db CLOSING',
  ]);
});
