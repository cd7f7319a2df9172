// OpenSSH and PostgreSQL through `mctiny forward` and `mctiny expose`, on a network that misbehaves.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import { CLI, makeIdentity, ROOT, temporaryFolder } from '../support/programs.mjs';
import { makeClientKey } from './client-key.mjs';
import { createHosts, eventually } from './hosts.mjs';
import { startPostgres, startSshd } from './servers.mjs';

const HALF_BYTES = 6 << 20;
const CUT_BYTES = 3 << 20;
const NEW_ADDRESS = '192.0.2.3';
const MCTINY = [process.execPath, CLI];

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

test(
  'ssh and psql lose nothing to resets, or to a new address',
  { timeout: 300_000 },
  async (t) => {
    const { near, far } = await createHosts(t);
    const [{ stateDir, publicKeyPath }, { keyPath, clientsPath }, userKey] = await Promise.all([
      makeIdentity(),
      makeClientKey(),
      startSshd(far),
      startPostgres(far),
    ]);

    /** Resolves to the command that reaches `target`, and to the addresses that its carriers come from. */
    async function tunnel(target, port) {
      const flags = ['--listen', port, '--clients', clientsPath, '--json'];
      await far.start(...MCTINY, 'expose', stateDir, target, ...flags);
      const script = join(ROOT, 'tests/tunnel/cutter.mjs');
      const cutter = await far.start(process.execPath, script, far.address, port, CUT_BYTES);
      const sources = [];
      (async () => {
        for (;;) sources.push((await cutter.nextLine()).from);
      })().catch(() => {});
      const address = `${far.address}:${port}`;
      return [[...MCTINY, 'forward', publicKeyPath, address, '--client-key', keyPath], sources];
    }
    const [[toSshd, sshSources], [toPostgres, postgresSources]] = await Promise.all([
      tunnel('22', '4422'),
      tunnel('5432', '4432'),
    ]);

    const lines = () =>
      `${randomBytes(HALF_BYTES / 2)
        .toString('hex')
        .replace(/.{1024}/g, '$&\n')}`;
    const halves = [lines(), lines()];
    const copy = join(temporaryFolder(), 'copy');
    const sshSettings = [
      `ProxyCommand=${toSshd.map((word) => `'${word}'`).join(' ')}`,
      ...['StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null', 'LogLevel=ERROR'],
      'BatchMode=yes',
    ].map((each) => `-o${each}`);
    const ssh = near.spawn(
      'ssh',
      '-F',
      'none',
      '-i',
      userKey,
      ...sshSettings,
      'tester@far',
      `tee ${copy}`,
    );

    const { port } = await near.start(...toPostgres, '--listen', '0', '--json');
    const statements = [
      'CREATE TABLE lines (n serial, line text)',
      'COPY lines (line) FROM STDIN',
      'COPY (SELECT line FROM lines ORDER BY n) TO STDOUT',
      "SELECT encode(sha256(string_agg(line || E'\\n', '' ORDER BY n)::bytea), 'hex') FROM lines",
    ].flatMap((statement) => ['-c', statement]);
    const psql = near.spawn(
      'psql',
      '-XqAt',
      `postgres://postgres@127.0.0.1:${port}`,
      ...statements,
    );

    const outputs = Promise.all([buffer(ssh.stdout), buffer(psql.stdout)]);
    for (const { stdin } of [ssh, psql]) stdin.write(halves[0]);
    await Promise.all([once(ssh.stdin, 'drain'), once(psql.stdin, 'drain')]);
    await eventually('both were reset', () => sshSources.length > 1 && postgresSources.length > 1);
    await near.ip(`address delete ${near.address}/24 dev wire`);
    await near.ip(`address add ${NEW_ADDRESS}/24 dev wire`);
    for (const { stdin } of [ssh, psql]) stdin.end(halves[1]);

    const [echoed, selected] = await outputs;
    assert.deepEqual([await ssh.exited, await psql.exited], [0, 0]);
    const sent = sha256(halves.join(''));
    assert.deepEqual([sha256(readFileSync(copy)), sha256(echoed)], [sent, sent]);
    assert.deepEqual(
      [`${selected.subarray(-65, -1)}`, sha256(selected.subarray(0, -65))],
      [sent, sent],
    );
    for (const sources of [sshSources, postgresSources]) {
      assert.deepEqual([...new Set(sources)], [near.address, NEW_ADDRESS]);
      assert.ok(sources.length > 6, `${sources.length} carriers`);
    }
  },
);
