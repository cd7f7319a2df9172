// A store of 100,000 files. The times are reported; what is asserted is how much work is done.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { publish } from 'mctiny/server';
import { assertServes, site, writeFiles } from '../files/store-reader.mjs';

const COUNT = 100_000;

test('100,000 files are published, and a later run reads only the one that changed', async (t) => {
  // Half of them share one folder.
  const nameOf = (i) => (i % 2 ? `flat/${i}.txt` : `tree/${i % 1000}/${i}.txt`);
  const files = Object.fromEntries(Array.from({ length: COUNT }, (_, i) => [nameOf(i), `${i}`]));
  const { source, store } = site(files);
  // A file that was written within two seconds is read again by the next run.
  await sleep(2100);
  async function timed(what) {
    const start = performance.now();
    const result = await publish(source, store);
    t.diagnostic(`${what}: ${((performance.now() - start) / 1000).toFixed(1)} s`);
    return result;
  }
  assert.equal((await timed('the first run')).changed, COUNT);

  files[nameOf(1)] = 'changed';
  writeFiles(source, { [nameOf(1)]: 'changed' });
  const [opened, { openSync }] = [[], fs];
  fs.openSync = (path, ...rest) => {
    if (/\.txt$|\/objects\//.test(path)) opened.push(path);
    return openSync(path, ...rest);
  };
  const { changed } = await timed('with one change').finally(() => (fs.openSync = openSync));
  assert.deepEqual([changed, opened], [1, [join(source, nameOf(1))]]);
  assertServes(store, files);
});
