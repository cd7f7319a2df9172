// docs/files.md, followed as it is written, on a free port.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { closedPort } from '../support/ports.mjs';
import { CLI, output, ROOT, run, start, temporaryFolder } from '../support/programs.mjs';
import { blocksIn } from './pages.mjs';

test('files.md: a folder is published, served and fetched', async (t) => {
  const [cwd, port] = [temporaryFolder(), await closedPort()];
  const options = { cwd, env: { ...process.env, HOME: temporaryFolder() } };
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/mctiny'));
  const command = `"${process.execPath}" "${CLI}"`;
  const adapt = (code) => code.replaceAll('npx mctiny', command).replaceAll('4433', port);
  const [setUp, serve, get] = blocksIn('docs/files.md', 'sh').map(adapt);
  const [download, privately] = blocksIn('docs/files.md', 'js').map(adapt);
  const shell = (script) => output('sh', ['-ec', script], options);

  await shell(setUp);
  const server = spawn('sh', ['-c', `exec ${serve}`], options);
  t.after(() => server.kill());
  await shell(get);
  assert.equal(readFileSync(join(cwd, 'hello.txt'), 'utf8'), 'Hello\n');
  writeFileSync(join(cwd, 'download.mjs'), download);
  const printed = await output(process.execPath, ['download.mjs'], options);
  assert.deepEqual(printed.trim().split('\n'), download.match(/(?<=; \/\/ ).*/g));
  server.kill();
  await once(server, 'exit');

  writeFileSync(join(cwd, 'clients.txt'), `${'ab'.repeat(32)} alice\n`);
  writeFileSync(join(cwd, 'private.mjs'), `${privately}console.log('{}');`);
  t.after(
    (await start(process.execPath, ['private.mjs'], options)).stop.bind(undefined, 'SIGTERM'),
  );
  assert.match((await run(process.execPath, ['download.mjs'], options)).stderr, /NOT_AUTHORIZED/);
});
