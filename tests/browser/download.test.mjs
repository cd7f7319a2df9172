// `client.download` in Chromium.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startTestServer } from 'mctiny/testing';
import { addSparseFile, CHUNK, noise, sha256, storeOf } from '../files/support.mjs';
import { launchChromium, libraryFiles, newPage, serveFiles } from './support.mjs';

const CONTENT = noise(3 * CHUNK + 1);
const LARGE_CHUNKS = Math.ceil(200e6 / CHUNK);

let browser, store;
before(async () => {
  [browser, store] = await Promise.all([launchChromium(), storeOf({ file: CONTENT })]);
  addSparseFile(store, '/large', LARGE_CHUNKS, Buffer.from('end'));
});
after(() => browser?.close());

async function clientInPage(t, webTransport, relayTransport) {
  const server = await startTestServer({ files: store, webTransport });
  const site = await serveFiles(libraryFiles());
  t.after(() => Promise.all([server.close(), site.close()]));
  const page = await newPage(t, browser);
  await page.goto(site.url);
  const { relayUrl, serverKeyUrl, fingerprint } = server;
  const client = await page.evaluateHandle(
    async ({ relayUrl, serverKeyUrl, fingerprint, relayTransport }) => {
      const { createClient, loadServerKey } = await import('/mctiny.mjs');
      const serverKey = await loadServerKey(serverKeyUrl, { fingerprint });
      return createClient(relayUrl, { serverKey, relayTransport, timeoutMs: 90_000 });
    },
    { relayUrl, serverKeyUrl, fingerprint, relayTransport },
  );
  return { page, client };
}

for (const [way, ...options] of [
  ['through mctiny-relay', true, 'webtransport'],
  ["on the app's own port", false],
]) {
  test(`a page downloads ${way}`, async (t) => {
    const { client } = await clientInPage(t, ...options);
    const results = await client.evaluate(async (client) => {
      const describe = async (response) => {
        const digest = await crypto.subtle.digest('SHA-256', await response.arrayBuffer());
        return [response instanceof Response, response.status, new Uint8Array(digest).toHex()];
      };
      return [
        await describe(await client.download('/file')),
        await describe(await client.download('/file', { headers: { range: 'bytes=300000-' } })),
        await describe(await client.download('/none')),
      ];
    });
    assert.deepEqual(results, [
      [true, 200, sha256(CONTENT)],
      [true, 206, sha256(CONTENT.subarray(300_000))],
      [true, 404, sha256('')],
    ]);
  });
}

test("200 MB reach a page that pauses, and the page's memory stays bounded", async (t) => {
  const { page, client } = await clientInPage(t, true, 'websocket');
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
