// What ends sessions and streams, and what a ticket or a copy of the directory is worth.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { connect, generateClientKey, loadServerKey } from 'mctiny';
import { addIdentity, openTicket, retireIdentity, rotateCookieKeys, serve } from 'mctiny/server';
import { freshState } from '../support/harness.mjs';
import { keyPool } from '../support/one-time-key.mjs';
import { output, ROOT } from '../support/programs.mjs';
import { copyState, scheduleOf } from '../support/state-directory.mjs';
import { until } from '../support/until.mjs';
import { ENGINES } from '../support/virtual.mjs';

const admin = await generateClientKey();
const clients = { admin: admin.fingerprint };

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => statSync(join(folder, name)).isFile())
    .sort()
    .map((name) => [name, readFileSync(join(folder, name))]);

async function echoes(socket) {
  socket.on('error', () => {}).write('a');
  await once(socket, 'data');
}

for (const engine of ENGINES) {
  async function start(t, stateDir, options) {
    const onStream = (socket) => socket.on('error', () => {}).pipe(socket);
    const server = await serve({ stateDir, engine, clients, onStream, ...options });
    t.after(server.close);
    async function open({ publicKeyPath }) {
      const serverKey = await loadServerKey(publicKeyPath);
      const url = `udp://127.0.0.1:${server.port}`;
      const session = await connect(url, { serverKey, engine, clientKey: admin, keyPool });
      t.after(() => session.close());
      return session;
    }
    async function step() {
      const { cookieKeySlot } = server.stats();
      await rotateCookieKeys(stateDir);
      await until(() => server.stats().cookieKeySlot !== cookieKeySlot);
    }
    return { ...server, open, step };
  }

  async function assertEnded(session, failure) {
    assert.equal((await failure)[0].code, 'STREAM_RESET');
    await assert.rejects(session.openStream(), { reason: 'UNKNOWN_TICKET' });
    await assert.rejects(session.request('', { timeoutMs: 500 }));
  }

  describe(`on the ${engine} engine`, { concurrency: 3 }, () => {
    for (const mode of ['memory', 'directory', 'ratchet']) {
      test(`a reseed in ${mode} mode ends sessions and streams, and a step ends neither`, async (t) => {
        const identity = await freshState(mode);
        const server = await start(t, identity.stateDir);
        const session = await server.open(identity);
        const socket = await session.openSocket();
        await server.step();
        await Promise.all([echoes(socket), session.request('')]);
        const failure = once(socket, 'error');
        await rotateCookieKeys(identity.stateDir, { reseed: true, engine });
        await assertEnded(session, failure);
        await echoes(await (await server.open(identity)).openSocket());
      });
    }

    test("retiring an identity ends its sessions and streams, and no other's", async (t) => {
      const old = await freshState();
      const added = await addIdentity(old.stateDir);
      const server = await start(t, old.stateDir);
      const sessions = [await server.open(old), await server.open(added)];
      const sockets = await Promise.all(sessions.map((session) => session.openSocket()));
      await Promise.all(sockets.map(echoes));
      const failure = once(sockets[0], 'error');
      await retireIdentity(old.stateDir, old.fingerprint, { engine });
      await assertEnded(sessions[0], failure);
      await assert.rejects(server.openTicket(sessions[0].ticket), { code: 'BAD_TICKET' });
      await Promise.all([echoes(sockets[1]), sessions[1].request('')]);
    });

    test('a ticket names its client only with a proof for the right context', async (t) => {
      const identity = await freshState('directory');
      const server = await start(t, identity.stateDir);
      const [session, other] = [await server.open(identity), await server.open(identity)];
      const byDirectory = (ticket) => openTicket(identity.stateDir, ticket, { engine, clients });
      for (const open of [server.openTicket, byDirectory]) {
        const opened = await open(session.ticket);
        const proof = session.prove('order 1');
        const flipped = proof.map((byte, i) => byte ^ Number(i === 31));
        for (const wrong of [
          session.prove('order 2'),
          other.prove('order 1'),
          flipped,
          proof.subarray(1),
        ])
          assert.equal(opened.verify(wrong, 'order 1'), false);
        assert.equal(opened.client, undefined);
        assert.equal(opened.verify(proof, 'order 1'), true);
        assert.deepEqual(opened.client, { fingerprint: admin.fingerprint, name: 'admin' });
      }
    });

    test('a copy of a default directory, from before, during or after a run, opens and forges nothing', async (t) => {
      const identity = await freshState();
      const { stateDir } = identity;
      const copies = [copyState(stateDir)];
      const server = await start(t, stateDir);
      const { ticket } = await server.open(identity);
      copies.push(copyState(stateDir));
      assert.deepEqual(filesIn(copies[1]), filesIn(copies[0]), 'the run left a trace');

      // The thief runs a server on each copy, as the real one was run.
      async function rob(copy) {
        const thief = await start(t, copy);
        await assert.rejects(thief.openTicket(ticket), { code: 'BAD_TICKET' });
        return (await thief.open(identity)).ticket;
      }
      for (const copy of copies)
        await assert.rejects(server.openTicket(await rob(copy)), { code: 'BAD_TICKET' });
      await server.close();
      assert.deepEqual(filesIn(stateDir), filesIn(copies[0]));
      await rob(copyState(stateDir));
    });

    test('a copy in directory mode opens its own minutes, and opens and forges nothing later', async (t) => {
      const identity = await freshState('directory');
      const server = await start(t, identity.stateDir);
      const copy = copyState(identity.stateDir);
      const thief = await start(t, copy);
      const early = await server.open(identity);
      assert.deepEqual((await thief.openTicket(early.ticket)).key, early.key);
      const forged = (await thief.open(identity)).ticket;
      await server.openTicket(forged);

      for (let minute = 1; minute <= 10; minute++) {
        await Promise.all([server.step(), thief.step()]);
        if (minute !== 2 && minute !== 10) continue;
        const [real, fake] = [await server.open(identity), await thief.open(identity)];
        await assert.rejects(thief.openTicket(real.ticket), { code: 'BAD_TICKET' });
        await assert.rejects(server.openTicket(fake.ticket), { code: 'BAD_TICKET' });
      }
      assert.deepEqual(scheduleOf(copy), scheduleOf(identity.stateDir));
      await assert.rejects(server.openTicket(forged), { code: 'BAD_TICKET' });
    });

    test('a server that takes no exchange needs shared keys, and says how to get them', async () => {
      const { stateDir } = await freshState();
      await assert.rejects(serve({ stateDir, engine, udp: false, onStream() {} }), {
        code: 'INVALID_ARGUMENT',
        message: /--cookie-keys directory/,
      });
    });

    test('running out of descriptors is named as that', async () => {
      const { stateDir } = await freshState();
      const script = `const { rotateCookieKeys } = require('mctiny/server');
        const rotate = () => rotateCookieKeys(process.argv[1], { engine: '${engine}' });
        rotate().then(() => {
          process.stdout.write('');
          try { for (;;) require('node:fs').openSync(process.execPath); } catch {}
          return rotate();
        }).catch(({ message }) => console.log(message));`;
      const limited = ['-c', 'ulimit -n 200; exec "$@"', 'sh', process.execPath, '-e', script];
      assert.match(
        await output('sh', [...limited, stateDir], { cwd: ROOT }),
        /run out of file descriptors/,
      );
    });
  });
}
