// Two writers of one ring, where flock does not keep them apart.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Worker } from 'node:worker_threads';
import { rotateCookieKeys } from 'mctiny/server';
import { loadCore } from '../../dist/node/node/engines.js';
import { Responder } from '../../dist/node/server/responder.js';
import { rotate, ROOT } from '../support/programs.mjs';
import { ENGINES } from '../support/virtual.mjs';
import { cookieKeysOnDisk, freshState, MINUTE, ringAfter, ringPath } from './harness.mjs';

test('each rotation on WASM is one step, however many run at once', async () => {
  const { stateDir, firstKey } = await freshState();
  const source = `const { library, stateDir, arrived } = require('node:worker_threads').workerData;
    const step = () => require(library).rotateCookieKeys(stateDir, { engine: 'wasm' });
    step().then(async () => {
      for (Atomics.add(arrived, 0, 1); Atomics.load(arrived, 0) < 2; ) Atomics.wait(arrived, 1, 0, 1);
      for (let i = 0; i < 3; i++) await step();
    });`;
  const workerData = {
    library: join(ROOT, 'dist/node/server/index.js'),
    stateDir,
    arrived: new Int32Array(new SharedArrayBuffer(8)),
  };
  await Promise.all([0, 1].map(() => once(new Worker(source, { eval: true, workerData }), 'exit')));
  assert.deepEqual(cookieKeysOnDisk(stateDir), ringAfter(firstKey, 8));
});

test("a killed writer's marker does not stop rotation on WASM", async () => {
  const { stateDir, firstKey } = await freshState();
  const marker = ringPath(stateDir, 'lock.held');
  writeFileSync(marker, '');
  utimesSync(marker, 0, 0);
  await rotateCookieKeys(stateDir, { engine: 'wasm' });
  assert.deepEqual(cookieKeysOnDisk(stateDir), ringAfter(firstKey, 1));
  assert.ok(!existsSync(marker));

  // Nor does one that cannot be removed.
  mkdirSync(marker);
  utimesSync(marker, 0, 0);
  await rotateCookieKeys(stateDir, { engine: 'wasm' });
  assert.deepEqual(cookieKeysOnDisk(stateDir), ringAfter(firstKey, 2));
});

for (const engine of ENGINES) {
  test(`a server on the ${engine} engine repairs a reseed only once it stands still`, async (t) => {
    const { stateDir } = await freshState();
    await rotate(stateDir);
    const server = new Responder(await loadCore(engine), { stateDir, warn: assert.fail });
    t.after(() => server.close());
    const now = Date.now();
    server.refresh(now, 0);

    writeFileSync(ringPath(stateDir, 0), Buffer.concat([randomBytes(32), Buffer.of(0)]));
    server.refresh(now, 0);
    assert.ok(existsSync(ringPath(stateDir, 0)), 'it erased the new key');
    server.refresh(now, 0);
    assert.ok(!existsSync(ringPath(stateDir, 0)));
  });

  test(`a server on the ${engine} engine warns once of a write that it cannot finish`, async (t) => {
    const { stateDir } = await freshState();
    mkdirSync(ringPath(stateDir, '.latest.tmp/obstacle'), { recursive: true });
    const notes = [];
    const warn = ({ message }) => notes.push(message);
    const server = new Responder(await loadCore(engine), { stateDir, warn });
    t.after(() => server.close());
    const now = Date.now();
    for (let ms = 0; ms < 3 * MINUTE; ms += MINUTE / 8) server.refresh(now + ms, ms);
    assert.match(notes.join('\n'), /^[^\n]*latest: cannot write it[^\n]*$/);
  });
}
