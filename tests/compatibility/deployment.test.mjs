// The keys as text, clients file, saved session and stream of every release, under today's code.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { createClient, loadClientKey } from 'mctiny';
import { loadCore } from '../support/internals.mjs';
import { serve } from 'mctiny/server';
import { temporaryFolder } from '../support/programs.mjs';
import { ENGINES } from '../support/virtual.mjs';
import { converse, resume, statusOf } from './conversation.mjs';
import { base64, bytes, FULL_RELEASES } from './releases.mjs';

const FILE = 'throwaway-deployment.json';

for (const release of FULL_RELEASES) {
  const recorded = JSON.parse(readFileSync(release.path(FILE)));
  const { identity, session, stream } = recorded;
  const serverKey = readFileSync(release.path('throwaway-public-key.bin'));

  describe(`from ${release.version}`, () => {
    test('a client key keeps its fingerprint and its text', async () => {
      const key = await loadClientKey(recorded.clientKey);
      assert.deepEqual([key.fingerprint, key.toText()], [recorded.client, recorded.clientKey]);
    });

    for (const engine of ENGINES) {
      test(`${engine}: the identity and the clients file admit that key, whose saved session is stale`, async (t) => {
        const clients = join(temporaryFolder(), 'clients');
        writeFileSync(clients, recorded.clientsFile);
        const onRequest = (_, { client, fingerprint }) => `${client.name} at ${fingerprint}`;
        const server = await serve({ identity, clients, engine, onRequest });
        t.after(() => server.close());
        const client = createClient(`udp://127.0.0.1:${server.port}`, {
          serverKey,
          engine,
          clientKey: await loadClientKey(recorded.clientKey),
          resume: bytes(recorded.saved),
        });
        t.after(() => client.close());
        const reply = Buffer.from(await client.request('who am I?')).toString();
        assert.equal(reply, `the caller at ${recorded.fingerprint}`);
        assert.notDeepEqual((await client.session()).key, bytes(session.key));
      });

      test(`${engine}: a client makes and understands the frames of a stream`, async () => {
        const core = await loadCore(engine);
        const resumed = resume(core, bytes(recorded.saved), recorded);
        const heard = converse(core, resumed, (turn, frame) => {
          assert.equal(base64(frame), stream.turns[turn].client, turn);
          return bytes(stream.turns[turn].server);
        });
        assert.deepEqual(heard, stream.heard);
        for (const [reason, status] of Object.entries(stream.statuses))
          assert.equal(statusOf(core, reason.replace('DETACHED', 'BUFFERED')), status, reason);
      });
    }
  });
}
