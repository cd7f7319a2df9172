// The package's browser entry, used directly by a plain page in Chromium.
import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { after, before, test } from 'node:test';
import { createServer } from 'node:tls';
import { openTicket } from 'mctiny/server';
import { makeCertificate } from '../support/certificate.mjs';
import { startRelay } from '../support/programs.mjs';
import {
  assertAgreed,
  BLANK_PAGE,
  exchangeWith,
  forbidOvertaking,
  launchChromium,
  libraryFiles,
  newPage,
  serveFiles,
  startBackend,
} from './support.mjs';

let browser, backend;
before(async () => ([browser, backend] = await Promise.all([launchChromium(), startBackend()])));
after(() => Promise.all([browser?.close(), backend?.stop()]));

async function openSite(t, { files, policy, context } = {}) {
  const site = await serveFiles(
    {
      ...libraryFiles(),
      '/server-key': backend.serverKey,
      '/app.js': `import * as mctiny from './mctiny.mjs';
        export const exchange = (target) => (${exchangeWith})(mctiny, target);`,
      '/app-worker.js': `import { exchange } from './app.js';
        onmessage = async ({ data }) => postMessage(await exchange(data));`,
      ...files,
    },
    policy && { 'content-security-policy': policy },
  );
  t.after(site.close);
  const page = await newPage(t, browser, context);
  await page.goto(site.url);
  return { page, site };
}

const target = (changes) => ({
  relay: backend.relay.url,
  fingerprint: backend.fingerprint,
  ...changes,
});

const ANY_TRANSPORT = { relayTransport: undefined };

const exchange = (page, changes) =>
  page.evaluate(async (target) => (await import('/app.js')).exchange(target), target(changes));

function assertFailed(result, code, ...phrases) {
  assert.equal(result.code, code, result.message);
  assert.ok(result.ours, 'it is not a McTinyError');
  for (const phrase of phrases) assert.ok(result.message.includes(phrase), result.message);
}

test('a plain page', async (t) => {
  const { page, site } = await openSite(t);
  const { stateDir, relay } = backend;

  await t.test('gets the key that is in its ticket, in both modes', async () => {
    await page.evaluate(forbidOvertaking);
    for (const [mode, packets] of Object.entries({ hybrid: 975, mceliece: 971 })) {
      const result = await exchange(page, { options: { mode, ...ANY_TRANSPORT } });
      await assertAgreed(result, stateDir);
      assert.equal(result.packetsReceived, packets);
    }
    await page.evaluate('allowOvertaking()');
  });

  await t.test('proves a client key that it made, stored and loaded again', async () => {
    const { client, ticket, proof, reply } = await page.evaluate(async ({ relay, fingerprint }) => {
      const mctiny = await import('/mctiny.mjs');
      const made = await mctiny.generateClientKey();
      const clientKey = await mctiny.loadClientKey(made.toText());
      const serverKey = await mctiny.loadServerKey('/server-key', { fingerprint });
      (await mctiny.connect(relay, { serverKey, clientKey })).close();
      const session = await mctiny.connect(relay, { serverKey, clientKey });
      const reply = new TextDecoder().decode(await session.request('ping'));
      const proof = [...session.prove('test')];
      return { client: made.fingerprint, ticket: [...session.ticket], proof, reply };
    }, target());
    const opened = await openTicket(stateDir, Uint8Array.from(ticket), {
      clients: { page: client },
    });
    assert.ok(opened.verify(Uint8Array.from(proof), 'test'));
    assert.deepEqual([opened.client.name, reply], ['page', 'ping']);
  });

  await t.test('resumes a saved client after a reload, with no exchange', async () => {
    const visit = () =>
      page.evaluate(async ({ relay, fingerprint }) => {
        const mctiny = await import('/mctiny.mjs');
        const serverKey = await mctiny.loadServerKey('/server-key', { fingerprint });
        const resume = Uint8Array.from(JSON.parse(sessionStorage.saved ?? '[]'));
        const client = mctiny.createClient(relay, { serverKey, resume });
        const reply = new TextDecoder().decode(await client.request('ping'));
        const { key, stats } = await client.session();
        sessionStorage.saved = JSON.stringify([...(await client.save())]);
        return { reply, key: [...key], packets: stats.packetsReceived };
      }, target());
    const first = await visit();
    assert.deepEqual([first.reply, first.packets], ['ping', 975]);
    await page.reload();
    assert.deepEqual(await visit(), { ...first, packets: 0 });
  });

  await t.test("fetches the server's key once, even across a reload", async () => {
    await page.reload();
    const result = await exchange(page, { options: { relayTransport: 'websocket' } });
    await assertAgreed(result, stateDir, 'websocket');
    assert.equal(site.requests.filter((path) => path === '/server-key').length, 1);
  });

  await t.test('replaces a damaged copy of that key', async () => {
    await page.evaluate(async () => {
      const cache = await caches.open((await caches.keys())[0]);
      await cache.put((await cache.keys())[0], new Response('damaged'));
    });
    await assertAgreed(await exchange(page), stateDir);
    assert.equal(site.requests.filter((path) => path === '/server-key').length, 2);
  });

  await t.test('keeps its event loop turning while a key is made', async () => {
    const turns = await page.evaluate(async () => {
      const pool = new (await import('/mctiny.mjs')).KeyPool({ size: 1 });
      let turns = 0;
      for (; pool.available === 0; turns++) await new Promise((resolve) => setTimeout(resolve));
      pool.close();
      return turns;
    });
    // Made on this thread, it would take a single turn.
    assert.ok(turns > 5, `${turns} turns`);
  });

  await t.test(
    'gets a public key and a shared key from the key worker, and no secret key or seed',
    async () => {
      await page.reload();
      const { crossed, key } = await page.evaluate(async ({ relay, fingerprint }) => {
        const buffersIn = (value) =>
          ArrayBuffer.isView(value) || value instanceof ArrayBuffer
            ? [new Uint8Array(value.buffer ?? value)]
            : Object.values(typeof value === 'object' ? { ...value } : {}).flatMap(buffersIn);
        const workers = [];
        globalThis.Worker = class extends Worker {
          constructor(...args) {
            super(...args);
            this.crossed = [];
            this.addEventListener('message', ({ data }) => this.note(data));
            workers.push(this);
          }
          note(message) {
            for (const bytes of buffersIn(message))
              this.crossed.push(bytes.length === 32 ? [...bytes] : bytes.length);
          }
          postMessage(message, transfer) {
            this.note(message);
            this.makesKeys ||= message.method === 'makeKey';
            super.postMessage(message, transfer);
          }
        };
        const mctiny = await import('/mctiny.mjs');
        const serverKey = await mctiny.loadServerKey('/server-key', { fingerprint });
        // In this mode the session's key is the shared key itself.
        const session = await mctiny.connect(relay, { serverKey, mode: 'mceliece' });
        return { crossed: workers.find((each) => each.makesKeys).crossed, key: [...session.key] };
      }, target());
      const [publicKeyBytes, ciphertextBytes] = [1_047_319, 226];
      assert.deepEqual(crossed, [publicKeyBytes, ciphertextBytes, key]);
    },
  );

  await t.test('runs inside a worker of its own', async () => {
    const result = await page.evaluate((target) => {
      const worker = new Worker('/app-worker.js', { type: 'module' });
      worker.postMessage(target);
      return new Promise((resolve, reject) => {
        worker.onmessage = ({ data }) => resolve(data);
        worker.onerror = ({ message }) => reject(new Error(message));
      });
    }, target());
    await assertAgreed(result, stateDir);
  });

  await t.test('pins the certificates that it is given', async () => {
    const pinned = (certificateHashes) =>
      exchange(page, {
        relay: `https://127.0.0.1:${relay.port}/`,
        options: { certificateHashes, relayTransport: 'webtransport' },
      });
    await assertAgreed(await pinned(relay.certificateHashes), stateDir);
    assertFailed(await pinned(['0'.repeat(64)]), 'RELAY_UNREACHABLE', 'certificateHashes');
  });

  await t.test("hears the relay's refusal on both transports", async () => {
    for (const relayTransport of ['webtransport', 'websocket']) {
      const changes = { relay: `${relay.url}nowhere`, options: { relayTransport } };
      assertFailed(await exchange(page, changes), 'RELAY_REFUSED', 'unknown-upstream');
    }
  });

  await t.test('is told that it cannot use UDP', async () => {
    const result = await exchange(page, { relay: backend.server.url });
    assertFailed(result, 'INVALID_ARGUMENT', 'URL of a relay');
  });

  await t.test('goes on with a session after the relay has restarted', async () => {
    const first = await startRelay(backend.server.port);
    t.after(() => first.stop());
    const session = await page.evaluateHandle(
      async ({ relay, fingerprint }) => {
        const { connect, loadServerKey } = await import('/mctiny.mjs');
        return connect(relay, { serverKey: await loadServerKey('/server-key', { fingerprint }) });
      },
      target({ relay: first.url }),
    );
    await first.stop();
    const second = await startRelay(backend.server.port, { port: first.port });
    t.after(() => second.stop('SIGKILL'));
    const reply = await session.evaluate(async (session) => [...(await session.request('ab'))]);
    assert.deepEqual(reply, [97, 98]);
  });

  await t.test('falls back to WebSocket where UDP is blocked', async () => {
    const blackHole = createSocket('udp4').bind(0, '127.0.0.1');
    await once(blackHole, 'listening');
    t.after(() => blackHole.close());
    const tried = once(blackHole, 'message');
    const { certificateHashes } = relay;
    // A page that has reached the relay before would try the port that it remembers.
    await page.reload();
    await page
      .context()
      .route('**/.well-known/mctiny-relay', (route) =>
        route.fulfill({ json: { webTransportPort: blackHole.address().port, certificateHashes } }),
      );
    await assertAgreed(await exchange(page, { options: ANY_TRANSPORT }), stateDir, 'websocket');
    await tried;
  });
});

test('a session may be used and closed after its page has gone, as a finaliser does', async (t) => {
  const { page } = await openSite(t);
  await page.evaluate(async ({ relay, fingerprint }) => {
    const frame = Object.assign(document.createElement('iframe'), { src: '/index.html' });
    await new Promise((resolve) => document.body.append(Object.assign(frame, { onload: resolve })));
    const { connect, loadServerKey } = await frame.contentWindow.eval("import('/mctiny.mjs')");
    const serverKey = await loadServerKey('/server-key', { fingerprint });
    const session = await connect(relay, { serverKey, relayTransport: 'webtransport' });
    frame.remove();
    session.request('late').catch(() => undefined);
    await new Promise((resolve) => setTimeout(resolve));
    session.close();
  }, target());
  await assertAgreed(await exchange(page), backend.stateDir);
});

test('WebTransport reaches a relay that is behind a TLS proxy', async (t) => {
  const proxy = createServer(await makeCertificate(), (socket) =>
    pipeline(socket, connect(backend.relay.port, '127.0.0.1'), socket, () => {}),
  );
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.after(() => proxy.close());
  const { page } = await openSite(t, { context: { ignoreHTTPSErrors: true } });
  const relay = `https://127.0.0.1:${proxy.address().port}/`;
  const options = { relayTransport: 'webtransport' };
  await assertAgreed(await exchange(page, { relay, options }), backend.stateDir);
});

test('a Content Security Policy', async (t) => {
  const { port, certificateHashes } = backend.relay;
  const relay = `https://127.0.0.1:${port}`;

  await t.test("of 'self', 'wasm-unsafe-eval' and the relay is enough", async (t) => {
    const { page } = await openSite(t, {
      policy: `default-src 'self' 'wasm-unsafe-eval' ${relay}`,
    });
    const result = await exchange(page, { relay, options: { certificateHashes } });
    await assertAgreed(result, backend.stateDir);
  });

  const trustedTypes = `default-src 'self' 'wasm-unsafe-eval' ${relay}; require-trusted-types-for 'script'`;

  await t.test('may require Trusted Types', async (t) => {
    const { page } = await openSite(t, { policy: `${trustedTypes}; trusted-types mctiny` });
    const result = await exchange(page, { relay, options: { certificateHashes } });
    await assertAgreed(result, backend.stateDir);
  });

  await t.test('that lists other Trusted Types gives an error that names ours', async (t) => {
    const { page } = await openSite(t, { policy: `${trustedTypes}; trusted-types other` });
    assertFailed(await exchange(page), 'ENGINE_UNAVAILABLE', "list 'mctiny' in trusted-types");
  });

  await t.test("without 'wasm-unsafe-eval' gives an error that says so", async (t) => {
    const { page } = await openSite(t, { policy: `default-src 'self' ${relay}` });
    assertFailed(await exchange(page), 'ENGINE_UNAVAILABLE', "allow 'wasm-unsafe-eval'");
  });

  await t.test('that forbids workers gives an error that names the worker', async (t) => {
    const { page } = await openSite(t, { policy: "worker-src 'none'" });
    const result = await exchange(page);
    assertFailed(result, 'ENGINE_UNAVAILABLE', 'mctiny-worker.js', 'Content Security Policy');
    assert.doesNotMatch(result.message, /wasm-unsafe-eval/);
  });
});

test('the library works from another origin that allows it', async (t) => {
  const cdn = await serveFiles(libraryFiles(), { 'access-control-allow-origin': '*' });
  t.after(cdn.close);
  const { page, site } = await openSite(t, {
    files: { '/mctiny.mjs': `export * from '${cdn.url}mctiny.mjs';` },
  });
  await assertAgreed(await exchange(page), backend.stateDir);
  assert.ok(!site.requests.some((path) => /worker|wasm/.test(path)));
});

for (const name of ['mctiny.wasm', 'mctiny-worker.js']) {
  const answers = { 404: undefined, HTML: { type: 'text/html', body: BLANK_PAGE } };
  for (const [what, answer] of Object.entries(answers)) {
    test(`${what} in place of ${name} gives an error that names the URL`, async (t) => {
      const { page, site } = await openSite(t, { files: { [`/${name}`]: answer } });
      assertFailed(await exchange(page), 'ENGINE_UNAVAILABLE', site.url + name);
    });
  }
}
