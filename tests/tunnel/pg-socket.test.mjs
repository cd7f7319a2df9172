// The pg package straight on a stream's socket, as docs/api.md gives it, to a real PostgreSQL.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { test } from 'node:test';
import pg from 'pg';
import { setUp, tap, until } from '../stream/support.mjs';
import { output, run } from '../support/programs.mjs';

/** Resolves to the path of its socket. */
async function startPostgres(t) {
  const bin = join('/usr/lib/postgresql', readdirSync('/usr/lib/postgresql').at(-1), 'bin');
  const cwd = mkdtempSync(join(tmpdir(), 'mctiny-postgres-'));
  chmodSync(cwd, 0o777);
  // It refuses to run as root.
  const uid = process.getuid() || Number(await output('id', ['-u', 'postgres']));
  const flags = ['-D', 'data', '-U', 'postgres', '--auth=trust', '--no-sync', '--no-locale'];
  await output(join(bin, 'initdb'), flags, { cwd, uid });
  const settings = ['-D', 'data', '-h', '', '-k', cwd, '-F'];
  const postgres = spawn(join(bin, 'postgres'), settings, { cwd, uid, stdio: 'ignore' });
  t.after(async () => {
    postgres.kill('SIGQUIT');
    await once(postgres, 'exit');
    rmSync(cwd, { recursive: true });
  });
  await until(async () => (await run(join(bin, 'pg_isready'), ['-h', cwd])).status === 0);
  return join(cwd, '.s.PGSQL.5432');
}

test('pg keeps a transaction across a reset, and ends cleanly', async (t) => {
  const path = await startPostgres(t);
  const { session, stats } = await setUp(t, {
    onStream: (socket) => pipeline(socket, connect(path), socket, () => {}),
  });
  const socket = await session.openSocket();
  const client = new pg.Client({ user: 'postgres', stream: () => socket });
  await client.connect();
  await client.query('BEGIN; CREATE TEMP TABLE kept AS SELECT generate_series(1, 1000) AS n');
  tap.wires[0].reset();
  assert.deepEqual((await client.query('SELECT sum(n) FROM kept')).rows, [{ sum: '500500' }]);
  await client.end();
  await until(() => stats().open === 0);
  assert.deepEqual([stats().reattached, socket.errored], [1, null]);
});
