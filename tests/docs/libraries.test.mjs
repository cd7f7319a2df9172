// The programs of docs/libraries.md. tests/tunnel/pg-socket.test.mjs runs the one for PostgreSQL.
import assert from 'node:assert/strict';
import http2 from 'node:http2';
import { test } from 'node:test';
import { sessionOf } from 'mctiny/server';
import { CLI, start } from '../support/programs.mjs';
import { followGuide } from './libraries.mjs';
import { blocksIn } from './pages.mjs';

const guide = await followGuide();
const nameOf = (subject) => sessionOf(subject).client.name;

test('http, got, axios, ws and undici reach a server that knows their caller', async (t) => {
  const { port } = await guide.start(t, 'http-server.mjs');
  await guide.run('agent.mjs', port);
  await guide.run('undici.mjs', port);
});

test("the page's HTTP/2 server names its caller", async (t) => {
  await guide.run('http2.mjs', (await guide.start(t, 'http2-server.mjs')).port);
});

test("HTTP/2's requests and streams both lead to the caller", async (t) => {
  const seen = [];
  const server = http2.createServer((request, response) => response.end(nameOf(request)));
  server.prependListener('stream', (stream) => seen.push(nameOf(stream), nameOf(stream.session)));
  const { port } = await guide.serve(t, (socket) => server.emit('connection', socket));
  await guide.run('http2.mjs', port);
  assert.deepEqual(seen, ['billing', 'billing']);
});

test('a gRPC call knows its caller, behind an interceptor too', async (t) => {
  const interceptors = '{ interceptors: [(_, call) => new grpc.ServerInterceptingCall(call)] }';
  const server = await guide.start(t, 'grpc-server.mjs', (code) =>
    code.replace('grpc.Server()', `grpc.Server(${interceptors})`),
  );
  const args = blocksIn('docs/libraries.md', 'sh')[0]
    .replace(/4433|50051|~/g, (old) => ({ 4433: server.port, 50051: 0, '~': '.' })[old])
    .trim()
    .split(' ');
  const forward = await start(process.execPath, [CLI, ...args.slice(2), '--json'], guide.options);
  t.after(() => forward.stop());
  await guide.run('grpc-client.mjs', forward.port);
});
