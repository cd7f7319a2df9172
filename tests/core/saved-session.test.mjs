// Version 1 of a saved session, written from docs/protocol.md.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import {
  sessionKeyAndTicket,
  sessionResume,
  sessionSave,
} from '../../dist/node/engine/operations/session.js';
import { seedFrom, World } from '../support/virtual.mjs';

const world = await World.create();
const { core } = world;
const serverFingerprint = Buffer.from(world.serverKey.fingerprint, 'hex');
const DATES = { started: Date.UTC(2027, 0, 1), lastAnswer: Date.UTC(2027, 0, 1, 0, 5) };
const [TICKET_AT, REQUEST_TICKET_AT] = [117, 272];

const original = world.exchange();
const saved = Buffer.from(sessionSave(core, original.session, serverFingerprint, DATES));

function withCheck(body) {
  const parts = [
    'mctiny1 saved session\0',
    Buffer.of(1),
    serverFingerprint,
    Buffer.alloc(32),
    body,
  ];
  const hash = createHash('shake256', { outputLength: 32 });
  for (const part of parts) hash.update(part);
  return Buffer.concat([body, hash.digest()]);
}

function resume(bytes) {
  const session = core.engine.allocate(core.sizes.session);
  const dates = sessionResume(core, session, bytes, {
    serverFingerprint,
    clientFingerprint: new Uint8Array(),
    seed: seedFrom('resumed'),
    mode: 'hybrid',
    routeCount: 1,
    relayRoutes: 0,
  });
  const resumed = dates && { dates, ...sessionKeyAndTicket(core, session) };
  session.free();
  return resumed;
}

test('a saved session has the documented layout, and gives back what it held', () => {
  assert.deepEqual(saved, withCheck(saved.subarray(0, 427)));
  assert.equal(saved.toString('latin1', 0, 5), 'mcts\x01');
  assert.deepEqual(
    [5, 13].map((at) => Number(saved.readBigUInt64LE(at))),
    Object.values(DATES),
  );
  assert.deepEqual(saved.subarray(21, 53), Buffer.from(original.key));
  assert.deepEqual([saved[TICKET_AT], saved[REQUEST_TICKET_AT]], [138, 138]);
  const { key, peer, ticket } = original;
  const resumed = resume(saved);
  assert.deepEqual(
    [resumed.dates, resumed.key, resumed.peer, resumed.ticket],
    [DATES, key, peer, ticket],
  );
});

test('any changed byte is refused', () => {
  for (let at = 0; at < saved.length; at++)
    assert.equal(resume(saved.map((byte, i) => byte ^ Number(i === at))), undefined, `byte ${at}`);
});

test('so are a later version and impossible lengths, even with a right check', () => {
  for (const [at, value] of [
    [4, 2],
    ...[0, 255].map((length) => [TICKET_AT, length]),
    ...[0, 154, 255].map((length) => [REQUEST_TICKET_AT, length]),
  ]) {
    const body = Buffer.from(saved.subarray(0, 427)).fill(value, at, at + 1);
    assert.equal(resume(withCheck(body)), undefined, `${value} at ${at}`);
  }
});
