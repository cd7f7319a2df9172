// `client.download` in Chromium.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { CHUNK, noise, sha256, storeOf } from '../files/support.mjs';
import { clientInPage } from './file-client.mjs';
import { launchChromium } from './support.mjs';

const CONTENT = noise(3 * CHUNK + 1);

let browser, store;
before(async () => {
  [browser, store] = await Promise.all([launchChromium(), storeOf({ file: CONTENT })]);
});
after(() => browser?.close());

for (const [way, ...options] of [
  ['through mctiny-relay', true, 'webtransport'],
  ["on the app's own port", false],
]) {
  test(`a page downloads ${way}`, async (t) => {
    const { client } = await clientInPage(t, browser, store, ...options);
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
