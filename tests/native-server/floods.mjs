// Floods on loopback, in a size that the caller chooses.
import assert from 'node:assert/strict';
import { randomBytes, randomFillSync, randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setImmediate as breathe } from 'node:timers/promises';
import { Client } from '../peer/protocol.mjs';
import { hash, seal } from '../peer/secretbox.mjs';
import { faults } from '../support/faults.mjs';
import { MINUTE, exchange, freshState, until, watchServer } from '../support/harness.mjs';
import { openProxy, openSocket } from '../support/proxy.mjs';

const BURST = 64;
const HOST = '127.0.0.1';
const pick = (list) => list[randomInt(list.length)];
const sum = (metrics, prefix) =>
  Object.entries(metrics).reduce((all, [name, n]) => all + (name.startsWith(prefix) ? n : 0), 0);

async function connectTo(t, port) {
  const socket = await openSocket(t);
  socket.connect(port, HOST);
  await once(socket, 'connect');
  return socket;
}

/** Anonymous memory only: the kernel maps and drops pages of code as it sees fit. */
const ownKilobytes = (pid) =>
  Number(/RssAnon:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);

function junkLike(queries) {
  const query = pick(queries);
  const noise = randomBytes(query.length);
  const altered = Buffer.from(query);
  altered[randomInt(16)] ^= 1 << randomInt(8);
  return pick([
    () => randomBytes(randomInt(1500)),
    () => query.subarray(0, randomInt(query.length)),
    () => Buffer.concat([noise.subarray(2), query.subarray(-2)]),
    () => altered,
  ])();
}

/** Each burst ends with a query whose reply shows that the server has read the burst. */
async function sendJunkAndReplays(t, port, queries, count) {
  const [junk, replays] = [await connectTo(t, port), await connectTo(t, port)];
  const later = queries.filter((query) => query.length !== 810);
  const pool = Array.from({ length: 4096 }, () => junkLike(queries));
  junk.on('message', () => assert.fail('junk got a reply'));
  for (let sent = 0; sent < count; sent += BURST) {
    for (let i = 1; i < BURST; i++) junk.send(pick(pool));
    const query = pick(later);
    replays.send(query);
    const [reply] = await once(replays, 'message');
    assert.ok(reply.length <= query.length);
  }
}

/** Each exchange has nonces and a cookie of its own, and stops after its first block. */
async function abandonExchanges(t, port, serverKey, count) {
  const socket = await connectTo(t, port);
  const client = new Client(serverKey, { publicKey: randomBytes(1_047_319) });
  const middle = client.hello.subarray(528, -24);
  assert.deepEqual(middle.subarray(0, 32), Buffer.from(hash(serverKey.subarray(0, 1_047_319))));
  for (let i = 0; i < count; i++) {
    const nonce = randomFillSync(Buffer.alloc(24), 0, 22);
    client.hello = Buffer.concat([
      seal(Buffer.alloc(512), nonce, client.transportKey),
      middle,
      nonce,
    ]);
    client.results = [[], [], [], []];
    for (const phase of [0, 1]) {
      const query = client.query({ phase, index: 0 });
      socket.send(query);
      const [reply] = await once(socket, 'message');
      assert.ok(client.receive(reply) && reply.length <= query.length);
    }
  }
}

export async function floodWithJunk(t, { datagrams, abandoned }) {
  const [state, machine] = [await freshState(), faults()];
  const server = await watchServer(t, state.stateDir, machine);
  const allocations = machine.get('allocations');
  assert.ok(allocations > 0, 'allocations are not being counted');

  // The stacks reach their depth with one exchange, one request, one rotation and one scrape.
  const box = await openProxy(t, server.port);
  await exchange(state, box.port, '--request', 'ping');
  const slot = await server.metric('cookie_key_slot');
  machine.pass(MINUTE);
  await server.reaches('cookie_key_slot', (slot + 1) % 8);
  const [before, kilobytes] = [await server.metrics(), ownKilobytes(server.child.pid)];

  await Promise.all([
    sendJunkAndReplays(t, server.port, box.queries, datagrams),
    abandonExchanges(t, server.port, readFileSync(state.publicKeyPath), abandoned),
    exchange(state, server.port),
  ]);
  await exchange(state, server.port);

  const after = await server.metrics();
  const dropped = sum(after, 'dropped') - sum(before, 'dropped');
  assert.ok(dropped >= (datagrams * (BURST - 1)) / BURST, `only ${dropped} arrived`);
  assert.equal(machine.get('allocations'), allocations);
  assert.equal(ownKilobytes(server.child.pid), kilobytes);
  assert.deepEqual(server.log, []);
  const resident = [before, after].map((metrics) => metrics.process_resident_memory_bytes);
  t.diagnostic(`${dropped} dropped; resident bytes ${resident.join(' before, ')} after`);
}

export async function floodWithFirstQueries(t, { exchanges }) {
  const [state, machine] = [await freshState(), faults()];
  const server = await watchServer(t, state.stateDir, machine);
  const overloads = () => server.metric('dropped_total{reason="overload"}');
  const { hello } = new Client(readFileSync(state.publicKeyPath), {});
  const attacker = await connectTo(t, server.port);

  // Each client gets its first query through, and is then held until the flood is on.
  let flooding = false;
  const boxes = await Promise.all(
    Array.from({ length: exchanges }, () =>
      openProxy(t, (query) => (flooding || query.length === 810) && server.port),
    ),
  );
  const finished = Promise.all(boxes.map((box) => exchange(state, box.port, '--timeout', '60')));
  await until(() => boxes.every((box) => box.queries.some((query) => query.length === 1226)));

  // Four are sent for each one answered, in bursts larger than the server's queue.
  let [sent, answered, over] = [0, 0, false];
  attacker.on('message', () => answered++);
  const opens = machine.get('opensByOtherThreads');
  const flood = (async () => {
    for (; !over; await breathe()) {
      const burst = Math.min(512, 4 * answered + 1024 - sent);
      for (let i = 0; i < burst; i++, sent++) attacker.send(hello);
    }
  })();
  flooding = true;
  const began = performance.now();
  const results = await finished.finally(() => (over = true));
  const seconds = (performance.now() - began) / 1000;
  await flood;

  assert.equal(machine.get('opensByOtherThreads'), opens, 'a packet made a worker open a file');
  assert.ok((await overloads()) > 0, 'the flood did not overload the server');
  assert.equal(results.filter((stats) => stats.packetsReceived === 975).length, exchanges);
  t.diagnostic(`${sent} first queries in ${seconds.toFixed(1)} s, of which ${answered} answered`);
}
