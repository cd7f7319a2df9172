// The pg package straight on a stream's socket, as docs/api.md gives it, to a real PostgreSQL.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { after, test } from 'node:test';
import pg from 'pg';
import { setUp, tap, until } from '../stream/support.mjs';
import { output, run, temporaryFolder } from '../support/programs.mjs';
import { followGuide } from '../docs/libraries.mjs';
import { postgresCommands } from './postgres.mjs';

/** Resolves to the path of its socket. */
async function startPostgres(t) {
  const folder = temporaryFolder();
  const { create, serve } = postgresCommands('-h', '', '-k', folder);
  await output(create[0], create.slice(1));
  const postgres = spawn(serve[0], serve.slice(1), { stdio: 'ignore' });
  t.after(() => (postgres.kill('SIGQUIT'), once(postgres, 'exit')));
  await until(async () => (await run('pg_isready', ['-h', folder])).status === 0);
  return join(folder, '.s.PGSQL.5432');
}

const path = await startPostgres({ after });

test('pg keeps a transaction across a reset, and ends cleanly', async (t) => {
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

test("the guide's pg.Pool runs its queries side by side", async (t) => {
  const guide = await followGuide();
  const server = await guide.serve(t, (socket) =>
    pipeline(socket, connect(path), socket, () => {}),
  );
  await guide.run('pool.mjs', server.port);
  assert.equal(server.stats().streams.opened, 3);
});
