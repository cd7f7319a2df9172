import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { makeIdentity, output, ROOT, temporaryFolder } from '../support/programs.mjs';
import { makeClientKey } from './client-key.mjs';
import { createHosts, eventually } from './hosts.mjs';

const EXAMPLE = join(ROOT, 'examples/wireguard.mjs');

async function startWireGuard(host, number) {
  const device = `wg${process.pid}n${number}`;
  const keyPath = join(temporaryFolder(), 'key');
  const publicKey = (
    await output('sh', ['-c', 'wg genkey | tee "$0" | wg pubkey', keyPath])
  ).trim();
  host.spawn('env', 'LOG_LEVEL=silent', 'WG_PROCESS_FOREGROUND=1', 'wireguard-go', '-f', device);
  const configure = () =>
    host.run('wg', 'set', device, 'listen-port', '51820', 'private-key', keyPath);
  await eventually('wireguard-go is up', async () => (await configure()).status === 0);
  const inner = `198.51.100.${number}`;
  await host.ip(`address add ${inner}/24 dev ${device}`);
  await host.ip(`link set ${device} up`);
  const sharedKey = async () =>
    (await host.output('wg', 'show', device, 'preshared-keys')).split(/\s/)[1];
  return { ...host, device, publicKey, inner, sharedKey };
}

const [{ stateDir, publicKeyPath }, { keyPath, fingerprint }] = await Promise.all([
  makeIdentity(),
  makeClientKey(),
]);

async function startPeers(t) {
  const { far, near } = await createHosts(t);
  return Promise.all([startWireGuard(far, 1), startWireGuard(near, 2)]);
}

test('examples/wireguard.mjs keeps two peers in fresh keys', { timeout: 300_000 }, async (t) => {
  assert.ok(readFileSync(EXAMPLE, 'utf8').split('\n').length < 100);
  const [far, near] = await startPeers(t);
  const example = (host, role, other, ...args) =>
    host.start(
      'env',
      'INTERVAL_SECONDS=2',
      process.execPath,
      EXAMPLE,
      role,
      host.device,
      other.publicKey,
      ...args,
    );
  for (const [host, { publicKey, address, inner }] of [
    [near, far],
    [far, near],
  ]) {
    await host.output(
      'wg',
      'set',
      host.device,
      'peer',
      publicKey,
      'endpoint',
      `${address}:51820`,
      'allowed-ips',
      inner,
    );
  }

  await example(far, 'serve', near, stateDir, fingerprint, far.address, '4433');
  const seen = new Set(['(none)', await far.sharedKey()]);
  assert.equal(seen.size, 2, 'a random key blocks the tunnel until the first exchange');

  const client = await example(
    near,
    'connect',
    far,
    publicKeyPath,
    keyPath,
    `udp://${far.address}:4433`,
  );
  for (const which of ['a key', 'another key']) {
    await eventually(`both have ${which}`, async () => {
      const [ours, theirs] = await Promise.all([near.sharedKey(), far.sharedKey()]);
      return ours === theirs && !seen.has(ours) && seen.add(ours);
    });
  }
  await near.output('ping', '-c', '1', '-w', '60', far.inner);

  await client.stop();
  const last = await near.sharedKey();
  await eventually(
    'the server has dropped the last key',
    async () => (await far.sharedKey()) !== last,
  );
});

test('examples/wireguard.mjs fails with a wrong peer', { timeout: 300_000 }, async (t) => {
  const [far, near] = await startPeers(t);
  const stranger = randomBytes(32).toString('base64');
  const example = (role, host) => [process.execPath, EXAMPLE, role, host.device, stranger];
  const server = [...example('serve', far), stateDir, fingerprint, far.address, '4433'];
  const client = [...example('connect', near), publicKeyPath, keyPath, `udp://${far.address}:4433`];
  async function assertFails(host, command, message) {
    const { status, stdout, stderr } = await host.run(...command);
    assert.deepEqual({ status, stdout }, { status: 1, stdout: '' });
    assert.match(stderr, message);
  }

  await assertFails(far, server, /Error: wg\w+ has no peer/);
  await assertFails(near, client, /Error: wg\w+ has no peer/);

  // A peer that both interfaces know, but that is not the other end.
  for (const host of [far, near]) await host.output('wg', 'set', host.device, 'peer', stranger);
  await far.start(...server);
  await assertFails(near, client, /This end joins \S+= and \S+=, but the server/);
});
