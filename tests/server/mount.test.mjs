// serve({ httpServer }) beside an app. tests/relay has what it shares with the relay.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import express from 'express';
import { WebSocket, WebSocketServer } from 'ws';
import { connect, createClient, loadServerKey } from 'mctiny';
import { serve } from 'mctiny/server';
import { makeCertificate } from '../support/certificate.mjs';
import { makeIdentity } from '../support/programs.mjs';

const { stateDir, publicKeyPath, fingerprint } = await makeIdentity();
const echo = async (request, response) => response.end(`app ${request.url} ${await text(request)}`);

async function mount(t, options, httpServer = http.createServer(echo)) {
  await once(httpServer.listen(0, '127.0.0.1'), 'listening');
  const server = await serve({ stateDir, httpServer, udp: false, ...options });
  t.after(() => Promise.all([server.close(), httpServer.close().closeAllConnections()]));
  return { server, httpServer, site: `127.0.0.1:${httpServer.address().port}` };
}

for (const engine of ['native', 'wasm']) {
  test(`one port gives the key, an exchange and a request, on ${engine}`, async (t) => {
    const { site } = await mount(t, { engine, path: '/api/pq/', onRequest: () => 'pong' });
    const serverKey = await loadServerKey(`http://${site}/api/pq/${fingerprint}`, { fingerprint });
    const session = await connect(`ws://${site}/api/pq`, { serverKey });
    assert.equal(Buffer.from(await session.request('ping')).toString(), 'pong');
    session.close();
  });
}

test('a client needs only the fingerprint, however it is spelt', async (t) => {
  const address = `ws://${(await mount(t)).site}/mctiny/`;
  const spelt = ` ${fingerprint.toUpperCase().match(/../g).join(':')}\n`;
  const client = createClient(address, { fingerprint: spelt });
  t.after(() => client.close());
  assert.equal(Buffer.from(await client.request('ping')).toString(), 'ping');

  const stranger = createClient(address, { fingerprint: '0'.repeat(64) });
  await assert.rejects(stranger.request(''), {
    code: 'KEY_UNREADABLE',
    message: /404.*check the fingerprint/,
  });
  assert.throws(() => createClient('udp://127.0.0.1:1', { fingerprint }), /loadServerKey/);
  await assert.rejects(connect(`${address}mistyped`, { serverKey: readFileSync(publicKeyPath) }), {
    code: 'RELAY_UNREACHABLE',
    message: /Check the URL's path/,
  });
});

test('a key is cached for ever, and its absence is not', async (t) => {
  for (const publicKeys of [undefined, [publicKeyPath]]) {
    const { site } = await mount(t, { publicKeys });
    const found = await fetch(`http://${site}/mctiny/${fingerprint}`);
    assert.match(found.headers.get('cache-control'), /max-age=31536000, immutable/);
    assert.ok(readFileSync(publicKeyPath).equals(Buffer.from(await found.arrayBuffer())));
    const missing = await fetch(`http://${site}/mctiny/${'0'.repeat(64)}`);
    assert.deepEqual([missing.status, missing.headers.get('cache-control')], [404, 'no-store']);
    for (const path of ['/mctiny', '/mctiny/..%2fsecret', `/mctiny2/${fingerprint}`])
      assert.equal(await (await fetch(`http://${site}${path}`)).text(), `app ${path} `);
  }
});

test("the app's own WebSockets go on, though they would refuse our path", async (t) => {
  const { site, httpServer } = await mount(t);
  const own = new WebSocketServer({ server: httpServer, path: '/chat' });
  own.on('connection', (socket) => socket.close(4000));
  assert.equal((await once(new WebSocket(`ws://${site}/chat`), 'close'))[0], 4000);
  (await connect(`ws://${site}/mctiny`, { serverKey: readFileSync(publicKeyPath) })).close();
});

for (const [name, module] of Object.entries({ http, https })) {
  test(`an ${name} app without WebSockets still answers a request that offers an upgrade`, async (t) => {
    const certificate = await makeCertificate();
    const httpServer = module.createServer(certificate, echo);
    const { shouldUpgradeCallback } = httpServer;
    const { site, server } = await mount(t, {}, httpServer);
    const headers = { connection: 'upgrade', upgrade: 'h2c' };
    const body = 'b'.repeat(200_000);
    const options = { method: 'POST', headers, ca: certificate.cert };
    const [response] = await once(
      module.request(`${name}://${site}/a`, options).end(body),
      'response',
    );
    assert.equal(await text(response), `app /a ${body}`);
    await server.close();
    assert.equal(httpServer.listenerCount('upgrade'), 0);
    assert.equal(httpServer.emit, http.Server.prototype.emit);
    assert.equal(httpServer.shouldUpgradeCallback, shouldUpgradeCallback);
  });
}

test("pages from the server's own host are allowed by default", async (t) => {
  const { site } = await mount(t);
  const firstFrame = async (origin) => {
    const socket = new WebSocket(`ws://${site}/mctiny`, {
      origin,
      headers: { host: 'example.org' },
    });
    socket.on('open', () => socket.send(Buffer.of(0x7f, 0xff)));
    return JSON.parse((await once(socket, 'message'))[0].subarray(2)).code;
  };
  assert.equal(await firstFrame('https://example.org'), 'frame-too-large');
  assert.equal(await firstFrame('https://example.com'), 'origin-not-allowed');
});

test('bad options are named', async () => {
  for (const [options, message] of [
    [{ httpServer: express() }, /app\.listen\(\)/],
    [{ path: 'mctiny' }, /path must be/],
    [{ origins: 'https://example.org' }, /origins must be a list/],
    [{ origins: ['example.org'] }, /origins has "example.org"/],
    [{ origins: ['https://*.example.org'] }, /origins has/],
    [{ origins: ['https://example.org/page'] }, /origins has/],
    [{ trustedProxies: ['nginx'] }, /trustedProxies has "nginx"/],
    [{ webSocketLimits: { maxConnections: 0 } }, /webSocketLimits.maxConnections/],
  ]) {
    const serving = serve({ stateDir, httpServer: http.createServer(), ...options });
    await assert.rejects(serving, { code: 'INVALID_ARGUMENT', message });
  }
});
