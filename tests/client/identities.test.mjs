// Replacing a server's identity, as docs/operations.md describes it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { connect, createClient, loadServerKey } from 'mctiny';
import { addIdentity, createIdentity, currentIdentity, retireIdentity, serve } from 'mctiny/server';
import { MASTER, until, watchServer } from '../support/harness.mjs';
import { CLI, output, run, temporaryFolder } from '../support/programs.mjs';
import { copyState } from '../support/state-directory.mjs';
import { MINUTE, skippable, text } from './support.mjs';

const both = join(temporaryFolder(), 'state');
const older = await createIdentity(both);
const onlyOld = copyState(both);
const newer = await addIdentity(both);
const [oldKey, newKey] = await Promise.all(
  [older, newer].map(({ publicKeyPath }) => loadServerKey(publicKeyPath)),
);
const mctiny = (...args) => run(process.execPath, [CLI, ...args]);

/** A server with the old identity, which can gain the new one and lose the old. */
async function oldServer(t, options) {
  const stateDir = copyState(onlyOld);
  const server = await serve({ stateDir, onRequest: (payload) => payload, ...options });
  t.after(() => server.close());
  const has = (count) => until(() => server.stats().identities === count);
  return {
    server,
    url: `udp://127.0.0.1:${server.port}`,
    async add() {
      for (const folder of ['public', 'secret/long-term-keys'])
        cpSync(join(both, folder), join(stateDir, folder), { recursive: true, force: false });
      await has(2);
    },
    retire: () => retireIdentity(stateDir, older.fingerprint).then(() => has(1)),
  };
}

function clientOf(t, address, options) {
  const client = createClient(address, options);
  t.after(() => client.close());
  return client;
}

async function keyInUse(client) {
  assert.equal(text(await client.request('a')), 'a');
  return (await client.session()).serverFingerprint;
}

for (const engine of ['native', 'wasm']) {
  test(`on ${engine}, no call fails while an identity is replaced, and each one's use shows`, async (t) => {
    const skip = skippable(t, Date);
    const { server, url, add, retire } = await oldServer(t, { engine, onStream: () => {} });
    const useOf = ({ fingerprint }) => server.stats().identityUse[fingerprint];
    const options = { serverKey: [newKey, oldKey], engine };
    const early = clientOf(t, url, options);
    assert.equal(await keyInUse(early), older.fingerprint);
    const socket = await early.openSocket();
    await until(() => useOf(older).exchanges > 0 && useOf(older).streams === 1);

    await add();
    assert.deepEqual(useOf(newer), { hellos: 0, exchanges: 0, streams: 0 });
    assert.ok(useOf(older).exchanges > 0 && useOf(older).hellos > 0, 'the counts carry over');
    const { exchanges } = useOf(older);
    const resumed = clientOf(t, url, { ...options, resume: await early.save() });
    assert.equal((await resumed.session()).stats.packetsSent, 0);
    assert.equal((await resumed.session()).serverFingerprint, older.fingerprint);

    skip(61 * MINUTE);
    assert.equal(await keyInUse(early), newer.fingerprint);
    await until(() => useOf(newer).exchanges > 0);
    assert.equal(useOf(older).exchanges, exchanges);
    assert.ok(
      server
        .metrics()
        .includes(`\nmctiny_identity_streams{fingerprint="${older.fingerprint}"} 1\n`),
    );
    socket.destroy();

    await retire();
    assert.equal(await keyInUse(early), newer.fingerprint);
    assert.deepEqual(Object.keys(server.stats().identityUse), [newer.fingerprint]);
  });
}

test('an idle client whose identity is retired moves on, even with fingerprints alone', async (t) => {
  const httpServer = createServer((_, response) => response.writeHead(404).end());
  await once(httpServer.listen(0, '127.0.0.1'), 'listening');
  t.after(() => httpServer.close().closeAllConnections());
  const { url, add, retire } = await oldServer(t, { httpServer });
  const site = `ws://127.0.0.1:${httpServer.address().port}/mctiny`;
  const clients = [
    clientOf(t, url, { serverKey: [newKey, oldKey] }),
    clientOf(t, site, { fingerprint: [newer.fingerprint, older.fingerprint] }),
    clientOf(t, site, { fingerprint: [older.fingerprint, newer.fingerprint] }),
  ];
  for (const client of clients) assert.equal(await keyInUse(client), older.fingerprint);
  await add();
  await retire();
  for (const key of await Promise.all(clients.map(keyInUse))) assert.equal(key, newer.fingerprint);
});

test('mctiny-server counts too, and the commands take a second key', async (t) => {
  const server = await watchServer(t, copyState(onlyOld));
  const flags = [`127.0.0.1:${server.port}`, '--fallback-key', older.publicKeyPath];
  assert.equal((await mctiny('connect', newer.publicKeyPath, ...flags)).status, 0);
  const label = `_total{fingerprint="${older.fingerprint}"}`;
  const metrics = await server.metrics();
  assert.equal(metrics[`identity_exchanges${label}`], metrics['answered_total{phase="3"}']);
  assert.equal(metrics[`identity_hellos${label}`], metrics['answered_total{phase="0"}']);
  assert.ok(metrics[`identity_exchanges${label}`] > 0);
});

test('the metrics of as many identities as a directory holds come whole', async (t) => {
  const stateDir = copyState(onlyOld);
  const folder = join(stateDir, 'secret/long-term-keys');
  const secret = readFileSync(join(folder, older.publicKeyPath.slice(-64)));
  for (let i = 1; i < 256; i++) {
    // A secret file ends with its fingerprint.
    const file = Buffer.concat([secret.subarray(0, -32), Buffer.alloc(32, i)]);
    writeFileSync(join(folder, file.subarray(-32).toString('hex')), file, { mode: 0o600 });
  }
  const names = Object.keys(await (await watchServer(t, stateDir)).metrics());
  assert.equal(names.filter((name) => name.startsWith('identity_')).length, 512);
  assert.equal(names.at(-1), 'process_resident_memory_bytes');
});

test('a bad list of keys is refused', async () => {
  for (const [options, code, message] of [
    [{ serverKey: [] }, 'INVALID_ARGUMENT', /serverKey must have 1 to 8/],
    [{ serverKey: Array(9).fill(oldKey) }, 'INVALID_ARGUMENT', /1 to 8/],
    [{ serverKey: [newKey, undefined] }, 'INVALID_ARGUMENT', /serverKey\[1\]/],
    [{ serverKey: newKey, fingerprint: [] }, 'INVALID_ARGUMENT', /fingerprint must have 1/],
    [{ serverKey: newKey, fingerprint: [undefined] }, 'INVALID_ARGUMENT', /must be a string/],
    [
      { serverKey: [newKey, oldKey], fingerprint: newer.fingerprint },
      'FINGERPRINT_MISMATCH',
      /serverKey\[1\]/,
    ],
  ])
    await assert.rejects(connect('udp://127.0.0.1:9', options), { code, message });
});

test('the current key is the one added last, also in a copy, and never a guess', async () => {
  const stateDir = copyState(both);
  writeFileSync(join(stateDir, 'public/.DS_Store'), '');
  assert.equal((await mctiny('public-key', stateDir)).stdout, newKey.toText());
  assert.equal(await output(MASTER, ['--current', both]), `${newer.publicKeyPath}\n`);
  assert.deepEqual(JSON.parse(await output(MASTER, ['--current', '--json', both])), newer);
  assert.deepEqual(await currentIdentity(both, { engine: 'wasm' }), newer);

  rmSync(join(stateDir, 'secret/newest-identity'));
  const { status, stdout, stderr } = await mctiny('public-key', stateDir);
  assert.deepEqual([status, stdout], [111, '']);
  assert.match(stderr, /2 identities, and no record of which is the newest/);
  await retireIdentity(stateDir, newer.fingerprint);
  assert.equal((await currentIdentity(stateDir)).fingerprint, older.fingerprint);
});
