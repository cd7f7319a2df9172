// Two responders with one generator state, as after a fork or a restored snapshot.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ml_kem768 } from '@noble/post-quantum/ml-kem.js';
import { generateClientKey } from '../support/internals.mjs';
import { hash } from '../peer/secretbox.mjs';
import * as keySpec from '../support/client-key-specification.mjs';
import { HandmadeClient } from '../support/handmade-client.mjs';
import * as spec from '../support/specification.mjs';
import { MINUTE, seedFrom, World } from '../support/virtual.mjs';

const { STEPS } = keySpec;
const SEED = 'the same in every fork';
const world = await World.create();
const respond = world.respond.bind(world);

/** Restarts the responder, and so its generator. */
function fork() {
  world.core.seed = () => seedFrom(SEED);
  world.pass(0);
}
world.respond = (packet) => (fork(), respond(packet));

const baseOf = (packet) => spec.nonceOf(packet).subarray(0, 22);

function exchange(options) {
  const run = world.exchange(options);
  const find = (packets, wanted) => packets.find(({ step }) => step === wanted).packet;
  const session = spec.openSessionCookie(world.stateDir, find(run.queries, STEPS.final));
  const reply = (step) => find(run.replies, step);
  const payload = (step) => spec.openReply(reply(step), session.S);
  return { ...run, ...session, query: (step) => find(run.queries, step), reply, payload };
}

function assertAllDiffer(values) {
  const distinct = new Set(values.map((bytes) => Buffer.from(bytes).toString('hex')));
  assert.equal(distinct.size, values.length);
}

describe('forks of one responder', () => {
  const hybrid = [1, 2].map((seed) => exchange({ seed }));

  test('control: draw the same bytes, as the nonces of block replies show', () => {
    assert.deepEqual(baseOf(hybrid[0].reply(1)), baseOf(hybrid[1].reply(1)));
  });

  test('seal the same bytes wherever the nonce of a block reply repeats under one key', () => {
    assert.deepEqual(world.respond(hybrid[0].query(1)), hybrid[0].reply(1));
    assert.notDeepEqual(spec.nonceOf(hybrid[0].reply(2)), spec.nonceOf(hybrid[0].reply(1)));
  });

  test('give each exchange its own N and E', () => {
    assertAllDiffer(hybrid.map(({ nonceBase }) => nonceBase));
    assertAllDiffer(hybrid.map(({ E }) => E));
  });

  test("do not show, in one's nonces, the bytes from which the other makes E", () => {
    const [{ S, E, query }] = hybrid;
    const ringKey = spec.cookieKeyFor(world.stateDir, query(1).subarray(0, -24));
    const drawn = spec.stream(spec.labelled('responder seed', seedFrom(SEED), ringKey), 96);
    const forE = drawn.subarray(64);
    assert.deepEqual(spec.labelled('hedge', forE, S), E);

    fork();
    const shown = spec.concat(...[1, 2, 3, 4, 5].map((step) => baseOf(respond(query(step)))));
    assert.equal(shown.includes(forE.subarray(0, 16)), false);
  });

  test('share no nonce between tickets, cookies or other replies', () => {
    const clientKey = generateClientKey(world.core, seedFrom('client'));
    const keyed = [3, 4].map((seed) => exchange({ seed, clientKey }));
    const paper = [5, 6].map((seed) => exchange({ seed, mode: 'mceliece' }));
    const finals = hybrid.map(({ payload }) => spec.fields(payload(STEPS.final), spec.FINAL_REPLY));
    const nonces = [
      ...finals.flatMap(({ ticket, requestTicket }) => [
        ticket.subarray(1),
        requestTicket.subarray(1),
      ]),
      ...hybrid.flatMap(({ payload }) => [payload(STEPS.oneTime), payload(STEPS.static)]),
      ...keyed.map(({ payload }) => spec.fields(payload(STEPS.open), keySpec.OPEN_REPLY).nonce),
      ...[...hybrid, ...keyed, ...paper].flatMap(({ replies }) =>
        replies.filter(({ step }) => step > 952).map(({ packet }) => baseOf(packet)),
      ),
    ];
    assertAllDiffer(nonces.map((nonce) => nonce.subarray(0, 16)));
  });

  test('share no nonce between the ML-KEM cookies of a client and of a holder of S', () => {
    const [{ query, payload, S }] = hybrid;
    const own = spec.resealQuery(query(STEPS.oneTime), Buffer.alloc(1088), S);
    const cookies = [payload(STEPS.oneTime), spec.openReply(world.respond(own), S)];
    assertAllDiffer(cookies.map((cookie) => cookie.subarray(0, 24)));
  });

  test('share no nonce between next tickets, or between two answers to one request', () => {
    const requests = hybrid.map(({ payload }) => {
      const { requestTicket } = spec.fields(payload(STEPS.final), spec.FINAL_REPLY);
      const { key } = spec.openTicket(world.stateDir, requestTicket, 'hybrid request ticket');
      return spec.makeRequest(key, requestTicket, Buffer.alloc(22), 'balance?');
    });
    assertAllDiffer(
      requests.map(({ packet, openAnswer }) =>
        openAnswer(world.respond(packet)).ticket.subarray(1, 25),
      ),
    );

    const answers = ['100', '250'].map((text) => {
      fork();
      const { state } = world.responder.respond(requests[0].packet);
      return Buffer.from(world.responder.answer(state, new TextEncoder().encode(text)));
    });
    assertAllDiffer(answers.map(baseOf));
  });

  test("encapsulate to each client key with randomness that another key's owner cannot learn", () => {
    const client = new HandmadeClient(world, 7);
    const ringKey = spec.cookieKeyFor(world.stateDir, client.grant.name);
    const drawn = spec
      .stream(spec.labelled('responder seed', seedFrom(SEED), ringKey), 64)
      .subarray(32);
    const uploads = ['victim', 'attacker'].map((name) => {
      const { ek } = keySpec.expandKey(seedFrom(name));
      const uploaded = client.upload(ek);
      const { cipherText } = ml_kem768.encapsulate(
        ek,
        spec.labelled('hedge', drawn, client.B, hash(ek)),
      );
      assert.deepEqual(uploaded.ct, Buffer.from(cipherText));
      return uploaded;
    });
    assertAllDiffer(uploads.map(({ cookie }) => cookie.subarray(0, 16)));
  });

  test('part ways once one of them has a newer cookie key', () => {
    world.pass(MINUTE);
    assertAllDiffer([hybrid[0].reply(1), world.respond(hybrid[0].query(1))].map(baseOf));
  });
});
