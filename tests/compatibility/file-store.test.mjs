// A store of version 1, as it was first written. Servers and replicas depend on each of its bytes.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { publish } from 'mctiny/server';
import { namesIn, site } from '../files/store-reader.mjs';
import { assertSame, bytesOf, clientOf } from '../files/support.mjs';
import { CLI, makeIdentity, output, ROOT, startServer } from '../support/programs.mjs';
import { temporaryFolder } from '../support/programs.mjs';
import { bytes } from './releases.mjs';

const packed = readFileSync(join(ROOT, 'tests/compatibility/fixtures/file-store-v1.json.gz'));
const [sourceFiles, storeFiles] = ['source', 'store'].map((part) => {
  const files = Object.entries(JSON.parse(gunzipSync(packed))[part]);
  return Object.fromEntries(files.map(([name, content]) => [name, bytes(content)]));
});

/** What `mctiny get` of 2.0.0 leaves of `/two chunks.bin` when it is stopped. */
const PARTIAL_FILE = [
  '.mctiny-a7c35c91876fff7b',
  'cc38d1c2da8c2c59a6346bc1e76a3d38e1eb407a84d443973ad4d7344fcfa63c',
  '0a1b2c3d-4242-0123456789ab',
  'part',
].join('.');

test('the stored store is served', async (t) => {
  const identity = await makeIdentity();
  const flags = ['--files', site(storeFiles).source];
  const server = await startServer(identity.stateDir, { flags });
  t.after(() => server.stop());

  await t.test('with each of its files', async (t) => {
    const client = await clientOf(t, server.url, identity);
    for (const [name, content] of Object.entries(sourceFiles))
      assertSame(await bytesOf(client.download(`/${name}`)), content, name);
  });

  await t.test("and `mctiny get` goes on from an earlier release's unfinished file", async () => {
    const [cwd, name] = [temporaryFolder(), 'two chunks.bin'];
    writeFileSync(join(cwd, PARTIAL_FILE), sourceFiles[name].subarray(0, 100_001));
    utimesSync(join(cwd, PARTIAL_FILE), 0, 0);
    const args = [CLI, 'get', identity.publicKeyPath, server.url, '--path', name];
    assert.match(await output(process.execPath, args, { cwd }), /resumed at 100,000/);
    assert.deepEqual(readdirSync(cwd), [name]);
    assertSame(readFileSync(join(cwd, name)), sourceFiles[name]);
  });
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
