// The library, the command and the C client read an address alike. Nothing refused is contacted.
import assert from 'node:assert/strict';
import dns from 'node:dns/promises';
import { after, test } from 'node:test';
import { connect, loadServerKey, normalizeAddress } from 'mctiny';
import { closedPort } from '../support/ports.mjs';
import { binary, CLI, makeIdentity, output, run, startServer } from '../support/programs.mjs';

const { stateDir, publicKeyPath } = await makeIdentity('directory');
const serverKey = await loadServerKey(publicKeyPath);
const server = await startServer(stateDir);
after(() => server.stop());

test('every spelling of an address comes to one form', () => {
  const spellings = {
    'udp://example.org:80': ['example.org:80', ' UDP://Example.ORG:080/\n', 'example.org 80'],
    'udp://127.0.0.1:4433': ['127.0.0.1:4433/', '127.000.000.001:4433', 'udp://127.1:4433'],
    'udp://xn--bcher-kva.example:1': ['bücher.example:1', 'udp://bücher.example:1'],
    'udp://[::1]:4433': ['[0:0::1]:4433', '::1 4433', '[::1]\t4433'],
    'udp://[fe80::1%eth0]:9': ['fe80::1%eth0 9', 'udp://[fe80::1%25eth0]:9'],
    'udp://[fe80::1%25]:9': ['[fe80::1%25]:9'],
    'https://example.org/a': ['HTTPS://example.org:443/a'],
  };
  for (const [form, others] of Object.entries(spellings))
    for (const text of [form, ...others]) assert.equal(normalizeAddress(text), form, text);
});

test('what could mean two places, or none, is refused with the cause', () => {
  const causes = [
    [/backslash/, '127.0.0.1\\x:44360', 'http://127.0.0.1\\x:44360/', 'udp://127.0.\t0.1:9'],
    [/leading zero/, '127.0.0.010:9', 'ws://127.0.0.010/', '127.0.0.08 9'],
    [/needs a port/, 'udp://localhost', 'localhost:0', 'localhost:'],
    [
      /udp:\/\/host:port/,
      '',
      'localhost',
      '::1:4433',
      'localhost:65536',
      '1.2.3.4.5:9',
      '/mctiny',
      null,
    ],
  ];
  for (const [message, ...texts] of causes) {
    for (const text of texts)
      assert.throws(() => normalizeAddress(text), { code: 'INVALID_ARGUMENT', message }, text);
  }
});

test('all three clients take a padded address, and refuse an ambiguous one', async () => {
  const port = String(server.port);
  (await connect(`udp://127.000.000.001:${port}`, { serverKey })).close();
  await assert.rejects(connect(`udp://127.0.0.010:${port}`, { serverKey }), /leading zero/);
  for (const [program, ...args] of [
    [binary('mctiny-client')],
    [process.execPath, CLI, 'connect'],
  ]) {
    await output(program, [...args, publicKeyPath, '127.000.000.001', port]);
    const { stderr } = await run(program, [...args, publicKeyPath, '127.0.0.010', port]);
    assert.match(stderr, /leading zero/);
  }
});

const manyLoopbacks = { skip: process.platform === 'darwin' && 'it needs 127.0.0.2' };

test("a session follows its server's name to a new address", manyLoopbacks, async (t) => {
  let address = '127.0.0.1';
  t.mock.method(dns, 'lookup', async () => [{ address, family: 4 }]);
  const first = await startServer(stateDir);
  t.after(() => first.stop());
  const session = await connect(`udp://moving.test:${first.port}`, { serverKey });
  t.after(() => session.close());
  await first.stop();
  address = '127.0.0.2';
  const second = await startServer(stateDir, { host: address, port: first.port });
  t.after(() => second.stop());
  assert.equal(Buffer.from(await session.request('found you')).toString(), 'found you');
});

const withLo = { skip: process.platform !== 'linux' && 'it names the interface lo' };

test("a stream is dialed on its address's interface", withLo, async (t) => {
  const withoutStreams = await startServer(stateDir, { host: '::1', port: await closedPort() });
  t.after(() => withoutStreams.stop());
  const session = await connect(`udp://[::1%lo]:${withoutStreams.port}`, { serverKey });
  t.after(() => session.close());
  await assert.rejects(session.openStream(), /ECONNREFUSED ::1%lo:/);
});
