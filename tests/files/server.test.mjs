// mctiny-server --files, and mctiny-client --get.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, renameSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { WebSocket } from 'ws';
import { faults } from '../support/faults.mjs';
import {
  assertFails,
  CLIENT,
  exchange,
  freshState,
  SERVER,
  until,
  watchServer,
} from '../support/harness.mjs';
import { rotate, run, startRelay, temporaryFolder } from '../support/programs.mjs';
import { openProxy, openSocket } from '../support/proxy.mjs';
import {
  assertSame,
  bytesOf,
  CHUNK,
  clientOf,
  flipByte,
  noise,
  objectPath,
  recordPath,
  storeOf,
} from './support.mjs';

const CONTENT = noise(5 * CHUNK + 9);
const FILES = { file: CONTENT, empty: '', 'caf\u00e9 au lait': 'coffee', chunk: noise(CHUNK) };
const store = await storeOf(FILES);
const urlOf = ({ port }) => `udp://127.0.0.1:${port}`;

async function serverOn(t, files = store, { flags = [], cookieKeys, ...options } = {}) {
  const state = await freshState(cookieKeys);
  const settings = { flags: ['--files', files, ...flags], ...options };
  return { state, server: await watchServer(t, state.stateDir, settings) };
}

function get({ state, server }, path) {
  const args = [state.publicKeyPath, '127.0.0.1', String(server.port), '--get', path];
  return run(CLIENT, args, { encoding: 'latin1' });
}

test('mctiny-client gets a file, or says why not', async (t) => {
  const own = await storeOf(FILES);
  const scene = await serverOn(t, own, { flags: ['--workers', '2'] });
  const whole = await get(scene, '/file');
  assert.equal(whole.status, 0, whole.stderr);
  assertSame(Buffer.from(whole.stdout, 'latin1'), CONTENT);
  assert.deepEqual(await get(scene, 'empty'), { status: 0, stdout: '', stderr: '' });
  assert.equal((await get(scene, '/cafe\u0301 au lait')).stdout, 'coffee');
  assertFails(await get(scene, '/../mctiny-store'), 'no such file');

  flipByte(objectPath(own, CONTENT), 7);
  const damaged = await get(scene, '/file');
  assertFails(damaged, 'damaged');
  assert.ok(damaged.stdout.length < CONTENT.length);
});

test('it refuses to start on what is not a store, and --check says so too', async () => {
  const { stateDir } = await freshState();
  for (const args of [['127.0.0.1', '0'], ['--check']])
    assertFails(await run(SERVER, [stateDir, ...args, '--files', stateDir]), 'not a file store');
  const { status } = await run(SERVER, [stateDir, '::', '0', '--max-file-rate', '100000']);
  assert.equal(status, 100);
});

test('serving allocates nothing, and the process does not grow', async (t) => {
  const machine = faults();
  const { state, server } = await serverOn(t, store, { env: machine.env });
  const client = await clientOf(t, urlOf(server), state);
  const anonymous = () =>
    /RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${server.child.pid}/status`))[1];
  await bytesOf(client.download('/chunk'));
  const before = [machine.get('allocations'), anonymous()];
  await Promise.all(Array.from({ length: 30 }, () => bytesOf(client.download('/chunk'))));
  assert.deepEqual([machine.get('allocations'), anonymous()], before);
});

test('a disk that hangs stalls no exchange, and the download goes on afterwards', async (t) => {
  const machine = faults();
  const { state, server } = await serverOn(t, store, { env: machine.env });
  const client = await clientOf(t, urlOf(server), state);
  const response = await client.download('/file');
  machine.set({ readsHang: 1 });
  const bytes = bytesOf(response);
  await until(() => machine.get('readsHang') > 1);
  assert.equal((await exchange(state, server.port, '--request', 'hello')).reply, 'hello');
  machine.set({ readsHang: 0 });
  assertSame(await bytes, CONTENT);
});

test('a cap on egress holds, and a download finishes under it', async (t) => {
  const rate = 1_000_000;
  const { state, server } = await serverOn(t, store, { flags: ['--max-file-rate', String(rate)] });
  const client = await clientOf(t, urlOf(server), state);
  await client.session();
  const startedAt = performance.now();
  assertSame(await bytesOf(client.download('/file')), CONTENT);
  const sent = await server.metric('file_bytes_total');
  const allowed = rate * ((performance.now() - startedAt) / 1000 + 0.05) + 16 * 1232;
  assert.ok(sent <= allowed, `${sent} > ${allowed}`);
});

test('no link in the store leads out of it, and keys still rotate', async (t) => {
  const own = await storeOf({ a: 'same length 1', b: 'same length 2' });
  const { state, server } = await serverOn(t, own, { cookieKeys: 'directory' });
  const client = await clientOf(t, urlOf(server), state);
  // Each link leads to the right bytes, so only a refusal to follow it can fail the download.
  const outside = temporaryFolder();
  renameSync(objectPath(own, 'same length 1'), join(outside, 'object'));
  symlinkSync(join(outside, 'object'), objectPath(own, 'same length 1'));
  await assert.rejects(bytesOf(client.download('/a')), { reason: 'DAMAGED' });

  // The state directory is open to the process, but not to the thread that reads files.
  const [folder, moved] = [dirname(recordPath(own, '/b')), join(state.stateDir, 'secret/moved')];
  renameSync(folder, moved);
  symlinkSync(moved, folder);
  if (server.log.some((line) => line.includes('no Landlock'))) t.diagnostic('no Landlock here');
  else await assert.rejects(client.download('/b'), { reason: 'DAMAGED' });

  const slot = await server.metric('cookie_key_slot');
  await rotate(state.stateDir);
  await until(async () => (await server.metric('cookie_key_slot')) !== slot);
  assert.equal(await server.metric('state_directory_ok'), 1);
  assert.ok((await server.metric('process_resident_memory_bytes')) > 0);
});

test('recorded queries bring a stranger no more than it sent, through the relay too', async (t) => {
  const { state, server } = await serverOn(t);
  const proxy = await openProxy(t, server.port);
  const client = await clientOf(t, proxy.url, state);
  await bytesOf(client.download('/chunk'));
  const recorded = proxy.queries.filter((query) => query.at(-1) >= 194 && query.at(-2) === 0);
  assert.ok(recorded.length >= 15);
  client.close();
  const relay = await startRelay(server.port);
  t.after(() => relay.stop('SIGKILL'));

  const socket = await openSocket(t);
  const webSocket = new WebSocket(relay.url.replace(/^https?/, 'ws').replace(/#.*/, ''));
  t.after(() => webSocket.terminate());
  await once(webSocket, 'open');
  const received = [0, 0];
  socket.on('message', ({ length }) => (received[0] += length));
  webSocket.on('message', ({ length }) => (received[1] += length));
  for (const query of recorded) {
    socket.send(query, server.port, '127.0.0.1');
    webSocket.send(Buffer.concat([Buffer.of(4, 208), query]));
  }
  const expected = [1232 * recorded.length, 1234 * recorded.length];
  await until(() => received[0] >= expected[0] && received[1] >= expected[1]);
  // The server reads in order, so nothing is left to come once this has been answered.
  await bytesOf((await clientOf(t, urlOf(server), state)).download('/empty'));
  assert.deepEqual(received, expected);
});
