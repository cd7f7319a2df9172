// Streams from a page in Chromium, through the relay to a Node server.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { serve } from 'mctiny/server';
import { makeIdentity, startRelay } from '../support/programs.mjs';
import { forbidOvertaking, launchChromium, libraryFiles, newPage, serveFiles } from './support.mjs';

const FLAGS = ['--streams'];
const sockets = [];
let browser, server, relay, site, fingerprint;

before(async () => {
  const identity = await makeIdentity();
  ({ fingerprint } = identity);
  const onStream = (socket) => sockets.push(socket.pipe(socket));
  server = await serve({ stateDir: identity.stateDir, onStream });
  relay = await startRelay(server.port, { flags: FLAGS });
  site = await serveFiles({ ...libraryFiles(), '/key': readFileSync(identity.publicKeyPath) });
  browser = await launchChromium();
});
after(() =>
  Promise.all([browser?.close(), relay?.stop('SIGKILL'), server?.close(), site?.close()]),
);

/** Leaves a session in the page's `session`. */
async function connectedPage(t, relayTransport, pageOptions) {
  const page = await newPage(t, browser, pageOptions);
  await page.goto(site.url);
  if (!relayTransport) await page.evaluate(forbidOvertaking);
  const transport = await page.evaluate(
    async ({ url, fingerprint, relayTransport }) => {
      const { connect, loadServerKey } = await import('/mctiny.mjs');
      const serverKey = await loadServerKey('/key', { fingerprint });
      window.session = await connect(url, { serverKey, relayTransport });
      return window.session.stats.transport;
    },
    { url: relay.url, fingerprint, relayTransport },
  );
  assert.equal(transport, relayTransport ?? 'webtransport');
  return page;
}

for (const transport of ['webtransport', 'websocket']) {
  test(`over ${transport}, a stream echoes 6 MB while its relay is replaced`, async (t) => {
    const page = await connectedPage(t, transport);
    await page.exposeFunction('replaceRelay', async () => {
      await relay.stop();
      relay = await startRelay(server.port, { port: relay.port, flags: FLAGS });
    });
    const before = server.stats().streams.reattached;
    const digest = await page.evaluate(async () => {
      const { readable, writable, closed } = await window.session.openStream();
      const echoed = new Response(readable).arrayBuffer();
      const writer = writable.getWriter();
      for (let i = 0; i < 60; i++) {
        const replaced = i === 30 && window.replaceRelay();
        await writer.write(new Uint8Array(100_000).fill(i));
        await replaced;
      }
      await writer.close();
      await closed;
      return Array.from(new Uint8Array(await crypto.subtle.digest('SHA-256', await echoed)));
    });
    const expected = createHash('sha256');
    for (let i = 0; i < 60; i++) expected.update(Buffer.alloc(100_000, i));
    assert.deepEqual(digest, [...expected.digest()]);
    assert.ok(server.stats().streams.reattached > before);
  });
}

test("a page that calls itself Safari carries its streams on WebSocket, and Chromium's does not", async (t) => {
  const safari =
    'Mozilla/5.0 (Macintosh) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/26.4 Safari/605.1.15';
  for (const userAgent of [safari, undefined]) {
    const page = await connectedPage(t, undefined, { userAgent });
    const webSockets = await page.evaluate(async () => {
      let count = 0;
      window.triedWebTransport = false;
      window.WebSocket = new Proxy(WebSocket, {
        construct(Real, args) {
          const socket = new Real(...args);
          count++;
          return socket;
        },
      });
      await window.session.openStream();
      return count;
    });
    assert.equal(webSockets > 0, userAgent === safari);
  }
});

test('a page hears of an abort and of a closed session, and has no sockets', async (t) => {
  const page = await connectedPage(t, 'websocket');
  await page.exposeFunction('destroyLatest', () => void sockets.at(-1).destroy());
  const codes = await page.evaluate(async () => {
    const { session } = window;
    const codeOf = (promise) => promise.catch(({ code }) => code);
    const [kept, destroyed] = [await session.openStream(), await session.openStream()];
    await destroyed.writable.getWriter().write(Uint8Array.of(1));
    await destroyed.readable.getReader().read();
    await window.destroyLatest();
    const early = [await codeOf(destroyed.closed), await codeOf(session.openSocket())];
    session.close();
    return [...early, await codeOf(kept.closed)];
  });
  assert.deepEqual(codes, ['STREAM_RESET', 'INVALID_ARGUMENT', 'CLOSED']);
});
