// A later exchange that starts from what an earlier one learnt. Times are virtual.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { VirtualClient, World } from '../support/virtual.mjs';

const world = await World.create();
const WAN = { rtt: 117, mbps: 100 };

function exchange(path, remembered) {
  const client = new VirtualClient(world, { mode: 'hybrid' });
  const receive = client.receive.bind(client);
  client.receive = (...reply) => {
    const accepted = receive(...reply);
    if (remembered) client.handshake.recallPath(remembered);
    return accepted;
  };
  const run = world.run(client, path);
  const memory = client.handshake.rememberPath();
  client.finish();
  const roundAt = (n) =>
    run.queries.filter(({ at }) => Math.floor((at - run.replies[0].at) / path.rtt) === n);
  return { ...run, memory, roundAt };
}

const { memory } = exchange(WAN);

test('it takes under six round trips, and its jump is half of what was carried, paced', () => {
  const { ms, retransmissions, roundAt } = exchange(WAN, memory);
  assert.ok(ms < 6 * WAN.rtt, `${ms / WAN.rtt} round trips`);
  assert.equal(retransmissions, 0);
  const jump = roundAt(0);
  assert.ok(jump.length > 32 && jump.length <= memory.packets / 2);
  assert.ok(jump.at(-1).at - jump[0].at > 0.95 * WAN.rtt);
});

test('a path with another round trip is a first contact', () => {
  for (const rtt of [50, 250])
    assert.equal(exchange({ ...WAN, rtt }, memory).roundAt(0).length, 32);
});

test('it retreats from a path that has narrowed, and then forgets it', () => {
  for (const narrow of [
    { ...WAN, mbps: 10, queue: 32 },
    { ...WAN, mbps: 2, queue: 10 },
  ]) {
    const [first, later] = [exchange(narrow), exchange(narrow, memory)];
    assert.ok(later.packetsSent < 1.6 * 975, `${later.packetsSent} packets`);
    assert.ok(later.ms < 1.4 * first.ms, `${later.ms} ms against ${first.ms} ms`);
    assert.ok(later.roundAt(2).length < later.roundAt(0).length);
    assert.equal(later.memory.packets, 0);
  }
});

test('what only waited in a queue is not remembered', () => {
  const { packets } = exchange({ ...WAN, mbps: 5 }).memory;
  const pipe = (5e6 / 8 / 1292) * 0.117;
  assert.ok(packets > 0.8 * pipe && packets < 1.2 * pipe, `${packets} packets`);
});
