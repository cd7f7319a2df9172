// Client keys against independent code, the documented vectors, and networks and servers that misbehave.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { generateClientKey, writeClientKey } from '../support/internals.mjs';
import { hash } from '../peer/secretbox.mjs';
import * as keySpec from '../support/client-key-specification.mjs';
import * as spec from '../support/specification.mjs';
import { documentedVectors, inHex } from '../support/vectors.mjs';
import {
  ENGINES,
  FIRST_MINUTE,
  MINUTE,
  seedFrom,
  VirtualClient,
  World,
} from '../support/virtual.mjs';

const { STEPS } = keySpec;
const seed = Buffer.from(seedFrom('client key'));
const key = keySpec.expandKey(seed);

const byStep = (packets) => Object.fromEntries(packets.map(({ step, packet }) => [step, packet]));

/** Everything that the protocol page derives, from the packets and the secrets of both ends. */
function recompute(world, run) {
  const [queries, replies] = [byStep(run.queries), byStep(run.replies)];
  const inputs = spec.masterInputs(world, queries);
  const handshake = keySpec.handshakeKeys(inputs);
  const grant = keySpec.openGrant(
    spec.openReply(replies[STEPS.open], inputs.S),
    handshake.grantKey,
  );
  const uploaded = spec.fields(
    spec.openReply(replies[STEPS.upload], grant.U),
    keySpec.UPLOAD_REPLY,
  );
  const secrets = {
    ss: keySpec.decapsulate(uploaded.ct, key),
    dh: spec.x25519(key.x, inputs.serverShare),
  };
  const syndrome = inputs.ciphertext.subarray(0, 194);
  const proved = keySpec.prove({ ...handshake, ...uploaded, ...secrets, ...key, syndrome });
  const reply = spec.fields(spec.openReply(replies[STEPS.final], inputs.S), keySpec.FINAL_REPLY);
  const keys = keySpec.clientKeys(inputs, proved.auth, reply);
  return { queries, inputs, handshake, grant, uploaded, secrets, proved, reply, keys };
}

for (const engine of ENGINES) {
  test(`${engine}: every value of a client key's exchange follows the page, and its vectors`, async () => {
    const world = await World.create(engine);
    const clientKey = generateClientKey(world.core, seed);
    assert.equal(clientKey.fingerprint, key.fingerprint.toString('hex'));
    assert.equal(writeClientKey(world.core, clientKey.struct), key.text);

    const run = world.exchange({ clientKey });
    const { queries, inputs, handshake, grant, uploaded, secrets, proved, reply, keys } = recompute(
      world,
      run,
    );
    const ringKey = spec.cookieKeyFor(world.stateDir, grant.name);
    assert.equal(run.packetsSent, 977);
    assert.deepEqual(grant.U, keySpec.uploadKey(ringKey, handshake.B));
    assert.deepEqual(queries[STEPS.upload], keySpec.makeUpload(key.ek, handshake.B, grant));
    assert.deepEqual(keySpec.openUploadCookie(world.stateDir, uploaded.cookie, handshake.B), {
      ekHash: hash(key.ek),
      challenge: proved.challenge,
    });
    assert.deepEqual(
      keySpec.openCredentials(queries[STEPS.final], inputs.S, handshake.identityKey),
      {
        X: key.X,
        proof: proved.proof,
      },
    );
    assert.deepEqual(Buffer.from(run.key), keys.key);
    assert.deepEqual(reply.confirmation, keys.confirmation);

    const ticketOf = (type, kind, held, server) => {
      const contents = spec.concat(held, keys.exporter, server, key.fingerprint);
      return keySpec.sealTicket(type, kind, ringKey, grant.name[0], contents);
    };
    assert.deepEqual(
      Buffer.from(run.ticket),
      ticketOf(4, 'client ticket', keys.key, inputs.fingerprint),
    );
    const born = spec.withBirth(inputs.fingerprint, FIRST_MINUTE);
    assert.deepEqual(
      reply.requestTicket,
      ticketOf(5, 'client request ticket', keys.requestKey, born),
    );

    const vectors = {
      seed,
      ekHash: hash(key.ek),
      X: key.X,
      client: key.fingerprint,
      ...handshake,
      U: grant.U,
      challenge: proved.challenge,
      dh: secrets.dh,
      auth: proved.auth,
      proof: proved.proof,
      ticket: reply.ticket,
      requestTicket: reply.requestTicket,
      ...keys,
    };
    assert.deepEqual(inHex(vectors), documentedVectors(1));
    const { cookieKey, ...anonymous } = documentedVectors(0);
    assert.equal(ringKey.toString('hex'), cookieKey);
    for (const [name, hex] of Object.entries(inHex(inputs)))
      assert.equal(hex, anonymous[name], name);
  });
}

const world = await World.create();
const clientKey = generateClientKey(world.core, seed);

describe("a client's tickets", () => {
  const nonceBase = Buffer.alloc(22);

  test('carry full requests and answers, and name the client however often they renew', () => {
    const { keys, reply } = recompute(world, world.exchange({ clientKey }));
    const payload = Buffer.alloc(1024, 7);
    let [requestKey, ticket] = [keys.requestKey, reply.requestTicket];
    for (let round = 0; round < 4; round++) {
      const { packet, openAnswer } = spec.makeRequest(requestKey, ticket, nonceBase, payload);
      assert.equal(world.responder.respond(packet).caller, clientKey.fingerprint);
      const answer = openAnswer(world.respond(packet));
      assert.deepEqual(answer.payload, payload);
      [requestKey, ticket] = [spec.ratchet(requestKey), answer.ticket];
      world.pass(6 * MINUTE);
    }
  });

  test('are authenticated in every byte, and stand in for no other type', () => {
    const { keys, reply } = recompute(world, world.exchange({ clientKey }));
    const answerTo = (held, ticket) =>
      world.respond(spec.makeRequest(held, ticket, nonceBase, '').packet);
    const flipped = (bytes, at) => bytes.map((byte, i) => byte ^ (i === at));
    assert.ok(answerTo(keys.requestKey, reply.requestTicket));
    assert.deepEqual(Buffer.from(world.openTicket(reply.ticket)), keys.key);

    // The client itself knows the plaintext, and so which bits would turn it into another client.
    for (const at of reply.ticket.keys()) {
      assert.equal(answerTo(keys.requestKey, flipped(reply.requestTicket, at)), undefined);
      assert.throws(() => world.openTicket(flipped(reply.ticket, at)), { code: 'BAD_TICKET' });
    }
    for (const type of [0, 1, 2, 3, 4, 5]) {
      for (const length of [138, 154]) {
        const retyped = (ticket) => spec.concat([type], ticket.subarray(1, length));
        assert.equal(answerTo(keys.key, retyped(reply.ticket)), undefined);
        assert.throws(() => world.openTicket(retyped(reply.requestTicket)), { code: 'BAD_TICKET' });
      }
    }
  });
});

describe('an exchange with a client key', () => {
  const extraRoundTrips = (path) =>
    (world.exchange({ ...path, clientKey }).ms - world.exchange(path).ms) / path.rtt;

  test('takes no more round trips over UDP, and at most one more through a relay', () => {
    assert.ok(extraRoundTrips({ rtt: 117, mbps: 100 }) < 0.05);
    assert.ok(extraRoundTrips({ rtt: 117, mbps: 100, streams: 1 }) < 1.05);
  });

  test('survives loss, copies and reordering, and never takes them for an old server', () => {
    for (let run = 0; run < 6; run++) {
      const path = { seed: run, loss: 0.3, duplicate: 0.1, jitter: 30, limitMs: 6 * MINUTE };
      const { key: agreed, ticket } = world.exchange({ ...path, clientKey });
      assert.deepEqual(world.openTicket(ticket), agreed);
    }
  });

  test('survives a new cookie key after each of its steps', () => {
    const serve = ({ packet, step }) => {
      const reply = world.respond(packet);
      if (step >= STEPS.oneTime) world.pass(MINUTE);
      return reply;
    };
    assert.equal(world.exchange({ clientKey, serve }).ticket[0], 4);
  });

  test('survives a long outage that begins with Open, and a dozen lost copies of it', () => {
    let [openedAt, copies] = [undefined, 0];
    const outage = ({ packet, step }, now) => {
      if (step === STEPS.open) openedAt ??= now;
      return now < openedAt + MINUTE ? undefined : world.respond(packet);
    };
    const unlucky = ({ packet, step }) =>
      step === STEPS.open && copies++ < 12 ? undefined : world.respond(packet);
    for (const serve of [outage, unlucky]) {
      const { ticket, packetsReceived } = world.exchange({ clientKey, serve, limitMs: 5 * MINUTE });
      assert.deepEqual([ticket[0], packetsReceived], [4, 977]);
    }
  });

  test('never sends an anonymous final when its own steps go unanswered', () => {
    const isNew = (packet) =>
      Object.values(keySpec.TAGS).some((tag) => packet.subarray(-2).equals(Buffer.from(tag)));
    const serve = ({ packet }) => (isNew(packet) ? undefined : world.respond(packet));
    for (const path of [
      { rtt: 1 },
      { rtt: 117 },
      { rtt: 40, loss: 0.05 },
      { rtt: 117, streams: 1 },
    ]) {
      const client = new VirtualClient(world, { mode: 'hybrid', clientKey, ...path });
      const { queries, complete } = world.run(client, { ...path, serve });
      assert.equal(complete, false);
      assert.ok(queries.every(({ step }) => step !== STEPS.final && step !== STEPS.upload));
      assert.throws(() => client.finish(), { code: 'INVALID_ARGUMENT' });
    }
  });

  test('refuses McEliece mode, and a key that was wiped', () => {
    const wiped = { struct: world.core.buffer('clientKey') };
    for (const options of [
      { mode: 'mceliece', clientKey },
      { mode: 'hybrid', clientKey: wiped },
    ])
      assert.throws(() => new VirtualClient(world, options), { code: 'INVALID_ARGUMENT' });
  });
});
