// The core against independent code (@noble/post-quantum, Node's crypto) and the documented vectors.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Peer } from '../support/internals.mjs';
import { hash } from '../peer/secretbox.mjs';
import * as spec from '../support/specification.mjs';
import { documentedVectors, inHex } from '../support/vectors.mjs';
import { ENGINES, FIRST_MINUTE, MINUTE, seedFrom, World } from '../support/virtual.mjs';

function recompute(world, run) {
  const queries = Object.fromEntries(run.queries.map(({ step, packet }) => [step, packet]));
  const inputs = spec.masterInputs(world, queries);
  const reply = spec.fields(spec.openReply(run.replies.at(-1).packet, inputs.S), spec.FINAL_REPLY);
  return { inputs, reply, keys: spec.hybridKeys(inputs, reply) };
}

for (const engine of ENGINES) {
  test(`${engine}: the hybrid key follows from the recorded secrets, and matches the test vectors`, async () => {
    const world = await World.create(engine);
    const run = world.exchange();
    const { inputs, reply, keys } = recompute(world, run);
    const exported = spec.exportKey(keys.exporter, 'example', 16);

    assert.deepEqual(Buffer.from(run.key), keys.key);
    assert.deepEqual(reply.confirmation, keys.confirmation);
    assert.deepEqual(
      Buffer.from(new Peer(world.core, run.peer).exportKey('example', 16)),
      exported,
    );
    const shared = { exporter: keys.exporter, fingerprint: inputs.fingerprint };
    assert.deepEqual(spec.openTicket(world.stateDir, run.ticket, 'hybrid ticket'), {
      key: keys.key,
      ...shared,
    });
    assert.deepEqual(
      spec.openTicket(world.stateDir, reply.requestTicket, 'hybrid request ticket'),
      {
        ...shared,
        key: keys.requestKey,
        fingerprint: spec.withBirth(inputs.fingerprint, FIRST_MINUTE),
      },
    );

    const { E, seeds } = spec.openSessionCookie(world.stateDir, run.queries.at(-1).packet);
    const vectors = {
      cookieKey: spec.cookieKeyFor(world.stateDir, run.ticket),
      E,
      errorHash: hash([2], spec.errorVector(seeds.error)),
      ...inputs,
      ticket: reply.ticket,
      requestTicket: reply.requestTicket,
      ...keys,
      nextRequestKey: spec.ratchet(keys.requestKey),
      exported,
    };
    assert.deepEqual(inHex(vectors), documentedVectors(0));
  });
}

test('requests follow the documented format, and their keys ratchet', async () => {
  const world = await World.create();
  const { keys, reply } = recompute(world, world.exchange());
  let [requestKey, ticket] = [keys.requestKey, reply.requestTicket];

  for (let round = 0; round < 12; round++) {
    const nonceBase = seedFrom(`request ${round}`).subarray(0, 22);
    const { packet, openAnswer } = spec.makeRequest(
      requestKey,
      ticket,
      nonceBase,
      `round ${round}`,
    );
    assert.equal(packet.length, 1232);
    const answers = [world.respond(packet), world.respond(packet)];
    assert.notDeepEqual(spec.nonceOf(answers[0]), spec.nonceOf(answers[1]));
    const answer = openAnswer(answers[0]);
    assert.deepEqual([answer.status[0], answer.payload.toString()], [0, `round ${round}`]);
    assert.equal(
      answers[0].includes(answer.ticket.subarray(1, 25)),
      false,
      'the next ticket is hidden',
    );

    const oldKeyNewTicket = spec.makeRequest(requestKey, answer.ticket, nonceBase, '');
    assert.equal(world.respond(oldKeyNewTicket.packet), undefined);
    [requestKey, ticket] = [spec.ratchet(requestKey), answer.ticket];
    world.pass(6 * MINUTE);
  }
});

test('a request authenticates every one of its bytes, and no ticket stands in for another', async () => {
  const world = await World.create();
  const [hybrid, paper] = [world.exchange(), world.exchange({ mode: 'mceliece' })];
  const { keys, reply } = recompute(world, hybrid);
  const nonceBase = Buffer.alloc(22);
  const paperTicket = spec.concat([0], paper.ticket, Buffer.alloc(66));

  for (const [key, ticket] of [
    [keys.requestKey, reply.requestTicket],
    [spec.labelled('request key', paper.key), paperTicket],
  ]) {
    const { packet } = spec.makeRequest(key, ticket, nonceBase, 'hello');
    assert.ok(world.respond(packet));
    for (const at of packet.keys()) {
      assert.equal(
        world.respond(packet.map((byte, i) => byte ^ (i === at))),
        undefined,
        `byte ${at}`,
      );
    }
  }
  for (const type of [1, 2, 3]) {
    const retyped = spec.concat([type], reply.ticket.subarray(1));
    assert.equal(
      world.respond(spec.makeRequest(keys.key, retyped, nonceBase, '').packet),
      undefined,
    );
    assert.throws(() => world.openTicket(spec.concat([type], reply.requestTicket.subarray(1))), {
      code: 'BAD_TICKET',
    });
  }

  world.requireHybrid = true;
  world.restartServer();
  const refused = spec.makeRequest(
    spec.labelled('request key', paper.key),
    paperTicket,
    nonceBase,
    '',
  );
  assert.equal(world.respond(refused.packet), undefined);
  assert.ok(
    world.respond(spec.makeRequest(keys.requestKey, reply.requestTicket, nonceBase, '').packet),
  );
});
