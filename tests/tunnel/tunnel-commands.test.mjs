// `mctiny expose` and `mctiny forward` on loopback. roaming.test.mjs runs real programs through them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect as connectTcp, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { createClient, loadServerKey } from 'mctiny';
import { serve } from 'mctiny/server';
import { openSocket } from '../support/proxy.mjs';
import { CLI, makeIdentity, run, start, temporaryFolder } from '../support/programs.mjs';
import { makeClientKey } from './client-key.mjs';

const mctiny = (...args) =>
  run('sh', ['-c', '"$@" </dev/null', 'sh', process.execPath, CLI, ...args]);
const { stateDir, publicKeyPath } = await makeIdentity('directory');

async function listen(t, ...args) {
  const program = await start(process.execPath, [CLI, ...args, '--listen', '0', '--json'], {
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  t.after(() => program.stop());
  assert.equal(program.host, '127.0.0.1');
  return program;
}

async function expose(t, onConnection, ...flags) {
  const target = createServer({ allowHalfOpen: true }, onConnection);
  await once(target.listen(0, '127.0.0.1'), 'listening');
  t.after(() => target.close());
  const { port } = await listen(t, 'expose', stateDir, `${target.address().port}`, ...flags);
  return `127.0.0.1:${port}`;
}

test('a tunnel passes on half-closes and resets, and admits only its clients', async (t) => {
  const { keyPath, clientsPath } = await makeClientKey();
  let connections = 0;
  const address = await expose(
    t,
    (socket) => {
      connections++;
      let heard = '';
      socket.on('data', (bytes) => (heard += bytes) === 'fail' && socket.resetAndDestroy());
      socket.on('data', () => heard === 'ping' && socket.write('pong')).on('error', () => {});
      socket.on('end', () => socket.end(heard.toUpperCase()));
    },
    ...['--clients', clientsPath],
  );
  const local = await listen(t, 'forward', publicKeyPath, address, '--client-key', keyPath);
  assert.equal(await text(connectTcp(local).end('hello')), 'HELLO');
  const failing = connectTcp(local);
  failing.write('fail');
  await assert.rejects(text(failing), { code: 'ECONNRESET' });

  const stranger = await mctiny('forward', publicKeyPath, address);
  assert.deepEqual([stranger.status, stranger.stdout, connections], [111, '', 2]);
  assert.match(stranger.stderr, /clients/);

  const revoked = connectTcp(local);
  revoked.write('ping');
  await once(revoked, 'data');
  writeFileSync(clientsPath, `${'0'.repeat(64)} someone-else\n`);
  await assert.rejects(text(revoked), { code: 'ECONNRESET' });
});

test('neither end falls back to McEliece alone', async (t) => {
  const address = await expose(t, (socket) => socket.end('welcome'), '--anyone');
  assert.equal((await mctiny('forward', publicKeyPath, address)).stdout, 'welcome');

  const cutShort = join(temporaryFolder(), 'server.pub');
  writeFileSync(cutShort, readFileSync(publicKeyPath).subarray(0, 1_047_319));
  assert.match((await mctiny('forward', cutShort, address)).stderr, /only a McEliece part/);

  // A session of that mode, from a server that has the same keys and allows it.
  const lenient = await serve({ stateDir, requireHybrid: false });
  const options = { serverKey: await loadServerKey(publicKeyPath), mode: 'mceliece' };
  const first = createClient(`udp://127.0.0.1:${lenient.port}`, options);
  const second = createClient(`udp://${address}`, { ...options, resume: await first.save() });
  t.after(() => Promise.all([first.close(), second.close(), lenient.close()]));
  await assert.rejects(second.openStream(), { reason: 'NOT_HYBRID' });
});

test('stopping forward while a connection waits is no error', async (t) => {
  const silent = await openSocket(t);
  const args = ['forward', publicKeyPath, `127.0.0.1:${silent.address().port}`];
  const local = await start(process.execPath, [CLI, ...args, '--listen', '0', '--json'], {
    stdio: 'pipe',
  });
  connectTcp(local.port, local.host).on('error', () => {});
  await once(silent, 'message');
  const [complaints] = await Promise.all([text(local.stderr), local.stop()]);
  assert.equal(complaints, '');
});

test('bad usage is named', async () => {
  const cases = [
    [['expose', stateDir, '22'], /either --clients FILE or --anyone/],
    [['expose', stateDir, '22', '--anyone', '--clients', 'file'], /either --clients/],
    [['expose', stateDir, 'localhost', '--anyone'], /The target must be PORT, HOST:PORT/],
    [['forward', publicKeyPath, '127.0.0.1:1', '--listen', '70000'], /--listen must be/],
  ];
  const results = await Promise.all(cases.map(([args]) => mctiny(...args)));
  for (const [i, { status, stderr }] of results.entries()) {
    assert.equal(status, 100);
    assert.match(stderr, cases[i][1]);
  }
});
