// The order in which publish() flushes. A power failure may undo whatever has not been flushed.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { test } from 'node:test';
import { publish } from 'mctiny/server';
import { temporaryFolder } from '../support/programs.mjs';
import { assertServes, CHUNK, site } from './store-reader.mjs';

const inodeOf = (path) => fs.statSync(path).ino;

/**
 * Follows which contents and names of a store are in memory alone, and checks before each rename
 * that nothing it relies on is among them. `hooks.flush` comes before each flush.
 */
function watchDisk(t, store) {
  const [unflushed, hooks] = [new Set(), { flush() {} }];
  const { openSync, renameSync } = fs;
  const { open } = fs.promises;
  const pending = (area) =>
    ['', ...fs.readdirSync(store, { recursive: true })].filter(
      (name) => area.test(name) && unflushed.has(inodeOf(join(store, name))),
    );
  t.mock.method(fs, 'openSync', (path, flags) => {
    const fd = openSync(path, flags);
    if (flags === 'wx') unflushed.add(inodeOf(path));
    return fd;
  });
  t.mock.method(fs, 'renameSync', (from, to) => {
    const [source, target] = [from, to].map((path) => relative(store, path));
    const isRecord = /^paths\/..\/./.test(target);
    if (isRecord || target === 'mctiny-store') assert.ok(!unflushed.has(inodeOf(from)), target);
    if (target === 'objects') assert.deepEqual(pending(/^$|^mctiny-store/), []);
    if (isRecord || target.endsWith('objects-1')) assert.deepEqual(pending(/^objects/), []);
    if (source.startsWith('objects/')) assert.deepEqual(pending(/^paths/), []);
    renameSync(from, to);
    for (const path of [from, to]) unflushed.add(inodeOf(dirname(path)));
  });
  t.mock.method(fs.promises, 'open', async (path, flags) => {
    const handle = await open(path, flags);
    handle.sync = async () => {
      hooks.flush(relative(store, path));
      unflushed.delete(inodeOf(path));
    };
    return handle;
  });
  return { hooks, assertAllFlushed: () => assert.deepEqual(pending(/^(?!\.)/), []) };
}

const OLD = { edited: 'old', 'gone/file': 'gone' };
const NEW = { edited: randomBytes(CHUNK + 1), 'added/file': 'added' };

test('each step is on the disk before the next, and the last before the run ends', async (t) => {
  const { store } = site();
  const disk = watchDisk(t, store);
  for (const files of [OLD, NEW]) {
    await publish(site(files).source, store, { graceMs: 0 });
    disk.assertAllFlushed();
    assertServes(store, files);
  }
});

test('a flush that fails ends the run, and the next flushes what that one left', async (t) => {
  const { store } = site();
  const disk = watchDisk(t, store);
  const [before, after] = [OLD, NEW].map((files) => site(files).source);
  for (const [area, served] of [
    ['objects', OLD],
    ['paths', NEW],
  ]) {
    await publish(before, store, { graceMs: 0 });
    disk.hooks.flush = (name) => {
      if (name.startsWith(area)) throw new Error('i/o error');
    };
    await assert.rejects(publish(after, store), { reason: 'FILE_SYSTEM', message: /i\/o error/ });
    assertServes(store, served);
    disk.hooks.flush = () => {};
    await publish(after, store);
    disk.assertAllFlushed();
  }
});

test('many files take one flush of the file system, or else one each', async (t) => {
  const files = Object.fromEntries(Array.from({ length: 600 }, (_, i) => [i, `${i}`]));
  const { source } = site(files);
  const { PATH } = process.env;
  t.after(() => (process.env.PATH = PATH));
  let flushedObjects;
  const { open } = fs.promises;
  t.mock.method(fs.promises, 'open', async (path, flags) => {
    if (/\/objects\/..\/./.test(path)) flushedObjects++;
    return Object.assign(await open(path, flags), { sync: async () => {} });
  });
  const isLinux = process.platform === 'linux';
  for (const status of [0, 1, 'missing']) {
    const [commands, { store }] = [temporaryFolder(), site()];
    const script = `#!/bin/sh\necho "$1" "${store}"/[op]* >> "$0.log"; exit ${status}`;
    if (status !== 'missing') fs.writeFileSync(join(commands, 'sync'), script, { mode: 0o755 });
    [process.env.PATH, flushedObjects] = [commands, 0];
    await publish(source, store);
    assertServes(store, files);
    assert.equal(flushedObjects, isLinux && status === 0 ? 0 : 601);
    // Once, when there are objects and no records yet.
    if (isLinux && status === 0)
      assert.equal(fs.readFileSync(join(commands, 'sync.log'), 'utf8'), `-f ${store}/objects\n`);
  }
});
