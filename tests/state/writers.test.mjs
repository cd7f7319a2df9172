// Several writers of one directory, on both engines and with no lock.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { join } from 'node:path';
import { test } from 'node:test';
import { Worker } from 'node:worker_threads';
import { openTicket, rotateCookieKeys } from 'mctiny/server';
import { output, ROOT } from '../support/programs.mjs';
import { scheduleOf, storedKeys } from '../support/state-directory.mjs';
import { ENGINES } from '../support/virtual.mjs';
import { cookieKeysOnDisk, freshState, SERVER } from '../support/harness.mjs';

const ROTATE_UNTIL_TOLD = `
  const { workerData, parentPort } = require('node:worker_threads');
  const { library, stateDir, options, stop } = workerData;
  const step = () => require(library).rotateCookieKeys(stateDir, options);
  step().then(async () => {
    parentPort.postMessage('rotating');
    while (!Atomics.load(stop, 0)) await step();
  });`;

async function keepRotating(t, stateDir, options) {
  const stop = new Int32Array(new SharedArrayBuffer(4));
  t.after(() => Atomics.store(stop, 0, 1));
  const library = join(ROOT, 'dist/node/server/index.js');
  const workerData = { library, stateDir, options, stop };
  const worker = new Worker(ROTATE_UNTIL_TOLD, { eval: true, workerData });
  await once(worker, 'message');
  const exited = once(worker, 'exit');
  return async () => {
    Atomics.store(stop, 0, 1);
    assert.deepEqual(await exited, [0]);
  };
}

for (const [reseeder, engine] of [ENGINES, [...ENGINES].reverse()]) {
  for (const mode of ['directory', 'ratchet']) {
    test(`in ${mode} mode, each reseed on ${reseeder} holds against rotations on ${engine}`, async (t) => {
      const { stateDir } = await freshState(mode);
      const stop = await keepRotating(t, stateDir, { engine });

      const [generations, oldKeys] = [new Set(), new Set()];
      const keys = () => storedKeys(stateDir).map(({ key }) => key.toString('hex'));
      // A key that is being erased reads as zeros, and one that is being written as nothing.
      const isOld = (key) => /[^0]/.test(key) && oldKeys.has(key);
      for (let i = 0; i < 100; i++) {
        generations.add(scheduleOf(stateDir).generation);
        for (const key of keys()) oldKeys.add(key);
        await rotateCookieKeys(stateDir, { engine: reseeder, reseed: true });
        assert.ok(!generations.has(scheduleOf(stateDir).generation));
        assert.deepEqual(keys().filter(isOld), []);
      }
      await stop();
      assert.deepEqual(cookieKeysOnDisk(stateDir).filter(isOld), []);
      await output(SERVER, ['--check', stateDir]);
    });
  }
}

test('neither a step nor a reader takes the keys that a reseed is erasing for damage', async (t) => {
  const { stateDir } = await freshState('ratchet');
  const writers = [{ reseed: true }, { engine: 'wasm' }, { engine: 'wasm' }, {}];
  const stops = await Promise.all(writers.map((options) => keepRotating(t, stateDir, options)));
  for (let i = 0; i < 600; i++)
    await assert.rejects(openTicket(stateDir, new Uint8Array(100)), { code: 'BAD_TICKET' });
  await Promise.all(stops.map((stop) => stop()));
});
