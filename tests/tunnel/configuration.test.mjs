// The configuration file as people write it, and as they get it wrong.
import assert from 'node:assert/strict';
import { readFileSync, symlinkSync } from 'node:fs';
import { describe, test } from 'node:test';
import { CLI, makeIdentity, run } from '../support/programs.mjs';
import { documented, makeFolder } from './daemons.mjs';

const identity = await makeIdentity();
const { path, write } = await makeFolder(identity);
symlinkSync(identity.stateDir, path('state'));

let files = 0;
const check = (command, text, ...flags) =>
  run(process.execPath, [
    CLI,
    command,
    '--check',
    '--config',
    write(`${files++}.toml`, text),
    ...flags,
  ]);

const EXPOSE = "dir = 'state'\nclients = 'clients.txt'\n";
const CLIENT = "key = 'server.pub'\naddress = '127.0.0.1:4433'\nclient-key = 'alice.key'\n";
const SECRET = readFileSync(path('alice.key'), 'utf8').trim();

describe('the file', { concurrency: 2 }, () => {
  test('may have a byte-order mark and CRLF', async () => {
    const text = `\ufeff${documented('toml', '# expose.toml').replaceAll('\n', '\r\n')}`;
    assert.deepEqual(await check('expose', text), { status: 0, stdout: '', stderr: '' });
  });

  const FAULTS = [
    ['expose', `${EXPOSE}listen = 0.0.0.0:4433`, /line 3: Invalid TOML/],
    ['expose', `${EXPOSE}\n# note\nproxy_protocol = []`, /line 5: .*Did you mean proxy-protocol\?/],
    ['expose', `version = 2\n${EXPOSE}`, /line 1: .*only version = 1/],
    ['expose', Buffer.from(`\ufeff${EXPOSE}`, 'utf16le'), /line 1: This is not UTF-8/],
    [
      'expose',
      "dir = 'state'\nanyone = 'false'\ntarget = 22",
      /line 2: anyone must be true or false/,
    ],
    ['expose', "dir = 'state'\nanyone = false\ntarget = 22", /toml: Say who may connect/],
    ['expose', `[service]\ndb = 22\n${EXPOSE}`, /dir is missing. It belongs above the first/],
    [
      'expose',
      `${EXPOSE}[service]\ndb = 22\nweb = 'localhost'\nssh = 22`,
      /line 5: service.web must be PORT/,
    ],
    [
      'expose',
      `${EXPOSE}service.db = 22\n[allow]\ndb = [\n'a',\n'b' # c\n]\nbd = [\n'a',\n]\n`,
      /line 9: allow.bd is for a service/,
    ],
    ['expose', `${EXPOSE}service.db = 22\nallow.db = 'a,b'`, /line 4: allow.db must be a list/],
    ['expose', `${EXPOSE}[offered-by]\nnas = '*'`, /line 4: .*must name clients/],
    ['expose', `${EXPOSE}service.db = 22\nallow.db = ['${SECRET}']`, /line 4: .*has a secret key/],
    ['expose', `${EXPOSE}proxy-protocol = ['wbe']\nservice.web = 80`, /line 3: .*"wbe"/],
    [
      'expose',
      `${EXPOSE}target = 22\nlisten = 1`,
      /line 4: listen is on the command line too/,
      '--listen',
      '2',
    ],
    ['offer', `${CLIENT}[service]\n'offer/x' = 22`, /line 5: .*needs a service's name/],
    ['forward', `${CLIENT}[listen]\ndb = 1\nssh = 1`, /line 6: .*given twice/],
    ['forward', `\n${CLIENT.replace(':4433', '')}`, /line 3: .*is not an address/],
    ['forward', `${CLIENT}service = “db”`, /line 4: .*has curly quotes/],
    ['forward', SECRET, /line 1: Invalid TOML/],
    ['forward', CLIENT.replace('alice.key', SECRET), /line 3: client-key must be a path/],
  ];
  for (const [command, text, message, ...flags] of FAULTS) {
    test(`is refused with ${message}`, async () => {
      const { status, stderr } = await check(command, text, ...flags);
      assert.equal(status, 100, stderr);
      assert.match(stderr, message);
      assert.ok(!stderr.includes(SECRET.slice(-30)));
    });
  }
});
