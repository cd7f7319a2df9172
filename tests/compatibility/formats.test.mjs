// Files, tickets and packets of every release, opened by today's code.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { connect, loadServerKey } from '../../dist/node/index.js';
import { loadCore } from '../../dist/node/node/engines.js';
import { openTicket } from '../../dist/node/server/index.js';
import { Responder } from '../../dist/node/server/responder.js';
import { binary, output, startServer } from '../support/programs.mjs';
import { ENGINES } from '../support/virtual.mjs';
import { bytes, rebuildState, RELEASES } from './releases.mjs';

const MCELIECE_PUBLIC_BYTES = 1_047_319;
const MCELIECE_SECRET_BYTES = 13_908;
const REJECTION_SECRET_BYTES = 870;
/** Its seed and pivots, which decapsulation does not use. */
const PQCLEAN_HEADER = Buffer.alloc(40);

const SECRET_LAYOUTS = {
  "the authors'": (ours) => ours.subarray(0, MCELIECE_SECRET_BYTES),
  "PQClean's": (ours) =>
    Buffer.concat([
      PQCLEAN_HEADER,
      ours.subarray(REJECTION_SECRET_BYTES, MCELIECE_SECRET_BYTES),
      ours.subarray(0, REJECTION_SECRET_BYTES),
    ]),
};

const onlyFileIn = (folder) => join(folder, readdirSync(folder)[0]);

async function responderAt(t, atMs, stateDir, engine) {
  const responder = new Responder(await loadCore(engine), { stateDir });
  t.after(() => responder.close());
  assert.ok(responder.refresh(atMs, 0).stateDirectoryOk);
  responder.check();
  return responder;
}

function assertAnswers(responder, { queries, request, client }) {
  assert.ok(queries.length >= 4);
  for (const { kind, packet, replyBytes, replyTag } of queries) {
    const reply = responder.respond(bytes(packet));
    assert.equal(reply?.length, replyBytes, kind);
    assert.equal(Buffer.from(reply.subarray(-2)).toString('hex'), replyTag, kind);
  }
  const { payload, caller } = responder.respond(bytes(request.packet));
  assert.equal(Buffer.from(payload).toString(), request.payload);
  assert.equal(caller, client);
}

for (const release of RELEASES) {
  const recorded = JSON.parse(readFileSync(release.path('throwaway-sessions.json')));
  const { fingerprint, atMs, sessions } = recorded;
  const publicKey = readFileSync(release.path('throwaway-public-key.bin'));

  describe(`from ${release.version}`, () => {
    test('the public key keeps its fingerprint in every encoding', async () => {
      const base64 = publicKey.toString('base64');
      const lines = ['BEGIN', 'END'].map((word) => `-----${word} MCTINY PUBLIC KEY-----\n`);
      const armoured = lines.join(base64.replace(/.{1,64}/g, '$&\n'));
      for (const source of [publicKey, base64, armoured, armoured.replaceAll('\n', '\r\n')]) {
        assert.equal((await loadServerKey(Buffer.from(source))).fingerprint, fingerprint);
      }
      const cut = await loadServerKey(publicKey.subarray(0, MCELIECE_PUBLIC_BYTES));
      assert.equal(cut.hybrid, false);
    });

    test('mctiny-server serves the state directory today', async (t) => {
      const stateDir = rebuildState(release);
      const server = await startServer(stateDir);
      t.after(() => server.stop());
      const session = await connect(server.url, { serverKey: publicKey });
      t.after(() => session.close());
      assert.equal((await openTicket(stateDir, session.ticket)).fingerprint, fingerprint);
      await output(binary('mctiny-server'), ['--check', stateDir]);
    });

    for (const engine of ENGINES) {
      for (const session of sessions) {
        const { mode, client, ticket, key, exported } = session;
        const kind = client ? "client key's" : mode;

        test(`${engine}: a ${kind} ticket opens in its time, and expires`, async (t) => {
          const open = () => openTicket(rebuildState(release), bytes(ticket), { engine });
          const clock = t.mock.method(Date, 'now', () => atMs);
          const opened = await open();
          assert.equal(opened.mode, mode);
          assert.equal(opened.client?.fingerprint, client);
          assert.deepEqual(opened.key, bytes(key));
          assert.deepEqual(opened.exportKey(exported.label, 48), bytes(exported.key));

          // Only a reader that understands secret/epoch knows that the ring has moved on.
          clock.mock.mockImplementation(() => atMs + 15 * 60_000);
          await assert.rejects(open, { code: 'BAD_TICKET' });
        });

        test(`${engine}: each kind of ${kind} packet is answered`, async (t) => {
          assertAnswers(await responderAt(t, atMs, rebuildState(release), engine), session);
        });
      }
    }

    for (const [owner, convert] of Object.entries(SECRET_LAYOUTS)) {
      test(`the secret key works in ${owner} layout`, async (t) => {
        const stateDir = rebuildState(release);
        const secretFile = onlyFileIn(join(stateDir, 'secret/long-term-keys'));
        writeFileSync(secretFile, convert(readFileSync(secretFile)));
        truncateSync(onlyFileIn(join(stateDir, 'public')), MCELIECE_PUBLIC_BYTES);
        const session = sessions.find(({ mode }) => mode === 'mceliece');
        assertAnswers(await responderAt(t, atMs, stateDir), session);
      });
    }
  });
}
