// A saved session, against its specification.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { generateClientKey, SessionState } from '../support/internals.mjs';
import { openSaved, sealSaved } from '../support/saved-session.mjs';
import { ENGINES, seedFrom, World } from '../support/virtual.mjs';

const DATES = { started: Date.UTC(2027, 0, 1), lastAnswer: Date.UTC(2027, 0, 1, 0, 5) };
const NO_KEY = new Uint8Array();

for (const engine of ENGINES) {
  const world = await World.create(engine);
  const { core } = world;
  const serverFingerprint = Buffer.from(world.serverKey.fingerprint, 'hex');
  const [alice, bob] = ['alice', 'bob'].map((name) => generateClientKey(core, seedFrom(name)));

  function resume(bytes, clientKey = NO_KEY) {
    const session = new SessionState(core);
    const dates = session.resume(bytes, serverFingerprint, seedFrom('resumed'), {
      clientKey,
      mode: 'hybrid',
      routeCount: 1,
      relayRoutes: 0,
    });
    const resumed = dates && { dates, ...session.keyAndTicket() };
    session.free();
    return resumed;
  }

  for (const clientKey of [undefined, alice]) {
    const seed = clientKey && Buffer.from(clientKey.struct.subarray(0, 32));
    const original = world.exchange({ clientKey });
    const saved = Buffer.from(original.session.save(serverFingerprint, DATES));
    const contents = openSaved(saved, seed);

    describe(`on ${engine}, a session saved ${clientKey ? 'with' : 'without'} a client key`, () => {
      test('has the documented layout, and gives back what it held', () => {
        assert.deepEqual(sealSaved(contents, serverFingerprint, seed), saved);
        const dates = [contents.started, contents.lastAnswer];
        assert.deepEqual(
          dates.map((date) => Number(date.readBigUInt64LE())),
          Object.values(DATES),
        );
        assert.deepEqual(contents.key, Buffer.from(original.key));
        const { key, peer, ticket } = original;
        assert.deepEqual(resume(saved, clientKey?.struct), { dates: DATES, key, peer, ticket });
      });

      test('is refused with any byte changed', () => {
        for (let at = 0; at < saved.length; at++) {
          const changed = saved.map((byte, i) => byte ^ Number(i === at));
          assert.equal(resume(changed, clientKey?.struct), undefined, `byte ${at}`);
        }
      });

      test("is refused with a ticket's length that is impossible, even if sealed anew", () => {
        for (const length of [0, clientKey ? 155 : 139, 255]) {
          const ticket = Buffer.from(contents.ticket).fill(length, 0, 1);
          const forged = sealSaved({ ...contents, ticket }, serverFingerprint, seed);
          assert.equal(resume(forged, clientKey?.struct), undefined, `${length}`);
        }
      });

      test('is refused under another key, and shows no secret', () => {
        assert.equal(resume(saved, bob.struct), undefined);
        assert.equal(resume(saved, clientKey ? NO_KEY : alice.struct), undefined);
        for (const name of ['key', 'exporter', 'requestKey'])
          assert.ok(!saved.includes(contents[name].subarray(0, 8)), name);
        assert.equal(openSaved(saved).key.equals(contents.key), !clientKey);
      });
    });
  }
}
