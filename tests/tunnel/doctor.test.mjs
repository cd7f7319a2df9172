// `mctiny doctor` under each fault, between hosts of the test's own.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { binary, CLI, makeIdentity, temporaryFolder } from '../support/programs.mjs';
import { makeClientKey } from './client-key.mjs';
import { createHosts } from './hosts.mjs';

const { near, far } = await createHosts({ after });
const [identity, stranger] = await Promise.all([makeIdentity(), makeIdentity()]);
const [listed, unlisted] = await Promise.all([makeClientKey(), makeClientKey()]);

// The far host has an address for each kind of bad path.
const [NO_UDP, NO_TCP, NARROW] = ['192.0.2.11', '192.0.2.12', '198.51.100.1'];
for (const [address, protocol] of [
  [NO_UDP, 'udp'],
  [NO_TCP, 'tcp'],
]) {
  await far.ip(`address add ${address}/24 dev wire`);
  await far.ip(`rule add from ${address} ipproto ${protocol} blackhole`);
}
// Only its far end is narrow, so it drops large datagrams and tells nobody.
await near.ip(
  `link add narrow gso_max_segs 1 type veth peer name narrow mtu 1224 netns ${far.pid}`,
);
await near.ip('address add 198.51.100.2/24 dev narrow');
await far.ip(`address add ${NARROW}/24 dev narrow`);
for (const host of [near, far]) await host.ip('link set narrow up');

const TARGET = `require('net').createServer((s) => s.on('error', () => {})).listen(5432, () => console.log('{}'))`;
const node = process.execPath;
await far.start(node, '-e', TARGET);
await far.start(
  ...[node, CLI, 'expose', identity.stateDir, '--clients', listed.clientsPath, '--json'],
  ...['--listen', '0.0.0.0:4433', '--service', 'db=5432', '--allow', 'db=laptop'],
  ...['5433', '--service', 'down=5433', '--allow', 'down=laptop', '--service', 'closed=5432'],
);
await far.start(binary('mctiny-server'), identity.stateDir, '0.0.0.0', '4434', '--json');
await far.start(binary('mctiny-relay'), '--listen', '0.0.0.0:8080', '--upstream', '127.0.0.1:4433');

/** Only the cases that wait for a silence have a short timeout. */
const doctor = (key, words, timeout = '60') =>
  near.run('env', '-i', node, CLI, 'doctor', key, ...words.split(' '), '--timeout', timeout);

const SERVER = `${far.address}:4433`;
const AS_LAPTOP = `--client-key ${listed.keyPath}`;
const CUT_KEY = join(temporaryFolder(), 'cut.pub');
writeFileSync(CUT_KEY, Buffer.alloc(1000, 1));

const CANNOT_TELL =
  /wrong key, a firewall that drops UDP .* cannot be told apart.*unknown_identity/;
const FAULTS = {
  'a key that is cut short': ['key', SERVER, /1000 bytes.*public-key/, { key: CUT_KEY }],
  'a name that does not exist': ['name', 'nowhere.invalid:4433', /Cannot find nowhere/],
  'a port where nothing listens': [
    'UDP',
    `${far.address}:1`,
    /nothing is listening/,
    { wait: true },
  ],
  'a wrong key': ['UDP', SERVER, CANNOT_TELL, { key: stranger.publicKeyPath, wait: true }],
  'UDP blocked': ['UDP', `${NO_UDP}:4433`, CANNOT_TELL, { wait: true }],
  'datagrams over 1200 bytes dropped': [
    'largest datagram',
    `${NARROW}:4433`,
    /^810 bytes .*MTU of 1280/,
    { wait: true },
  ],
  'a mode that the server refuses': [
    'exchange',
    `${SERVER} --mode mceliece`,
    /may require hybrid/,
    { wait: true },
  ],
  'a caller that is not listed': [
    'authorisation',
    `${SERVER} --client-key ${unlisted.keyPath}`,
    new RegExp(`"${unlisted.fingerprint} NAME"`),
  ],
  'no client key, with TCP blocked too': [
    'authorisation',
    `${NO_TCP}:4433 --request hi`,
    /--client-key/,
  ],
  'TCP blocked': ['TCP', `${NO_TCP}:4433 ${AS_LAPTOP}`, /Open TCP port 4433/, { wait: true }],
  'a relay that is down': ['relay', `ws://${far.address}:1`, /ECONNREFUSED/],
  'a relay without streams': ['stream', `ws://${far.address}:8080 ${AS_LAPTOP}`, /--streams/],
  'an unknown service': ['service', `${SERVER} ${AS_LAPTOP} --service web`, /no such service/],
  'a forbidden service': ['service', `${SERVER} ${AS_LAPTOP} --service closed`, /--allow/],
  'a target without a name that is down': ['service', `${SERVER} ${AS_LAPTOP}`, /Start the/],
  'a target that is down': ['service', `${SERVER} ${AS_LAPTOP} --service down`, /Start the/],
};

describe('doctor', { concurrency: 8 }, () => {
  for (const [fault, [check, words, message, options = {}]] of Object.entries(FAULTS)) {
    test(`names "${check}" for ${fault}`, async () => {
      const { key = identity.publicKeyPath, wait } = options;
      const { status, stdout, stderr } = await doctor(key, `${words} --json`, wait && '15');
      const findings = stdout.trim().split('\n').map(JSON.parse);
      const failures = findings.filter(({ result }) => result === 'failed');
      assert.deepEqual([status, failures], [111, [findings.at(-1)]], stdout + stderr);
      assert.equal(failures[0].check, check, stdout);
      assert.match(`${failures[0].text} ${failures[0].remedy}`, message);
    });
  }

  test('passes every step where all is well', async () => {
    const { status, stdout } = await doctor(
      identity.publicKeyPath,
      `${SERVER} ${AS_LAPTOP} --service db`,
    );
    assert.equal(status, 0, stdout);
    assert.equal(
      stdout.match(/(?<=^ok +)\S+/gm).join(' '),
      'key name UDP largest exchange authorisation TCP service',
    );
  });

  test('passes a server that takes only requests, but not beside an address that fails', async () => {
    const words = `${far.address}:4434 --no-streams --request hi`;
    assert.equal((await doctor(identity.publicKeyPath, words)).status, 0);
    const { status, stdout } = await doctor(
      identity.publicKeyPath,
      `ws://${far.address}:1 ${words}`,
    );
    assert.equal(status, 111);
    assert.match(stdout, /^FAILED +relay .*\n +remedy [^]*^ok +authorisation/m);
  });

  test('a client, too, blames large datagrams and not cookie keys', async () => {
    const args = [identity.publicKeyPath, `${NARROW}:4433`, '--timeout', '15'];
    const { stderr } = await near.run(node, CLI, 'connect', ...args);
    assert.match(stderr, /the path drops large datagrams/);
  });
});
