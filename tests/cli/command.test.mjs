import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { openTicket } from 'mctiny/server';
import {
  CLI,
  makeIdentity,
  output,
  ROOT,
  run,
  start,
  temporaryFolder,
} from '../support/programs.mjs';

const mctiny = (...args) => output(process.execPath, [CLI, ...args]);

test('keygen, fingerprint, serve and connect work together', async (t) => {
  const stateDir = join(temporaryFolder(), 'my state');
  const { publicKeyPath, fingerprint } = JSON.parse(
    await mctiny('keygen', stateDir, '--cookie-keys', 'directory', '--json'),
  );
  const armouredPath = join(temporaryFolder(), 'key.txt');
  writeFileSync(armouredPath, await mctiny('fingerprint', '--armor', publicKeyPath));
  assert.equal(await mctiny('fingerprint', armouredPath), `${fingerprint}\n`);

  const server = await start(process.execPath, [
    CLI,
    'serve',
    stateDir,
    '127.0.0.1',
    '0',
    '--json',
  ]);
  t.after(() => server.stop());
  const plain = JSON.parse(
    await mctiny('connect', armouredPath, `127.0.0.1:${server.port}`, '--json', '--request', 'hi'),
  );
  assert.deepEqual(
    [plain.mode, plain.reply, plain.key, plain.packetsReceived],
    ['hybrid', 'hi', undefined, 975],
  );

  const flags = [
    '--json',
    '--print-key',
    '--mode',
    'mceliece',
    '--engine',
    'wasm',
    '--fingerprint',
    fingerprint,
  ];
  const { key, ticket, engine } = JSON.parse(
    await mctiny('connect', publicKeyPath, '127.0.0.1', String(server.port), ...flags),
  );
  assert.equal(engine, 'wasm');
  assert.equal(
    Buffer.from(
      (await openTicket(stateDir, Buffer.from(ticket, 'hex'), { requireHybrid: false })).key,
    ).toString('hex'),
    key,
  );
});

test('bad usage ends with 100 and a failure with 111, each with its cause', async () => {
  const cases = [
    [[], 100, /usage/],
    [['frobnicate'], 100, /unknown command/],
    [['keygen'], 100, /missing/],
    [['connect', 'key', 'localhost:1', '--timeout', 'soon'], 100, /--timeout/],
    [['fingerprint', 'key', '--nonsense'], 100, /--nonsense/],
    [['keygen', (await makeIdentity()).stateDir], 111, /exists/],
    [['fingerprint', temporaryFolder()], 111, /directory/],
    [['serve', temporaryFolder()], 111, /secret/],
  ];
  for (const [args, expected, message] of cases) {
    const { status, stderr } = await run(process.execPath, [CLI, ...args]);
    assert.equal(status, expected, args.join(' '));
    assert.match(stderr, message);
  }
  for (const name of ['keygen', 'serve', 'connect', 'fingerprint', 'relay'])
    assert.match(await mctiny(name, '--help'), /usage/i);
});

test('npm start shows both exchanges reaching equal keys, and ends with a download', async () => {
  const shown = await output(process.execPath, [join(ROOT, 'scripts/start.mjs')]);
  assert.match(shown, /971\/971[^]*the same key[^]*975\/975[^]*the same key/);
  assert.match(shown, /Fetched \/hello\.txt.*remembers nothing\.\s+Stopped the server/);
});
