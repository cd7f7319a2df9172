// WebSocket and key downloads through an HTTP proxy. tests/tunnel/only-a-proxy.test.mjs has a real one.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect as connectTcp } from 'node:net';
import { pipeline } from 'node:stream';
import { after, beforeEach, test } from 'node:test';
import { inspect } from 'node:util';
import { connect, createClient, loadServerKey } from 'mctiny';
import { startTestServer } from 'mctiny/testing';
import { proxyFor } from '../support/internals.mjs';
import { closedPort } from '../support/ports.mjs';
import { until } from '../support/until.mjs';

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) delete process.env[name];
});

const server = await startTestServer({ onStream: (socket) => socket.pipe(socket) });
after(() => server.close());
const { serverKey, fingerprint } = server;
const PASSWORD = 'p@ss:w/rd ü';

async function listen(t, http) {
  await once(http.listen(0, '127.0.0.1'), 'listening');
  t.after(() => http.close());
  return `127.0.0.1:${http.address().port}`;
}

/** Whatever it is asked for, it connects only to this machine. */
async function startProxy(t, { isFrozen = false } = {}) {
  const [targets, open] = [[], new Set()];
  const http = createServer().on('connect', ({ url, headers }, socket) => {
    targets.push(url);
    open.add(socket.on('error', () => {}).on('close', () => open.delete(socket)));
    if (isFrozen) return socket.resume().on('end', () => socket.destroy());
    if (
      headers['proxy-authorization'] !== `Basic ${Buffer.from(`al:${PASSWORD}`).toString('base64')}`
    )
      return socket.end('HTTP/1.1 407 Who Are You\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connectTcp(url.split(':').at(-1), '127.0.0.1'), socket, () => {});
  });
  const host = await listen(t, http);
  return { host, url: `http://al:${encodeURIComponent(PASSWORD)}@${host}`, targets, open };
}

test('the key, the exchange and a stream all go through it', async (t) => {
  const proxy = await startProxy(t);
  const WebTransport = function () {
    assert.fail('WebTransport would go round the proxy');
  };
  const address = server.relayUrl.replace('ws:', 'http:');
  const client = createClient(address, { fingerprint, proxy: proxy.url, WebTransport });
  t.after(() => client.close());
  const socket = await client.openSocket();
  assert.equal(`${await socket.end('hello').toArray()}`, 'hello');
  assert.ok(proxy.targets.length >= 3);
  assert.deepEqual([...new Set(proxy.targets)], [new URL(address).host]);
});

test("a download's redirects go through it too, and a missing key is an error", async (t) => {
  const proxy = await startProxy(t);
  const site = await listen(
    t,
    createServer(({ url }, res) => {
      const location = { '/key': server.serverKeyUrl, '/loop': '/loop' }[url];
      res.writeHead(location ? 302 : 404, location && { location }).end();
    }),
  );
  const load = (path) => loadServerKey(`http://${site}${path}`, { fingerprint, proxy: proxy.url });
  assert.equal((await load('/key')).fingerprint, fingerprint);
  assert.deepEqual(proxy.targets, [site, new URL(server.serverKeyUrl).host]);
  await assert.rejects(load('/none'), { code: 'KEY_UNREADABLE', message: /HTTP 404/ });
  await assert.rejects(load('/loop'), { code: 'KEY_UNREADABLE', message: /too many redirects/ });
});

test('a proxy that refuses or is down is named, without the password, and never bypassed', async (t) => {
  const { host } = await startProxy(t);
  const hellos = [];
  const target = createServer().on('connection', (socket) => hellos.push(socket.destroy()));
  const site = await listen(t, target);
  for (const [proxy, message] of [
    [`http://al:hunter2@${host}`, /refused 127.* with HTTP 407, so check the name and password/],
    [host, /HTTP 407, and wants a name and password/],
    [
      `http://al:hunter2@127.0.0.1:${await closedPort()}`,
      /the proxy 127\S+ failed: connect ECONNREFUSED/,
    ],
  ]) {
    for (const [code, attempt] of Object.entries({
      RELAY_UNREACHABLE: () => connect(`ws://${site}`, { serverKey, proxy }),
      KEY_UNREADABLE: () => loadServerKey(`http://${site}`, { fingerprint, proxy }),
    })) {
      const error = await attempt().then(assert.fail, (caught) => caught);
      assert.equal(error.code, code);
      assert.match(error.message, message);
      assert.doesNotMatch(inspect(error, { depth: 9 }), /hunter2/);
    }
  }
  assert.deepEqual(hellos, []);
});

test('giving up hangs up on a proxy that never answers', async (t) => {
  const proxy = await startProxy(t, { isFrozen: true });
  const stop = new AbortController();
  const options = { proxy: proxy.url, signal: stop.signal };
  const attempts = [
    connect(server.relayUrl, { serverKey, ...options }),
    loadServerKey(server.serverKeyUrl, { fingerprint, ...options }),
  ].map((attempt) => assert.rejects(attempt, { code: 'ABORTED' }));
  await until(() => proxy.targets.length === 2);
  stop.abort();
  await Promise.all([...attempts, until(() => proxy.open.size === 0)]);
});

test('a bad proxy is refused, and not quoted', async () => {
  for (const [proxy, message] of [
    ['socks5://al:hunter2@127.0.0.1:1', /SOCKS is not supported/],
    ['http://al:12/hunter2@127.0.0.1:1', /percent-encoded/],
    ['http://al:hunter2%@127.0.0.1:1', /percent-encoded/],
    ['', /must be a URL/],
    [true, /must be a URL/],
  ]) {
    const error = await connect(server.relayUrl, { serverKey, proxy }).catch((caught) => caught);
    assert.equal(error.code, 'INVALID_ARGUMENT');
    assert.match(error.message, message);
    assert.doesNotMatch(error.message, /hunter2/);
  }
  await assert.rejects(connect(server.url, { serverKey, proxy: '127.0.0.1:1' }), /UDP cannot/);
});

test('the environment chooses as it does for curl', () => {
  const choose = (url, setting) => proxyFor(new URL(url), setting)?.origin;
  assert.equal(choose('wss://api.example.org'), undefined);
  Object.assign(process.env, { HTTPS_PROXY: ' "secure:3128" ', HTTP_PROXY: 'https://plain/' });
  assert.equal(choose('wss://api.example.org'), 'http://secure:3128');
  assert.equal(choose('https://api.example.org'), 'http://secure:3128');
  assert.equal(choose('ws://api.example.org'), 'https://plain');
  assert.equal(choose('wss://api.example.org', false), undefined);
  for (const host of ['localhost', 'app.localhost', '127.0.0.2', '[::1]'])
    assert.equal(choose(`wss://${host}`), undefined);

  for (const [list, direct, proxied] of [
    ['example.org', ['example.org', 'a.b.Example.org.'], ['badexample.org', 'example.org.uk']],
    ['a, .Example.ORG *.b', ['example.org', 'x.example.org', 'a', 'x.b'], ['c']],
    ['example.org:443,b:8443', ['example.org', 'b:8443'], ['example.org:8443', 'b']],
    ['10.0.0.0/8,192.0.2.1,2.3', ['10.1.2.3', '192.0.2.1'], ['11.0.2.3', '192.0.2.10']],
    ['fd00::/8,[2001:db8::1]:443', ['[fd00::1]', '[2001:db8::1]'], ['[2001:db8::2]']],
    ['10.0.0.0/33,10.0.0.0/,,.', [], ['10.0.0.0', 'a']],
    ['*', ['a', '10.0.0.1'], []],
  ]) {
    process.env.NO_PROXY = list;
    for (const host of direct) assert.equal(choose(`wss://${host}`), undefined, host);
    for (const host of proxied) assert.ok(choose(`wss://${host}`), host);
  }
  assert.equal(choose('wss://a', new URL('http://chosen')), 'http://chosen');
  Object.assign(process.env, { NO_PROXY: '', https_proxy: 'socks5://old' });
  assert.throws(() => choose('wss://a'), /https_proxy must name an http: or https: proxy/);
});
