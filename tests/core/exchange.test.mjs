import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { describe, test } from 'node:test';
import { describeSteps } from 'mctiny';
import * as kem from '../peer/mceliece.mjs';
import { errorVector, openReply, openSessionCookie, STEPS } from '../support/specification.mjs';
import { assertTable1, TOTALS } from '../support/table-1.mjs';
import { ENGINES, MINUTE, VirtualClient, World } from '../support/virtual.mjs';

const worlds = Object.fromEntries(
  await Promise.all(ENGINES.map(async (engine) => [engine, await World.create(engine)])),
);
const packetsOf = (list) => list.map(({ packet }) => packet);

test('one seed gives one transcript on every engine', () => {
  const digests = ENGINES.map((engine) => {
    const { queries, replies, key } = worlds[engine].exchange({ loss: 0.1, jitter: 5 });
    const hash = createHash('sha256').update(key);
    for (const { packet, at } of [...queries, ...replies]) hash.update(packet).update(String(at));
    return hash.digest('hex');
  });
  assert.equal(digests[0], digests[1]);
});

for (const engine of ENGINES) {
  const world = worlds[engine];

  describe(`the ${engine} core`, () => {
    test("sends exactly the paper's Table 1, with no retransmission", () => {
      for (const rtt of [0.2, 40, 117, 350]) {
        const run = world.exchange({ mode: 'mceliece', rtt });
        assertTable1(packetsOf(run.queries), 'query');
        assertTable1(packetsOf(run.replies), 'reply');
        assert.deepEqual(
          [run.queries.length, run.replies.length, run.retransmissions],
          [971, 971, 0],
        );
        for (const [name, total] of Object.entries(TOTALS)) assert.equal(run[name], total);
        assert.deepEqual(world.openTicket(run.ticket), run.key);
      }
    });

    test('computes blockwise the ciphertext of a direct encapsulation of the same e', () => {
      const run = world.exchange({ mode: 'mceliece', seed: 1 });
      const { S, seeds } = openSessionCookie(world.stateDir, run.queries.at(-1).packet);
      const e = errorVector(seeds.error);
      const tail = kem.sliceBits(e, kem.ROWS, kem.N - kem.ROWS);
      const syndrome = kem.sliceBits(e, 0, kem.ROWS);
      for (let row = 0; row < kem.ROWS; row++) {
        kem.flip(
          syndrome,
          row,
          kem.parity(world.oneTimeKey.publicKey.subarray(row * kem.ROW_BYTES), tail),
        );
      }
      const direct = kem.confirm(e, syndrome);
      assert.deepEqual(openReply(run.replies.at(-1).packet, S).subarray(49), direct.ciphertext);
      assert.deepEqual(Buffer.from(run.key), direct.key);
    });

    test('adds four packets in hybrid mode, and no round trip', async () => {
      const [paper, hybrid] = ['mceliece', 'hybrid'].map((mode) =>
        world.exchange({ mode, rtt: 100 }),
      );
      assert.deepEqual([hybrid.queries.length, hybrid.replies.length], [975, 975]);
      assert.ok(hybrid.ms - paper.ms < 25, `${hybrid.ms} ms against ${paper.ms} ms`);
      assert.deepEqual(world.openTicket(hybrid.ticket), hybrid.key);

      const steps = await describeSteps('hybrid');
      const observed = { query: hybrid.queries, reply: hybrid.replies };
      for (const [direction, packets] of Object.entries(observed)) {
        for (const { packet, step } of packets) {
          const { bytes, tag, fields } = steps[step][direction];
          assert.deepEqual([packet.length, ...packet.subarray(-2)], [bytes, ...tag]);
          assert.equal(
            fields.reduce((sum, field) => sum + field.bytes, 0),
            bytes,
          );
          assert.ok(bytes <= Math.min(1232, steps[step].query.bytes));
        }
      }
    });

    test('finishes with equal keys under loss, duplication and reordering', () => {
      for (let seed = 0; seed < (engine === 'native' ? 24 : 6); seed++) {
        const mode = seed % 2 ? 'hybrid' : 'mceliece';
        const loss = [0.3, 0.1, 0.02][seed % 3];
        const run = world.exchange({ mode, seed, loss, duplicate: 0.1, jitter: 30 });
        assert.deepEqual(world.openTicket(run.ticket), run.key, `seed ${seed}`);
        assert.ok(run.retransmissions > 0);
      }
    });

    test('finishes across a rotation after every 150 packets, and a restart', () => {
      let packets = 0;
      const serve = ({ packet }) => {
        if (++packets % 150 === 0) world.pass(MINUTE);
        if (packets === 500) world.restartServer();
        return world.respond(packet);
      };
      const run = world.exchange({ serve });
      assert.equal(run.retransmissions, 0);
      assert.deepEqual(world.openTicket(run.ticket), run.key);
    });

    test('answers a cookie seven rotations old, and not one eight rotations old', () => {
      const { packet } = world.exchange().queries.at(-1);
      world.pass(7 * MINUTE);
      assert.ok(world.respond(packet));
      world.pass(MINUTE);
      assert.equal(world.respond(packet), undefined);
    });
  });
}

describe('a changed packet', () => {
  const world = worlds.native;

  function* variations(packet, everyByte) {
    const positions = everyByte
      ? packet.keys()
      : [packet.at(-2) % packet.length, packet.length - 1];
    for (const at of positions) {
      const changed = Buffer.from(packet);
      changed[at] ^= 1 << (at % 8);
      yield changed;
    }
    yield* [
      packet.subarray(1),
      packet.subarray(0, -1),
      Buffer.concat([Buffer.of(0), packet]),
      Buffer.alloc(0),
    ];
  }

  for (const mode of ['mceliece', 'hybrid']) {
    test(`is ignored by both sides in ${mode} mode`, () => {
      const client = new VirtualClient(world, { mode });
      const inFull = new Set([1, 952, 953, ...Object.values(STEPS)]);
      const serve = ({ packet, step }, now) => {
        const reply = world.respond(packet);
        for (const changed of variations(packet, inFull.has(step)))
          assert.equal(world.respond(changed), undefined);
        for (const changed of variations(reply, inFull.has(step)))
          assert.equal(client.receive(changed, now), false);
        assert.equal(world.respond(reply), undefined, 'a reflected reply');
        assert.equal(client.receive(packet, now), false, 'a reflected query');
        return reply;
      };
      assert.equal(world.run(client, { serve }).retransmissions, 0);
      const { key, ticket } = client.finish();
      assert.deepEqual(world.openTicket(ticket), key);
    });
  }

  test('never comes from the client: a resent query repeats its bytes', () => {
    const first = new Map();
    for (const { step, packet } of world.exchange({ loss: 0.2, duplicate: 0.3, jitter: 50 })
      .queries) {
      if (!first.has(step)) first.set(step, packet);
      assert.deepEqual(packet, first.get(step));
    }
  });
});
