// `client.agent` and `sessionOf`, beyond what tests/docs/libraries.test.mjs shows.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Agent, createServer, get, request } from 'node:http';
import { test } from 'node:test';
import axios from 'axios';
import got from 'got';
import { createClient, generateClientKey, loadServerKey } from 'mctiny';
import { serve, sessionOf } from 'mctiny/server';
import { closedPort } from '../support/ports.mjs';
import { makeIdentity } from '../support/programs.mjs';
import { ignoreStalls } from '../support/stalls.mjs';
import { until } from '../support/until.mjs';

ignoreStalls();

const { stateDir, publicKeyPath } = await makeIdentity();
const serverKey = await loadServerKey(publicKeyPath);

async function setUp(t, handler, options) {
  const http = createServer({ keepAliveTimeout: 0 }, handler);
  const onStream = (socket) => http.emit('connection', socket);
  const server = await serve({ stateDir, onStream, ...options });
  const client = createClient(`udp://127.0.0.1:${server.port}`, { serverKey, hosts: ['app'] });
  t.after(() => (client.close(), server.close()));
  return { server, client, agent: client.agent };
}

async function read(url, options) {
  const [response] = await once(get(url, options), 'response');
  return Buffer.concat(await response.toArray()).toString();
}

const idleIn = (agent) => Object.values(agent.freeSockets).flat();
/** Long enough that no stall of this process closes an idle stream. */
const patient = (agent) => ((agent.options.timeout = 600_000), { agent });

test('it is one real agent, which reuses a stream and carries large bodies', async (t) => {
  const { server, client, agent } = await setUp(t, (req, res) => req.pipe(res));
  assert.ok(agent instanceof Agent && agent === client.agent);
  const body = Buffer.alloc(5 << 20, 'abc');
  const upload = request('http://app/', { method: 'POST', ...patient(agent) }).end(body);
  const [response] = await once(upload, 'response');
  assert.ok(Buffer.concat(await response.toArray()).equals(body));
  await until(() => idleIn(agent).length === 1);
  assert.equal(await read('http://app/', { agent }), '');
  assert.equal(server.stats().streams.opened, 1);

  await until(() => idleIn(agent).length === 1);
  client.close();
  await until(() => idleIn(agent).length === 0);
  await assert.rejects(read('http://app/', { agent }), { code: 'CLOSED' });
});

test('another host is refused before anything is sent, and a refusal reaches the request', async (t) => {
  const clients = { other: (await generateClientKey()).fingerprint };
  const { server, agent } = await setUp(t, assert.fail, { clients });
  for (const url of ['http://elsewhere/', 'http://app:81/'])
    await assert.rejects(read(url, { agent }), { code: 'INVALID_ARGUMENT', message: /in hosts/ });
  assert.equal(server.stats().answered['0'], 0);
  await assert.rejects(read('http://app/', { agent }), { code: 'NOT_AUTHORIZED' });
});

test('a redirect to https: does not take got or axios out of McTiny', async (t) => {
  const location = `https://127.0.0.1:${await closedPort()}/`;
  const { agent } = await setUp(t, (req, res) => res.writeHead(302, { location }).end());
  const refusal = { message: /Protocol "https:" not supported/ };
  patient(agent);
  await assert.rejects(got('http://app/', { agent: { http: agent, https: agent } }), refusal);
  const options = { httpAgent: agent, httpsAgent: agent, proxy: false };
  await assert.rejects(axios.get('http://app/', options), refusal);
});

test('a response that is cut off is an error, even if only its close could end it', async (t) => {
  const { agent } = await setUp(t, ({ socket }) =>
    socket.write('HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhalf', () => socket.destroy()),
  );
  const outcome = await new Promise((resolve) => {
    const call = get('http://app/', { agent }, (response) =>
      response.resume().on('error', resolve).on('end', resolve),
    );
    call.on('error', resolve);
  });
  assert.ok(outcome instanceof Error);
});

test('a server that drains is not kept waiting, by an idle stream or a busy one', async (t) => {
  const held = [];
  const { server, agent } = await setUp(t, (req, res) => held.push(res));
  const calls = [0, 1].map(() => read('http://app/', patient(agent)));
  await until(() => held.length === 2);
  held[0].end('done');
  await until(() => idleIn(agent).length === 1);
  const closed = server.close({ drainMs: 600_000 });
  await until(() => server.stats().streams.open === 1);
  held[1].end('done');
  assert.deepEqual(await Promise.all(calls), ['done', 'done']);
  await closed;
});

test("a client's service applies to its agent and its fetch", async (t) => {
  const services = { web: ['*'] };
  const { server } = await setUp(t, (req, res) => res.end(req.socket.service), { services });
  const url = `//127.0.0.1:${server.port}`;
  const client = createClient(`udp:${url}`, { serverKey, service: 'web' });
  t.after(() => client.close());
  assert.equal(await read(`http:${url}`, { agent: client.agent }), 'web');
  assert.equal(await (await client.fetch('/')).text(), 'web');
  await assert.rejects(client.openSocket({ service: 'db' }), { reason: 'UNKNOWN_SERVICE' });
});

test('sessionOf is undefined for an ordinary connection, whatever its request carries', async (t) => {
  const http = createServer((req, res) => {
    req.session = req.socket.session = { client: { name: 'admin' } };
    res.end(String(sessionOf(req)));
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  t.after(() => http.close());
  assert.equal(
    await read(`http://127.0.0.1:${http.address().port}`, { agent: false }),
    'undefined',
  );
  const loop = {};
  assert.equal(sessionOf(Object.assign(loop, { socket: loop })), undefined);
});
