import assert from 'node:assert/strict';
import { test } from 'node:test';
import { clientInPage } from '../browser/file-client.mjs';
import { launchChromium } from '../browser/support.mjs';
import { addSparseFile, CHUNK, sha256, storeOf } from '../files/support.mjs';

const LARGE_CHUNKS = Math.ceil(200e6 / CHUNK);

test("200 MB reach a page that pauses, and the page's memory stays bounded", async (t) => {
  const [browser, store] = await Promise.all([launchChromium(), storeOf({})]);
  const [tail, zeros] = [Buffer.from('end'), Buffer.alloc(LARGE_CHUNKS * CHUNK)];
  addSparseFile(store, '/large', LARGE_CHUNKS, tail, sha256(Buffer.concat([zeros, tail])));
  const { page, client } = await clientInPage(t, browser, store, true, 'websocket');
  t.after(() => browser.close());
  const devtools = await page.context().newCDPSession(page);
  async function heldBytes() {
    await devtools.send('HeapProfiler.collectGarbage');
    const { usedSize, backingStorageSize } = await devtools.send('Runtime.getHeapUsage');
    return usedSize + backingStorageSize;
  }
  const reader = await client.evaluateHandle(async (client) =>
    (await client.download('/large')).body.getReader(),
  );
  const readSome = () =>
    reader.evaluate(async (reader) => {
      let length = 0;
      for (let next; length < 50e6 && !(next = await reader.read()).done;)
        length += next.value.length;
      await new Promise((resolve) => setTimeout(resolve, 300));
      return length;
    });
  const before = await heldBytes();
  let total = 0;
  for (let length; (length = await readSome()) > 0; total += length) {
    const growth = (await heldBytes()) - before;
    t.diagnostic(`the page holds ${(growth / 1e6).toFixed(1)} MB more`);
    assert.ok(growth < 24e6, `${growth}`);
  }
  assert.equal(total, LARGE_CHUNKS * CHUNK + 3);
});
