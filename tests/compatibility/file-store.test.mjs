// A store of version 1, as it was first written. Servers and replicas depend on each of its bytes.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { publish } from 'mctiny/server';
import { namesIn, site } from '../files/store-reader.mjs';
import { ROOT } from '../support/programs.mjs';
import { bytes } from './releases.mjs';

const packed = readFileSync(join(ROOT, 'tests/compatibility/fixtures/file-store-v1.json.gz'));
const [sourceFiles, storeFiles] = ['source', 'store'].map((part) => {
  const files = Object.entries(JSON.parse(gunzipSync(packed))[part]);
  return Object.fromEntries(files.map(([name, content]) => [name, bytes(content)]));
});

test('publishing to the stored store finds nothing to change', async () => {
  const [{ source }, { source: store }] = [site(sourceFiles), site(storeFiles)];
  const { files, changed, removedRecords, removedObjects } = await publish(source, store, {
    graceMs: 0,
  });
  assert.deepEqual([files, changed, removedRecords, removedObjects], [4, 0, 0, 0]);
});

test('a new store of the same files has the same bytes', async () => {
  const { source, store } = site(sourceFiles);
  await publish(source, store);
  const names = ['objects', 'paths'].flatMap((area) =>
    namesIn(store, area).map((name) => `${area}/${name.slice(0, 2)}/${name.slice(2)}`),
  );
  const read = (name) => [name, Uint8Array.from(readFileSync(join(store, name)))];
  assert.deepEqual(Object.fromEntries(['mctiny-store', ...names].map(read)), storeFiles);
});
