// Several writers of one directory, on both engines and with no lock.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Worker } from 'node:worker_threads';
import { openTicket, rotateCookieKeys } from 'mctiny/server';
import { loadCore, StateDirectory } from '../support/internals.mjs';
import { output, ROOT } from '../support/programs.mjs';
import { scheduleOf, storedKeys } from '../support/state-directory.mjs';
import { ENGINES } from '../support/virtual.mjs';
import {
  cookieKeysOnDisk,
  freshState,
  machineAt,
  ROTATE,
  SERVER,
  watchServer,
} from '../support/harness.mjs';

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

test('a step that is overtaken survives a reseed while it looks for the cause', async (t) => {
  // On this thread, WASM reads through this `fs`.
  const core = await loadCore('wasm');
  const { readdirSync } = fs;
  const { mock } = t.mock.method(fs, 'readdirSync');
  for (const reseedAt of [1, 2]) {
    const { stateDir } = await freshState('ratchet');
    const before = scheduleOf(stateDir).generation;
    let listings;
    mock.mockImplementation((path, ...options) => {
      if (listings === undefined && path.endsWith('cookie-keys')) {
        // The step's own keys expire before it lists them.
        for (let i = 0; i < 10; i++) execFileSync(ROTATE, [stateDir]);
        listings = 0;
      } else if (listings !== undefined && ++listings === reseedAt) {
        execFileSync(ROTATE, ['--reseed', stateDir]);
      }
      return readdirSync(path, ...options);
    });
    core.run(new StateDirectory(core, stateDir, core.seed(), Date.now()).rotateKeys(false));
    mock.mockImplementation(readdirSync);
    assert.notEqual(scheduleOf(stateDir).generation, before);
    await output(SERVER, ['--check', stateDir]);
  }
});

test('a process whose minute has yet to turn joins a ratchet that began in the next', async (t) => {
  const { stateDir } = await freshState('ratchet', machineAt(1));
  const begun = storedKeys(stateDir);
  await watchServer(t, stateDir, machineAt(0));
  const [own, ...others] = storedKeys(stateDir);
  assert.equal(own.index, begun[0].index - 1);
  assert.deepEqual(others, begun);
});
