// What docs/security.md admits that an observer sees, and that a thief of the identity learns.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect, loadServerKey } from 'mctiny';
import { generateClientKey } from '../support/internals.mjs';
import { serve } from 'mctiny/server';
import { bit, confirm, flip, N, parity, ROW_BYTES, ROWS, sliceBits } from '../peer/mceliece.mjs';
import { hash } from '../peer/secretbox.mjs';
import * as keySpec from '../support/client-key-specification.mjs';
import { makeIdentity } from '../support/programs.mjs';
import * as spec from '../support/specification.mjs';
import { MINUTE, seedFrom, World } from '../support/virtual.mjs';

const { STEPS } = spec;
const BLOCK = { rows: 13, rowBytes: 85, columns: 680, across: 8, cookieBytes: 19 };
const FIRST_PIECE = 953;
const world = await World.create();

const byStep = (packets) => Object.fromEntries(packets.map(({ step, packet }) => [step, packet]));

test('an observer sees the identity, the mode, and whether there is a client key', () => {
  const clientKey = generateClientKey(world.core, seedFrom('client'));
  const id = hash(world.publicFile.subarray(0, spec.MCELIECE_PUBLIC_BYTES));
  const tags = [{ mode: 'mceliece' }, { mode: 'hybrid' }, { clientKey }].map((options) => {
    const queries = byStep(world.exchange(options).queries);
    assert.ok(queries[STEPS.hello].includes(id));
    return [...queries[STEPS.final].subarray(-2)];
  });
  assert.deepEqual(tags, [[254, 255], [254, 254], keySpec.TAGS.final]);
});

/**
 * With S and an exchange's cookie, a thief has the server multiply e by blocks of its own choice.
 * Each reveals 13 bits. The rest of e follows from the recorded key and syndrome.
 */
function extractError(queries, S, syndrome) {
  const ask = (step, payload) =>
    spec.openReply(world.respond(spec.resealQuery(queries[step], payload, S)), S).subarray(81);
  const cookies = spec.openQuery(queries[FIRST_PIECE], S);
  function firstBitsWith(j, block) {
    const changed = Buffer.from(cookies);
    changed.set(ask(1 + j, block), j * BLOCK.cookieBytes);
    return ask(FIRST_PIECE, changed);
  }

  const tail = Buffer.alloc(BLOCK.across * BLOCK.rowBytes);
  for (let j = 0; j < BLOCK.across; j++) {
    const recorded = spec.openQuery(queries[1 + j], S);
    for (let first = 0; first < BLOCK.columns; first += BLOCK.rows) {
      const rows = Math.min(BLOCK.rows, BLOCK.columns - first);
      const block = Buffer.from(recorded);
      for (let row = 0; row < rows; row++) flip(block, row * BLOCK.columns + first + row);
      const bits = firstBitsWith(j, block);
      for (let row = 0; row < rows; row++)
        flip(tail, j * BLOCK.columns + first + row, bit(bits, row) ^ bit(syndrome, row));
    }
  }

  // The one-time public key, which was uploaded under S.
  const { publicKey } = world.oneTimeKey;
  const [e, known] = [Buffer.alloc(N / 8), sliceBits(tail, 0, N - ROWS)];
  for (let r = 0; r < ROWS; r++)
    flip(e, r, bit(syndrome, r) ^ parity(publicKey.subarray(r * ROW_BYTES), known));
  for (let i = ROWS; i < N; i++) flip(e, i, bit(tail, i - ROWS));
  return e;
}

test('in McEliece mode a thief of the identity learns the key, by querying within 8 minutes', () => {
  const run = world.exchange({ mode: 'mceliece', seed: 1 });
  const queries = byStep(run.queries);
  // The same value as the identity's decapsulation of the hello gives.
  const { S } = spec.openSessionCookie(world.stateDir, queries[STEPS.final]);
  const syndrome = spec.openQuery(queries[STEPS.final], S);
  world.pass(8 * MINUTE - 1);
  assert.deepEqual(confirm(extractError(queries, S, syndrome), syndrome).key, Buffer.from(run.key));
  world.pass(1);
  assert.equal(world.respond(queries[1]), undefined);
});

test('session.key gives the exported keys in McEliece mode, and not in hybrid mode', async (t) => {
  const { stateDir, publicKeyPath } = await makeIdentity();
  const [server, serverKey] = await Promise.all([
    serve({ stateDir, requireHybrid: false }),
    loadServerKey(publicKeyPath),
  ]);
  t.after(() => server.close());
  for (const mode of ['mceliece', 'hybrid']) {
    const session = await connect(`udp://127.0.0.1:${server.port}`, { serverKey, mode });
    const derived = spec.exportKey(spec.labelled('exporter', session.key), 'label', 32);
    assert.equal(derived.equals(session.exportKey('label')), mode === 'mceliece');
    session.close();
  }
});
