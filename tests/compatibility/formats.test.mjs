// Files, tickets and packets of every release, opened by today's code.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { connect, loadServerKey } from 'mctiny';
import { loadCore } from '../support/internals.mjs';
import { Responder } from '../support/responder.mjs';
import { openTicket, serve } from 'mctiny/server';
import { binary, output, startServer } from '../support/programs.mjs';
import { keyFolder } from '../support/state-directory.mjs';
import { ENGINES } from '../support/virtual.mjs';
import { bytes, hasModes, rebuildState, RELEASES, withRecordedKeys } from './releases.mjs';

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

async function responderAt(t, { atMs, stateDir }, engine) {
  const responder = new Responder(await loadCore(engine), { stateDir });
  t.after(() => responder.close());
  responder.check();
  responder.refresh(atMs, 0);
  return responder;
}

function assertAnswers(responder, { queries }) {
  assert.ok(queries.length >= 4);
  for (const { kind, packet, replyBytes, replyTag } of queries) {
    const reply = responder.respond(bytes(packet));
    assert.equal(reply?.length, replyBytes, kind);
    assert.equal(Buffer.from(reply.subarray(-2)).toString('hex'), replyTag, kind);
  }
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
      assert.deepEqual(await session.request(Uint8Array.of(1)), Uint8Array.of(1));
      assert.match(
        await output(binary('mctiny-server'), ['--check', stateDir]),
        RegExp(fingerprint),
      );
    });

    for (const engine of ENGINES) {
      const [state, conduct] = hasModes(release)
        ? ['throwaway-state-memory.json', 'stores no cookie key']
        : [undefined, 'erases the stored ring with one warning'];

      test(`${engine}: serve() keeps the identity, and ${conduct}`, async (t) => {
        const stateDir = rebuildState(release, state);
        const secretFile = onlyFileIn(join(stateDir, 'secret/long-term-keys'));
        const [secret, warnings] = [readFileSync(secretFile), []];
        const server = await serve({ stateDir, engine, onError: (error) => warnings.push(error) });
        t.after(() => server.close());
        const session = await connect(`udp://127.0.0.1:${server.port}`, { serverKey: publicKey });
        t.after(() => session.close());
        assert.equal((await server.openTicket(session.ticket)).fingerprint, fingerprint);
        await assert.rejects(server.openTicket(bytes(sessions[0].ticket)), { code: 'BAD_TICKET' });
        if (hasModes(release)) assert.deepEqual(warnings, []);
        else assert.match(warnings.join('\n'), /^[^\n]*erased[^\n]*--cookie-keys directory[^\n]*$/);
        assert.deepEqual(
          [readdirSync(keyFolder(stateDir)), readFileSync(secretFile)],
          [[], secret],
        );
      });

      if (hasModes(release)) {
        test(`${engine}: a copy in ratchet mode derives the keys that its source went on to`, async (t) => {
          const name = 'throwaway-state-ratchet.json';
          const { atMs, session } = JSON.parse(readFileSync(release.path(name)));
          const stateDir = rebuildState(release, name);
          assertAnswers(await responderAt(t, { stateDir, atMs }, engine), session);
        });
      }

      for (const session of sessions) {
        const { mode, client, ticket, key, exported } = session;
        const kind = client ? "client key's" : mode;

        test(`${engine}: a ${kind} ticket opens in its time, and expires`, async (t) => {
          const state = await withRecordedKeys(release, atMs);
          const open = () =>
            openTicket(state.stateDir, bytes(ticket), { engine, requireHybrid: false });
          const clock = t.mock.method(Date, 'now', () => state.atMs);
          const opened = await open();
          assert.equal(opened.mode, mode);
          assert.deepEqual(opened.key, bytes(key));
          assert.deepEqual(opened.exportKey(exported.label, 48), bytes(exported.key));

          clock.mock.mockImplementation(() => state.atMs + 15 * 60_000);
          await assert.rejects(open, { code: 'BAD_TICKET' });
        });

        test(`${engine}: each kind of ${kind} packet is answered`, async (t) => {
          assertAnswers(
            await responderAt(t, await withRecordedKeys(release, atMs), engine),
            session,
          );
        });
      }
    }

    for (const [owner, convert] of Object.entries(SECRET_LAYOUTS)) {
      test(`the secret key works in ${owner} layout`, async (t) => {
        const state = await withRecordedKeys(release, atMs);
        const { stateDir } = state;
        const secretFile = onlyFileIn(join(stateDir, 'secret/long-term-keys'));
        writeFileSync(secretFile, convert(readFileSync(secretFile)));
        truncateSync(onlyFileIn(join(stateDir, 'public')), MCELIECE_PUBLIC_BYTES);
        const session = sessions.find(({ mode }) => mode === 'mceliece');
        assertAnswers(await responderAt(t, state), session);
      });
    }
  });
}
