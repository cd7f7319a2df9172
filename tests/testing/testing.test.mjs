// `mctiny/testing`. tests/browser runs its fixture in Playwright Test.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { connect, loadServerKey } from 'mctiny';
import { openTicket } from 'mctiny/server';
import { startTestServer } from 'mctiny/testing';
import { output, ROOT, temporaryFolder } from '../support/programs.mjs';

const ask = async (session, options) => Buffer.from(await session.request('', options)).toString();

test('several run at once, each with its own identity and handler', async (t) => {
  const choices = [{}, { engine: 'wasm' }, { webTransport: true }];
  const servers = await Promise.all(
    choices.map((options, i) => startTestServer({ ...options, onRequest: () => `${i}` })),
  );
  t.after(() => Promise.all(servers.map((server) => server.close())));
  assert.equal(new Set(servers.map(({ fingerprint }) => fingerprint)).size, 3);
  for (const [i, { url, relayUrl, serverKey, serverKeyUrl, fingerprint }] of servers.entries()) {
    assert.ok(
      Number(new URL(url).port) < 32_768,
      'another socket could take its port in a restart',
    );
    assert.equal((await loadServerKey(serverKeyUrl, { fingerprint })).fingerprint, fingerprint);
    for (const address of [url, relayUrl]) {
      const session = await connect(address, { serverKey });
      assert.equal(await ask(session), `${i}`);
      session.close();
    }
  }
});

test('with shared keys, a session outlives a restart and six rotations, but not a reseed or eight', async (t) => {
  const server = await startTestServer({
    cookieKeys: 'directory',
    replayable: true,
    onRequest: () => 'ok',
    onStream: () => {},
  });
  t.after(server.close);
  const open = async () => {
    const session = await connect(server.relayUrl, { serverKey: server.serverKey });
    t.after(() => session.close());
    return session;
  };
  const isDead = async (session) => {
    await assert.rejects(openTicket(server.stateDir, session.ticket), { code: 'BAD_TICKET' });
    await assert.rejects(session.openStream(), { reason: 'UNKNOWN_TICKET' });
  };

  const [busy, idle] = [await open(), await open()];
  await server.restart();
  for (let i = 0; i < 6; i++) await server.rotate();
  assert.equal(await ask(busy), 'ok');
  for (let i = 0; i < 2; i++) await server.rotate();
  await isDead(idle);
  assert.equal(await ask(busy), 'ok');

  const fresh = await open();
  await server.restart({ reseed: true });
  await isDead(fresh);
});

test('close leaves nothing behind, even during a restart; nor does a failed start, or an exit', async () => {
  const TMPDIR = temporaryFolder();
  const script = `const { startTestServer } = require('mctiny/testing');
    (async () => {
      await startTestServer({ onRequest: 'no function' }).catch(({ code }) => console.log(code));
      const server = await startTestServer({ webTransport: true });
      await Promise.all([server.restart(), server.close(), server.close()]);
      await server.rotate().catch(({ code }) => console.log(code));
      console.log(require('node:fs').readdirSync(process.env.TMPDIR).length);
      process.once('beforeExit', () => startTestServer().then(() => process.exit()));
    })();`;
  const env = { ...process.env, TMPDIR };
  const printed = await output(process.execPath, ['-e', script], { cwd: ROOT, env });
  assert.equal(printed, 'INVALID_ARGUMENT\nCLOSED\n0\n');
  assert.deepEqual(readdirSync(TMPDIR), []);
});
