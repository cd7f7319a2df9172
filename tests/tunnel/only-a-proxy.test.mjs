// A client whose network leads nowhere but to a real HTTP proxy, which wants a password.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { makeCertificate } from '../support/certificate.mjs';
import { CLI, makeIdentity, ROOT, temporaryFolder } from '../support/programs.mjs';
import { createHosts, eventually } from './hosts.mjs';

/** Only the far host has it, and the near one has no route there. */
const SITE = '198.51.100.1';
const OTHER_SITE = '198.51.100.2';

const SERVER = `
  const { serve } = require(${JSON.stringify(join(ROOT, 'dist/node/server'))});
  const [stateDir, key, cert] = process.argv.slice(1).map((text) => text.trim());
  const httpServer = require('node:https').createServer({ key, cert }).listen(443, '0.0.0.0');
  serve({ stateDir, httpServer, udp: false, onStream: (socket) => socket.end('from afar') })
    .then(() => console.log('{}'));`;

test('the key, the exchange and a stream all pass, and NO_PROXY holds', async (t) => {
  const { near, far } = await createHosts(t);
  const { stateDir, fingerprint } = await makeIdentity();
  const { key, cert, certPath } = await makeCertificate(SITE);
  for (const address of [SITE, OTHER_SITE]) await far.ip(`address add ${address}/32 dev lo`);
  await far.start(process.execPath, '-e', SERVER, stateDir, ` ${key}`, ` ${cert}`);
  const config = join(temporaryFolder(), 'tinyproxy.conf');
  const settings = ['Port 3128', 'ConnectPort 443', 'BasicAuth alice hunter2', 'LogLevel Critical'];
  writeFileSync(config, [`Listen ${far.address}`, 'Timeout 600', ...settings, ''].join('\n'));
  far.spawn('tinyproxy', '-d', '-c', config);
  await eventually('the proxy listens', async () =>
    (await far.output('ss', '-ltn')).includes(':3128'),
  );

  const proxy = `http://alice:hunter2@${far.address}:3128`;
  const mctiny = (variables, command, site = SITE) =>
    near.run(
      ...[
        'sh',
        '-c',
        'exec "$@" < /dev/null',
        'sh',
        'env',
        '-i',
        `NODE_EXTRA_CA_CERTS=${certPath}`,
      ],
      ...[...variables, process.execPath, CLI, ...command.split(' ')],
      ...[`https://${site}/mctiny/${fingerprint}`, `wss://${site}/mctiny`],
      ...['--fingerprint', fingerprint],
    );
  const fails = async (attempt, message) => {
    const { status, stderr } = await attempt;
    assert.equal(status, 111);
    assert.match(stderr, message);
  };

  const passed = await mctiny(
    [`HTTPS_PROXY=${proxy}`, 'NO_PROXY=example.org', 'DEBUG=*'],
    'forward',
  );
  assert.deepEqual([passed.status, passed.stdout], [0, 'from afar'], passed.stderr);
  assert.match(passed.stderr, /https-proxy-agent/);
  assert.doesNotMatch(passed.stderr, new RegExp(`hunter2|${btoa('alice:hunter2').slice(0, 16)}`));
  assert.equal((await mctiny([], `connect --proxy ${proxy}`)).status, 0);

  await fails(mctiny([], 'connect'), /ENETUNREACH/);
  await fails(
    mctiny([`HTTPS_PROXY=${proxy}`, 'NO_PROXY=198.51.100.0/24'], 'connect'),
    /ENETUNREACH/,
  );
  await fails(
    mctiny([`HTTPS_PROXY=${proxy.replace('2@', '3@')}`], 'connect'),
    /the proxy .* refused/,
  );
  await fails(
    mctiny([`HTTPS_PROXY=${proxy}`], 'connect', OTHER_SITE),
    /198.51.100.2 is not in the cert/,
  );
});
