// Requests on the virtual network. Times are virtual, so they are the same on every machine.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Network, seededRandom, sendingMs } from '../support/network.mjs';
import { MINUTE, World } from '../support/virtual.mjs';
import {
  numbered,
  requestLoops,
  VirtualSession,
  virtualService,
} from '../support/virtual-session.mjs';

const world = await World.create();
const LAN = { rtt: 1, mbps: 1000 };
const queueOf = (ms, mbps) => Math.round(ms / sendingMs(mbps));

function openSession(path = LAN) {
  const { session, ms } = world.exchange(path);
  return { session: new VirtualSession(session), network: new Network(path, ms) };
}

for (const burst of [0, 16_000]) {
  test(`at 1 Mbit/s with a 100 ms queue and a burst of ${burst}, no request starves`, () => {
    const path = { rtt: 1, mbps: 1, queue: queueOf(100, 1), burst };
    const { longestMs, ms, queries } = requestLoops(world, path, { count: 1000 });
    assert.ok(longestMs < 4 * 64 * sendingMs(1), `${longestMs} ms`);
    assert.ok(ms < 1.1 * 1000 * sendingMs(1), `${ms} ms`);
    assert.ok(queries.length < 1300, `${queries.length} packets`);
  });

  test(`at 256 kbit/s with a 10 s queue and a burst of ${burst}, handlers run about once`, () => {
    const path = { rtt: 1, mbps: 0.256, queue: queueOf(10_000, 0.256), burst };
    const { longestMs, runs } = requestLoops(world, path, { count: 300 });
    assert.ok(longestMs < 2 * 64 * sendingMs(0.256), `${longestMs} ms`);
    assert.ok(runs.length <= 1.1 * 300, `${runs.length} runs`);
  });
}

test('the oldest request goes first, whichever slot it has', () => {
  const path = { rtt: 20, mbps: 1, queue: 10 };
  const { queries } = requestLoops(world, path, { count: 300 });
  const inOrderSent = new Set(queries.map(({ packet }) => packet.toString('hex')));
  const serials = [...inOrderSent]
    .map((hex) => world.responder.respond(Buffer.from(hex, 'hex')))
    .filter((result) => result.state)
    .map(({ payload }) => Buffer.from(payload).readUInt32LE());
  assert.deepEqual(serials, [...Array(300).keys()]);
});

test('slow handlers are not mistaken for congestion', () => {
  const random = seededRandom('handlers');
  for (const [meanMs, handlerMs] of [
    [1000, () => 1000],
    [150, () => 100 + 100 * random()],
    [100, () => -100 * Math.log(random())],
    [25, (serial) => (serial % 2) * 50],
  ]) {
    const { waits } = requestLoops(world, LAN, { count: 1000, handlerMs });
    const mean = waits.reduce((sum, wait) => sum + wait) / waits.length;
    assert.ok(mean < 1.25 * meanMs, `${mean} ms for handlers of ${meanMs} ms`);
  }
});

test('requests that wait for long do not hold up the others', () => {
  const handlerMs = (serial) => (serial < 63 ? 20_000 : 0);
  const { waits, runs } = requestLoops(world, LAN, { count: 263, handlerMs });
  assert.ok(waits.slice(0, 200).every((wait) => wait < 100));
  assert.equal(runs.length, 263);
});

test('a handler that outlives its ticket is answered, and the session lives on', () => {
  const { session, network } = openSession();
  const { serve, runs } = virtualService(world, network, (serial) => (serial ? 0 : 20 * MINUTE));
  for (let minute = 1; minute <= 20; minute++)
    network.at(network.now + minute * MINUTE - 1, () => world.pass(MINUTE));
  const replies = [];
  session.submit(numbered(0), (reply) => {
    replies.push(reply);
    session.submit(numbered(1), (next) => replies.push(next));
  });
  const isDone = () => replies.length === 2;
  const { queries } = network.run(session, { serve, isDone, limitMs: 21 * MINUTE });
  assert.deepEqual(replies, [numbered(0), numbered(1)]);
  assert.deepEqual(runs, [0, 1]);
  assert.ok(!queries.some(({ renewPorts, silent }) => renewPorts || silent));
  assert.ok(queries.length < 2.1 * 20 * 60, 'a copy and a ping each second');
});

test('a lost ticket shows as silence within a second', () => {
  const { session, network } = openSession({ rtt: 40 });
  const startedAt = network.now;
  world.pass(8 * MINUTE);
  session.submit(numbered(0), assert.fail);
  const { serve } = virtualService(world, network);
  const { queries } = network.run(session, {
    serve,
    isDone: () => session.silent,
    limitMs: 60_000,
  });
  assert.ok(queries.at(-1).at - startedAt < 1000);
});

test('a ping reaches no handler and renews the ticket, but a replay of it does not', () => {
  const { session } = openSession();
  const ping = () => (session.state.ping(), session.next(0).packet);
  const first = ping();
  const answer = world.responder.respond(first);
  assert.ok(answer.length <= first.length && !answer.state);
  assert.ok(session.receive(Buffer.from(answer), 0));
  assert.equal(session.receive(Buffer.from(answer), 0), false);

  for (let minutes = 0; minutes < 10; minutes += 5) {
    assert.ok(world.respond(first));
    world.pass(5 * MINUTE);
    assert.ok(session.receive(world.respond(ping()), 0));
  }
  assert.equal(world.respond(first), undefined);
  assert.equal(session.pings, 3);
});
