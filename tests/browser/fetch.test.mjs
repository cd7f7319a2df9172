// An Express app, called with `client.fetch` from Chromium.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { startTestServer } from 'mctiny/testing';
import { assertLikeNode } from '../fetch/oracle.mjs';
import { startOrigin } from '../fetch/origin.mjs';
import { createApp, USES } from '../fetch/express-app.mjs';
import { launchChromium, libraryFiles, newPage, serveFiles } from './support.mjs';

let browser;
before(async () => (browser = await launchChromium()));
after(() => browser?.close());

const WAYS = {
  'through mctiny-relay': { webTransport: true, relayTransport: 'webtransport' },
  "on the app's own port": { webTransport: false },
};

for (const [way, { webTransport, relayTransport }] of Object.entries(WAYS)) {
  test(`fetch ${way}`, async (t) => {
    const app = createApp();
    const names = new Map();
    const server = await startTestServer({
      webTransport,
      clients: (fingerprint) => names.get(fingerprint),
      onStream: (socket) => app.emit('connection', socket),
    });
    const site = await serveFiles(libraryFiles());
    t.after(() => Promise.all([server.close(), site.close()]));
    const page = await newPage(t, browser);
    await page.goto(site.url);

    const { relayUrl, serverKeyUrl, fingerprint } = server;
    const caller = await page.evaluateHandle(
      async ({ relayUrl, serverKeyUrl, fingerprint, relayTransport }) => {
        const { createClient, generateClientKey, loadServerKey } = await import('/mctiny.mjs');
        const serverKey = await loadServerKey(serverKeyUrl, { fingerprint });
        const clientKey = await generateClientKey();
        const client = createClient(relayUrl, { serverKey, clientKey, relayTransport });
        await client.session();
        return { client, fingerprint: clientKey.fingerprint };
      },
      { relayUrl, serverKeyUrl, fingerprint, relayTransport },
    );
    const client = await caller.getProperty('client');

    await t.test('loads its parser at first use, and is refused while unknown', async () => {
      assert.ok(!site.requests.includes('/mctiny-http.wasm'));
      const code = await client.evaluate((client) => client.fetch('/').catch(({ code }) => code));
      assert.equal(code, 'NOT_AUTHORIZED');
    });
    names.set(await caller.evaluate(({ fingerprint }) => fingerprint), 'alice');
    for (const [name, { run, check }] of Object.entries(USES))
      await t.test(name, async () => check(await client.evaluate(run)));
  });
}

test("fetch in a page gives what Node's own does", async (t) => {
  const origin = await startOrigin();
  const cases = readFileSync(new URL('../fetch/cases.mjs', import.meta.url));
  const site = await serveFiles({ ...libraryFiles(), '/cases.mjs': cases });
  t.after(() => Promise.all([origin.close(), site.close()]));
  const page = await newPage(t, browser);
  await page.goto(site.url);
  const { base, options, server } = origin;
  const outcomes = await page.evaluate(
    async ([base, hosts, relayUrl, fingerprint]) => {
      const { fetch } = (await import('/mctiny.mjs')).createClient(relayUrl, {
        fingerprint,
        hosts,
      });
      return (await import('/cases.mjs')).outcomesOf(fetch, base);
    },
    [base, options.hosts, server.relayUrl, server.fingerprint],
  );
  // Chromium gives scripts no decoder for it. So the client never asks for it, and refuses it.
  await assertLikeNode(t, base, outcomes, { 'response: br': 'TypeError' });
});
