// publish() while its source changes, its disk fails, it is killed, or another one runs.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { publish } from 'mctiny/server';
import { CLI, ROOT, run } from '../support/programs.mjs';
import { assertServes, assertSound, CHUNK, lookUp, namesIn } from './store-reader.mjs';
import { objectFile, sha256, site, writeFiles } from './store-reader.mjs';

const privateFiles = (store) => fs.readdirSync(join(store, '.mctiny-publish'));
const turnsIn = (store) => privateFiles(store).filter((name) => name.startsWith('turn-'));

/** Calls `hook` before each call of the real function. */
function before(t, name, hook) {
  const real = fs[name];
  let isInHook = false;
  return t.mock.method(fs, name, (...args) => {
    if (!isInHook) {
      isInHook = true;
      try {
        hook(...args);
      } finally {
        isInHook = false;
      }
    }
    return real(...args);
  }).mock;
}

test('a file that is rewritten during any read is published whole, in one version', async (t) => {
  const old = randomBytes(2 * CHUNK);
  for (const fresh of [randomBytes(2 * CHUNK), randomBytes(CHUNK), randomBytes(3 * CHUNK)]) {
    for (let left, at = 1; at <= 4; at++) {
      const { source, store } = site({ file: old });
      left = at;
      const hook = before(t, 'readSync', () => --left === 0 && writeFiles(source, { file: fresh }));
      await publish(source, store);
      hook.restore();
      assertServes(store, { file: fresh });
      assertSound(store);
    }
  }
});

test('a file that never rests fails the run, and keeps its old version', async (t) => {
  const { source, store } = site({ log: 'old' });
  await publish(source, store);
  const hook = before(t, 'readSync', () => fs.appendFileSync(join(source, 'log'), '.'));
  await assert.rejects(publish(source, store), { reason: 'SOURCE_CHANGED', message: /log keeps/ });
  hook.restore();
  assertServes(store, { log: 'old' });
});

test('a link that takes the place of a file or folder during the run is not followed', async (t) => {
  for (const [opened, swapped] of [
    ['a/b/file', 'a/b/file'],
    ['a/b/file', 'a'],
    ['a/b', 'a'],
  ]) {
    const { folder, source, store } = site({ 'a/b/file': 'public' });
    writeFiles(folder, { 'outside/a/b/file': 'private' });
    const hook = before(t, 'openSync', (path) => {
      if (path !== join(source, opened)) return;
      fs.rmSync(join(source, swapped), { recursive: true });
      fs.symlinkSync(join(folder, 'outside', swapped), join(source, swapped));
    });
    await assert.rejects(publish(source, store), { code: 'PUBLISH_FAILED' });
    hook.restore();
    assert.ok(!fs.existsSync(objectFile(store, sha256('private'))));
  }
});

test('a source that cannot be read, or that goes away, takes nothing from the store', async (t) => {
  const files = { 'folder/file': 'one', other: 'two' };
  const { source, store } = site(files);
  await publish(source, store);
  // Root reads everything, unless it gives that up.
  const asUser = process.getuid() === 0 ? ['setpriv', '--bounding-set=-all'] : ['env'];
  for (const name of ['.', 'folder', 'folder/file']) {
    fs.chmodSync(join(source, name), 0);
    const args = [...asUser.slice(1), process.execPath, CLI, 'publish', source, store, '--grace=0'];
    const { status, stderr } = await run(asUser[0], args);
    fs.chmodSync(join(source, name), 0o755);
    assert.equal(status, 111);
    assert.match(stderr, /permission denied.*source/);
    assertServes(store, files);
  }
  before(t, 'openSync', (path) => {
    if (path === join(source, 'other')) fs.renameSync(source, `${source}.away`);
  });
  await assert.rejects(publish(source, store, { graceMs: 0 }), { reason: 'FILE_SYSTEM' });
  assertServes(store, files);
});

test('a write that fails leaves the old version, and no temporary file', async () => {
  const { source, store } = site({ file: 'old' });
  await publish(source, store);
  writeFiles(source, { file: randomBytes(CHUNK) });
  const limited = ['-c', 'ulimit -f 64; exec "$@"', '-', process.execPath, CLI];
  const { status, stderr } = await run('sh', [...limited, 'publish', source, store]);
  assert.equal(status, 111);
  assert.match(stderr, /too large/);
  assertServes(store, { file: 'old' });
  assert.deepEqual(turnsIn(store), []);
});

const OLD = { edited: 'old', 'gone/file': 'gone' };
const NEW = { edited: randomBytes(CHUNK + 1), 'added/file': 'added' };

async function siteToUpdate() {
  const { source, store } = site(OLD);
  await publish(source, store);
  return { source: site(NEW).source, store };
}

test('every change is a rename, and the store is sound before each', async (t) => {
  const { source, store } = await siteToUpdate();
  const hook = before(t, 'renameSync', () => {
    assertSound(store);
    assert.ok([OLD, NEW].some(({ edited }) => sha256(edited) === lookUp(store, '/edited').hash));
  });
  await publish(source, store, { graceMs: 0 });
  assert.ok(hook.callCount() > 12);
  assertServes(store, NEW);
});

/** Publishes in a process of its own, which runs `code` just before its rename of this number. */
function publishUntil(count, code, source, store) {
  const program = `const fs = require('fs'), { renameSync } = fs;
    const [source, store] = process.argv.slice(1);
    let left = ${count};
    fs.renameSync = (...args) => { if (--left === 0) { ${code} } renameSync(...args); };
    require('mctiny/server').publish(source, store, { graceMs: 0 }).catch((e) => console.log(e.reason));`;
  return run(process.execPath, ['-e', program, source, store], { cwd: ROOT });
}

test('a killed publisher neither blocks the next nor leaves anything behind', async () => {
  const kill = "process.kill(process.pid, 'SIGKILL');";
  const first = site(NEW);
  for (const [count, { source, store }] of [
    [1, first],
    [3, await siteToUpdate()],
    [14, await siteToUpdate()],
  ]) {
    assert.equal((await publishUntil(count, kill, source, store)).status, 'SIGKILL');
    const [turn] = turnsIn(store);
    // So that only its death, and not its silence, can end the wait.
    const beat = () => fs.utimesSync(join(store, '.mctiny-publish', turn), new Date(), new Date());
    const beating = setInterval(() => turnsIn(store).includes(turn) && beat(), 100);
    await publish(source, store, { graceMs: 0 }).finally(() => clearInterval(beating));
    assertServes(store, NEW);
    assert.deepEqual([turnsIn(store), namesIn(store, 'objects').length], [[], 5]);
  }
});

test('publishers at once take turns', async () => {
  const { store } = site();
  const versions = [1, 2, 3, 4].map((n) => ({ shared: `${n}`, [`only/${n}`]: randomBytes(CHUNK) }));
  let last;
  await Promise.all(
    versions.map(async (files) => {
      await publish(site(files).source, store, { graceMs: 0 });
      assertServes(store, (last = files));
    }),
  );
  assertServes(store, last);
});

test('a publisher that was taken for dead can change nothing when it wakes', async () => {
  const rival = site({ edited: 'rival', 'gone/file': 'gone' }).source;
  const sleepThroughRival = `
    const folder = store + '/.mctiny-publish/';
    for (const name of fs.readdirSync(folder)) fs.utimesSync(folder + name, 1, 1);
    const command = ${JSON.stringify([CLI, 'publish', rival])};
    require('child_process').execFileSync(process.execPath, [...command, store]);`;
  for (const count of [2, 18]) {
    const { source, store } = await siteToUpdate();
    const { stdout, stderr } = await publishUntil(count, sleepThroughRival, source, store);
    assert.equal(stdout, 'SUPERSEDED\n', stderr);
    assertServes(store, { edited: 'rival', 'gone/file': 'gone' });
  }
});

test('a signal ends the work, and the wait for a turn', async () => {
  const { source, store } = await siteToUpdate();
  const [working, waiting] = [new AbortController(), new AbortController()];
  const runs = [working, waiting].map(({ signal }) =>
    assert.rejects(publish(source, store, { signal }), { code: 'ABORTED' }),
  );
  waiting.abort();
  working.abort();
  await Promise.all(runs);
  assertServes(store, OLD);
  assert.deepEqual(turnsIn(store), []);
});
