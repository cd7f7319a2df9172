import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { connect, KeyPool, loadServerKey } from 'mctiny';
import { openTicket } from 'mctiny/server';
import { loadCore } from '../support/internals.mjs';
import { assertNotLogged } from '../support/logs.mjs';
import { keyPool as reusedKey } from '../support/one-time-key.mjs';
import { makeIdentity, output, ROOT, startServer } from '../support/programs.mjs';
import { ENGINES } from '../support/virtual.mjs';

const { stateDir, publicKeyPath } = await makeIdentity('directory');
const serverKey = await loadServerKey(publicKeyPath);
const server = await startServer(stateDir);
after(() => server.stop());

/** Resolves to the key in hex, once the server's ticket has confirmed it. */
async function exchange(options) {
  const session = await connect(server.url, { serverKey, timeoutMs: 120_000, ...options });
  const key = Buffer.from(session.key).toString('hex');
  assert.deepEqual((await openTicket(stateDir, session.ticket)).key, session.key);
  session.close();
  return key;
}

for (const engine of ENGINES) {
  describe(`the ${engine} engine`, () => {
    test('runs many exchanges at once', async () => {
      const keys = await Promise.all(Array.from({ length: 12 }, () => exchange({ engine })));
      assert.equal(new Set(keys).size, 12);
    });

    test('makes keys and decapsulates off the event loop, while phase 0 runs', async (t) => {
      const core = await loadCore(engine);
      const [here, elsewhere] = [t.mock.method(core, 'call'), t.mock.method(core, 'runOffThread')];
      const reports = [];
      await exchange({ engine, onProgress: (progress) => reports.push(progress) });
      const names = (spy) => spy.mock.calls.map(({ arguments: [first] }) => first.name ?? first);
      assert.deepEqual(names(elsewhere).slice(0, 2), ['generate_one_time_key', 'decapsulate']);
      assert.ok(!names(here).some((name) => /generate|decapsulate/.test(name)));
      const beforeKey = names(here).slice(0, names(here).indexOf('client_set_public_key') + 1);
      assert.equal(beforeKey.at(-1), 'client_set_public_key');
      assert.ok(beforeKey.includes('client_next_queries'));
      assert.deepEqual([reports.at(-1).answered, reports.at(-1).total], [975, 975]);
      assert.ok(reports.every(({ answered }, i) => i === 0 || answered >= reports[i - 1].answered));
    });

    test('wipes the one-time secret key on success, abort, timeout and a throwing listener', async (t) => {
      const core = await loadCore(engine);
      const runOffThread = core.runOffThread.bind(core);
      let made;
      t.mock.method(core, 'runOffThread', (job) => {
        const running = runOffThread(job);
        if (job.name === 'generate_one_time_key')
          made = running.then(({ secretKey }) => [secretKey, secretKey.some(Boolean)]);
        return running;
      });
      const aborter = new AbortController();
      const impairment = { delayMs: 50 };
      const failure = new Error('from the listener');
      const endings = [
        () => exchange({ engine }),
        () =>
          assert.rejects(
            exchange({
              engine,
              impairment,
              signal: aborter.signal,
              onProgress: ({ answered }) => answered > 9 && aborter.abort(),
            }),
            { code: 'ABORTED' },
          ),
        () => assert.rejects(exchange({ engine, impairment, timeoutMs: 20 }), { code: 'TIMEOUT' }),
        () =>
          assert.rejects(
            exchange({
              engine,
              onProgress: () => {
                throw failure;
              },
            }),
            failure,
          ),
      ];
      for (const end of endings) {
        await end();
        const [secretKey, wasSet] = await made;
        await new Promise(setImmediate);
        assert.deepEqual([wasSet, secretKey.some(Boolean)], [true, false]);
      }
    });

    test('lets the process exit by itself, with a session and a pool left open', async () => {
      const script = `
        import { connect, KeyPool, loadServerKey } from 'mctiny';
        const [url, path, engine] = process.argv.slice(1);
        const keyPool = new KeyPool({ engine });
        const session = await connect(url, { serverKey: await loadServerKey(path), engine, keyPool });
        console.log(new TextDecoder().decode(await session.request('still here')));`;
      const args = ['--input-type=module', '-e', script, server.url, publicKeyPath, engine];
      assert.equal(await output(process.execPath, args, { cwd: ROOT }), 'still here\n');
    });
  });
}

test('200 exchanges in one WASM instance give right keys and flat memory', async () => {
  const { engine } = await loadCore('wasm');
  const heapBytes = () => engine.heaps().map((heap) => heap.length);
  await exchange({ engine: 'wasm' });
  const before = heapBytes();
  const keys = new Set();
  // The state machine is what runs in this instance. One-time keys are made elsewhere.
  for (let i = 0; i < 200; i++) keys.add(await exchange({ engine: 'wasm', keyPool: reusedKey }));
  assert.equal(keys.size, 200);
  assert.deepEqual(heapBytes(), before);
});

test('a pool fills, hands out each key once, refills and closes', async () => {
  const keyPool = new KeyPool({ size: 2 });
  await keyPool.ready();
  assert.equal(keyPool.available, 2);
  await Promise.all([1, 2, 3].map(() => exchange({ keyPool })));
  await keyPool.ready();
  assert.equal(keyPool.available, 2);
  keyPool.close();
  assert.equal(keyPool.available, 0);
  await assert.rejects(exchange({ keyPool }), { code: 'CLOSED' });
  await assert.rejects(keyPool.ready(), { code: 'CLOSED' });
  assert.throws(() => new KeyPool({ size: 0 }), { code: 'INVALID_ARGUMENT' });
});

test('a session hides its key from logs, and close() wipes it', async () => {
  const session = await connect(server.url, { serverKey });
  const { key } = session;
  assertNotLogged(session, session.key);
  assert.ok(key.some(Boolean));
  const pending = session.request('never answered');
  session[Symbol.dispose]();
  session.close();
  assert.ok(!key.some(Boolean));
  await assert.rejects(pending, { code: 'CLOSED' });
  await assert.rejects(session.request('late'), { code: 'CLOSED' });
  assert.throws(() => session.exportKey('late'), { code: 'CLOSED' });
});

test('a failing random source stops the operation', async (t) => {
  t.mock.method(crypto, 'getRandomValues', () => {
    throw new Error('no entropy');
  });
  await assert.rejects(exchange({ engine: 'wasm' }), {
    code: 'RANDOM_FAILED',
    message: /no entropy/,
  });
});
