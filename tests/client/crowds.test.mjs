// Many calls of connect at once, and what they take from the process.
import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { after, test } from 'node:test';
import { connect, KeyPool, loadServerKey } from 'mctiny';
import { serve } from 'mctiny/server';
import { loadCore } from '../support/internals.mjs';
import { makeIdentity, output, ROOT } from '../support/programs.mjs';

const { stateDir, publicKeyPath } = await makeIdentity();
const serverKey = await loadServerKey(publicKeyPath);
// In this process, so that a pool cannot go on filling while the server stalls.
const { port, close } = await serve({ stateDir });
const server = { url: `udp://127.0.0.1:${port}` };
after(() => close());

test('calls queue behind a silent server, and say so, while another server is reached', async (t) => {
  const silent = createSocket('udp4').bind(0, '127.0.0.1');
  await once(silent, 'listening');
  t.after(() => silent.close());
  const url = `udp://127.0.0.1:${silent.address().port}`;
  const core = await loadCore();
  const allocate = t.mock.method(core.engine, 'allocate');
  const warnings = [];
  process.on('warning', (warning) => warnings.push(warning));

  const aborter = new AbortController();
  const options = { serverKey, signal: aborter.signal, timeoutMs: Infinity };
  const crowd = Array.from({ length: 1000 }, () =>
    connect(url, options).catch((error) => error.code),
  );
  await assert.rejects(connect(url, { serverKey, timeoutMs: 50 }), {
    code: 'TIMEOUT',
    reason: 'QUEUED',
    message: /in the queue.*raise timeoutMs/,
  });
  const clients = allocate.mock.calls.filter((call) => call.arguments[0] === core.sizes.client);
  assert.equal(clients.length, 32);
  (await connect(server.url, { serverKey })).close();

  aborter.abort();
  assert.deepEqual(new Set(await Promise.all(crowd)), new Set(['ABORTED']));
  await assert.rejects(connect(url, { serverKey, timeoutMs: 50 }), (error) => !error.reason);
  assert.deepEqual(warnings, []);
});

for (const engine of ['native', 'wasm']) {
  test(`connect goes before a pool that is filling, on the ${engine} engine`, async (t) => {
    const core = await loadCore(engine);
    const keyPool = new KeyPool({ size: 200, engine });
    const latePool = new KeyPool({ size: 1, engine });
    t.after(() => [keyPool, latePool].forEach((pool) => pool.close()));
    const sessions = await Promise.all(
      [undefined, latePool].map((pool) =>
        connect(server.url, { serverKey, engine: core.engine.name, keyPool: pool }),
      ),
    );
    assert.ok(keyPool.available < 190, `${keyPool.available} keys came first`);
    for (const session of sessions) session.close();
  });
}

const runWithFewFiles = (script, ...args) =>
  output(
    'sh',
    ['-c', 'ulimit -n 128 && exec "$@"', 'sh', process.execPath, '-e', script, ...args],
    { cwd: ROOT },
  );
const posix = { skip: process.platform === 'win32' && 'it needs ulimit' };

test('a crowd leaves descriptors for the application, and every session works', posix, async () => {
  async function application(url, path) {
    const { connect, loadServerKey } = require('mctiny');
    const options = { serverKey: await loadServerKey(path), timeoutMs: 120_000 };
    const sessions = await Promise.all(
      Array.from({ length: 140 }, async () => {
        const session = await connect(url, options);
        require('node:fs').readFileSync('package.json');
        return session;
      }),
    );
    for (const session of sessions) await session.request('again');
    console.log(sessions.length);
  }
  const script = `(${application})(...process.argv.slice(1))`;
  assert.equal(await runWithFewFiles(script, server.url, publicKeyPath), '140\n');
});
