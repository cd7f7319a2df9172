// What `client.fetch` does that Node's `fetch` has no counterpart for: hosts, streams, codes and limits.
import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { after, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { createClient } from 'mctiny';
import { startTestServer } from 'mctiny/testing';
import { output, ROOT } from '../support/programs.mjs';
import { ignoreStalls } from '../support/stalls.mjs';

ignoreStalls();

let onStream;
const server = await startTestServer({ onStream: (socket) => onStream(socket) });
after(server.close);
const first = createClient(server.url, { serverKey: server.serverKey });
await first.session();
const resume = await first.save();
first.close();

function clientOf(t, accept, options) {
  const sockets = [];
  onStream = (socket) => {
    sockets.push(socket.on('error', () => {}));
    accept(socket);
  };
  const client = createClient(server.url, { serverKey: server.serverKey, resume, ...options });
  t.after(() => client.close());
  return { fetch: client.fetch, client, sockets };
}

function withHandler(t, handler, options) {
  const http = createServer({ keepAliveTimeout: 60_000 }, handler);
  const requests = [];
  http.prependListener('request', ({ method, url }) => requests.push(`${method} ${url}`));
  return { ...clientOf(t, (socket) => http.emit('connection', socket), options), http, requests };
}

async function describe(request, response) {
  const { method, url, headers } = request;
  const body = await buffer(request).catch(() => '');
  response.end(JSON.stringify({ method, url, headers, body: body.toString('latin1') }));
}

const textOf = async (fetching) => (await fetching).text();
const jsonOf = async (fetching) => (await fetching).json();

test("users' text never becomes a header, a host or a request line", async (t) => {
  const { fetch, requests } = withHandler(t, describe);
  const smuggled = 'GET /admin HTTP/1.1\r\nhost: a\r\n\r\n';
  for (const [path, url] of [
    ['/a HTTP/1.1\r\nx-admin: 1', '/a%20HTTP/1.1x-admin:%201'],
    ['@example.org', '/@example.org'],
    ['?q=é\0 #x', '/?q=%C3%A9%00%20'],
  ]) {
    const seen = await jsonOf(fetch(path));
    assert.deepEqual(
      [seen.url, seen.headers],
      [url, { host: new URL(server.url).host, accept: '*/*', 'accept-encoding': 'gzip, deflate' }],
    );
  }
  for (const init of [
    { method: smuggled },
    { method: 'CONNECT' },
    { headers: { a: 'b\r\nx-admin: 1' } },
    { headers: { a: 'b\u010d\u010ax-admin: 1' } },
    { headers: { 'a: b\r\nx-admin': '1' } },
    { body: 'a GET has none' },
    { method: 'POST', body: { forgot: 'JSON.stringify' } },
  ]) {
    await assert.rejects(fetch('/', init), { code: 'INVALID_ARGUMENT' });
  }
  for (const headers of [{ 'content-length': '0' }, { 'transfer-encoding': 'chunked' }]) {
    const seen = await jsonOf(fetch('/', { method: 'POST', headers, body: smuggled }));
    assert.equal(seen.body, smuggled);
  }
  assert.equal(requests.length, 5);
});

test('a request for another host is refused, and so is a redirect to one, unless hosts lists it', async (t) => {
  const handler = (request, response) => {
    const location = request.url.split('?')[1];
    if (location) response.writeHead(307, { location }).end();
    else describe(request, response);
  };
  const init = { headers: { authorization: 'Bearer secret' } };
  const { fetch, requests } = withHandler(t, handler);
  for (const url of [
    'https://api.example.org/',
    '//api.example.org/',
    '/\\api.example.org',
    'data:,a',
  ]) {
    await assert.rejects(fetch(url, init), { name: 'TypeError', code: 'INVALID_ARGUMENT' });
    await assert.rejects(fetch(`/?${url}`, init), { code: 'BAD_RESPONSE' });
  }
  assert.equal(requests.length, 4);

  const listed = withHandler(t, handler, { hosts: ['api.example.org'] });
  const { headers } = await jsonOf(listed.fetch('https://api.example.org/', init));
  assert.deepEqual([headers.host, headers.authorization], ['api.example.org', 'Bearer secret']);
  const moved = await jsonOf(listed.fetch('/?https://api.example.org/', init));
  assert.deepEqual(
    [moved.headers.host, moved.headers.authorization],
    ['api.example.org', undefined],
  );
});

/** Answers each request with `bytes`, whole or a byte at a time, and then ends the stream. */
const answering = (t, bytes, split) =>
  clientOf(t, (socket) =>
    socket.once('data', async () => {
      for (const part of split ? bytes : [bytes]) {
        socket.write(part, 'latin1');
        await new Promise(setImmediate);
      }
      socket.end();
    }),
  );
const OK = 'HTTP/1.1 200 OK\r\n';
const CHUNKED = `${OK}transfer-encoding: chunked\r\n\r\n`;

test('responses are read in every framing, however they are cut up', async (t) => {
  const zipped = gzipSync('abc').toString('latin1');
  const fields = 'empty:\r\nset-cookie: a=\xe9 \r\nset-cookie: b\r\n';
  const head = `HTTP/1.1 103 Early Hints\r\nlink: x\r\n\r\nHTTP/1.1 200 All right\r\n${fields}`;
  for (const [rest, body, method] of [
    ['content-length: 3\r\n\r\nabc', 'abc'],
    ['content-length: 3\r\n\r\n', '', 'HEAD'],
    [`content-length: 3\r\n\r\nabc${OK}content-length: 1\r\n\r\nx`, 'abc'],
    ['\r\nabc', 'abc'],
    ['transfer-encoding: chunked\r\n\r\n1;x=y\r\na\r\n2\r\nbc\r\n0\r\nlink: y\r\n\r\n', 'abc'],
    [`content-encoding: gzip\r\n\r\n${zipped}`, 'abc'],
  ]) {
    for (const split of [false, true]) {
      const response = await answering(t, head + rest, split).fetch('/', { method });
      const { statusText, headers } = response;
      assert.deepEqual(
        [statusText, headers.get('empty'), headers.getSetCookie(), headers.get('link')],
        ['All right', '', ['a=é', 'b'], null],
      );
      assert.equal(await response.text(), body);
    }
  }
});

test('a damaged or unfinished response is an error, never a short body', async (t) => {
  for (const [bytes, code] of [
    ['SSH-2.0-OpenSSH\r\n', 'BAD_RESPONSE'],
    ['HTTP/1.1 101 OK\r\nconnection: upgrade\r\nupgrade: a\r\n\r\n', 'BAD_RESPONSE'],
    [`${OK}content-length: -1\r\n\r\n`, 'BAD_RESPONSE'],
    [`${OK}content-length: 1\r\ncontent-length: 2\r\n\r\nab`, 'BAD_RESPONSE'],
    [`${OK}a: ${'b'.repeat(70_000)}\r\n\r\n`, 'BAD_RESPONSE'],
    [`${CHUNKED}1\r\na\r\nzz\r\n\r\n`, 'BAD_RESPONSE'],
    ['', 'STREAM_RESET'],
    [OK, 'STREAM_RESET'],
    [`${OK}content-length: 3\r\n\r\nab`, 'STREAM_RESET'],
    [`${CHUNKED}1\r\na\r\n`, 'STREAM_RESET'],
  ]) {
    await assert.rejects(textOf(answering(t, bytes).fetch('/')), { code }, bytes.slice(0, 60));
  }
  const { fetch, sockets } = clientOf(t, (socket) => socket.write(`${OK}\r\nuntil the end`));
  const response = await fetch('/');
  sockets[0].destroy();
  await assert.rejects(response.text(), { code: 'STREAM_RESET' });
});

test('when a kept stream is reset, only GET, HEAD and OPTIONS go again', async (t) => {
  let resets;
  const { fetch, requests } = withHandler(t, (request, response) =>
    resets-- > 0 ? request.socket.destroy() : response.end(),
  );
  for (const [method, failures, runs, expected] of [
    ...['GET', 'HEAD', 'OPTIONS'].map((safe) => [safe, 1, 2, '']),
    ['GET', 2, 2, 'STREAM_RESET'],
    ...['POST', 'PUT', 'PATCH', 'DELETE'].map((unsafe) => [unsafe, 1, 1, 'OUTCOME_UNKNOWN']),
  ]) {
    resets = 0;
    await textOf(fetch('/'));
    [resets, requests.length] = [failures, 0];
    const outcome = await textOf(fetch('/', { method })).catch(({ code }) => code);
    assert.deepEqual([outcome, requests.length], [expected, runs], method);
  }
});

test('a stream that the server closes, or will close, is not used again', async (t) => {
  const { fetch, sockets } = withHandler(t, (request, response) => {
    response.writeHead(200, Object.fromEntries(new URLSearchParams(request.url.slice(2)))).end();
  });
  const post = (path) => textOf(fetch(path, { method: 'POST' }));
  await post('/?connection=close');
  await post('/');
  await once(sockets[1].end(), 'close');
  await post('/?connection=keep-alive&keep-alive=timeout%3D1');
  // The client leaves first, and in good order.
  await once(sockets[2], 'end');
  assert.equal(sockets.length, 3);
});

test("the HTTP server's setTimeout ends a stream that stalls, as it ends a connection", async (t) => {
  const { client, http } = withHandler(t, describe);
  http.setTimeout(50);
  assert.equal((await buffer((await client.openStream()).readable)).length, 0);
});

test('an abort ends a call wherever it is, and frees its place', async (t) => {
  const { fetch, http, requests } = withHandler(
    t,
    (request, response) => {
      if (request.url === '/quick') response.end('quick');
      if (request.url === '/endless') response.write('a');
    },
    { maxFetchStreams: 1 },
  );
  await assert.rejects(fetch('/never', { signal: AbortSignal.abort() }), { name: 'AbortError' });

  const [running, queued] = [new AbortController(), new AbortController()];
  let cancelled;
  const body = new ReadableStream({ cancel: (reason) => (cancelled = reason) });
  const calls = [fetch('/slow', { method: 'POST', body, signal: running.signal })];
  const [, response] = await once(http, 'request');
  calls.push(fetch('/never', queued));
  const waiting = fetch('/endless');
  const results = Promise.allSettled(calls);
  queued.abort('bored');
  running.abort('tired');
  await once(response, 'close');
  assert.deepEqual(
    [...(await results).map(({ reason }) => reason), cancelled],
    ['tired', 'bored', 'tired'],
  );

  await (await waiting).body.cancel();
  // Nobody reads this one's body.
  await fetch('/quick');
  assert.equal(await textOf(fetch('/quick')), 'quick');
  assert.deepEqual(requests, ['POST /slow', 'GET /endless', 'GET /quick', 'GET /quick']);
});

test("a request's body that fails is never taken for a whole one", async (t) => {
  const { fetch, http } = withHandler(t, () => {});
  const body = new Readable({ read() {} });
  const fetching = fetch('/', { method: 'POST', body });
  const [request] = await once(http, 'request');
  body.destroy(new Error('the disk failed'));
  await Promise.all([assert.rejects(fetching, /the disk failed/), assert.rejects(buffer(request))]);
});

test('an early answer arrives: a refusal stops the upload, and a success does not', async (t) => {
  const uploads = new EventEmitter();
  const { fetch } = withHandler(t, async (request, response) => {
    if (request.url === '/413') return response.writeHead(413, { connection: 'close' }).end('big');
    request.on('data', (chunk) => uploads.emit('chunk', `${chunk}`));
    response.writeHead(202).end();
  });
  const endless = new ReadableStream({ pull: (out) => out.enqueue(new Uint8Array(65_536)) });
  assert.equal(await textOf(fetch('/413', { method: 'POST', body: endless })), 'big');

  const body = new Readable({ read() {} });
  await textOf(fetch('/202', { method: 'POST', body }));
  body.push('late');
  body.push(null);
  assert.deepEqual(await once(uploads, 'chunk'), ['late']);
});

test('a response that is not read holds the server back', async (t) => {
  let written = 0;
  const { fetch } = withHandler(t, (request, response) => {
    if (request.url === '/') response.end();
    else
      new Readable({
        read() {
          this.push(Buffer.alloc(65_536));
          written += 65_536;
        },
      }).pipe(response);
  });
  const response = await fetch('/endless');
  for (let before; before !== written; await textOf(fetch('/'))) before = written;
  assert.ok(written < 8e6, `${written} bytes`);
  await response.body.cancel();
});

test('close ends the calls under way, and idle streams do not keep Node alive', async (t) => {
  const { fetch, client, http } = withHandler(
    t,
    (request, response) => {
      if (request.url === '/') response.end('ok');
    },
    { maxFetchStreams: 1 },
  );
  http.keepAliveTimeout = 600_000;
  const script = `import { createClient, loadServerKey } from 'mctiny';
    const [url, keyUrl, fingerprint] = process.argv.slice(1);
    const client = createClient(url, { serverKey: await loadServerKey(keyUrl, { fingerprint }) });
    for (const _ of 'ab') console.log(await (await client.fetch('/')).text());`;
  for (const url of [server.url, server.relayUrl]) {
    const args = [
      '--input-type=module',
      '-e',
      script,
      url,
      server.serverKeyUrl,
      server.fingerprint,
    ];
    assert.equal(await output(process.execPath, args, { cwd: ROOT, timeout: 45_000 }), 'ok\nok\n');
  }

  const calls = [fetch('/slow'), fetch('/queued')];
  await once(http, 'request');
  client.close();
  await Promise.all([...calls, fetch('/')].map((call) => assert.rejects(call, { code: 'CLOSED' })));
});
