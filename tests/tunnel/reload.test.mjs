// What an operator learns from a start or a reload.
import assert from 'node:assert/strict';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { makeIdentity, ROOT, run } from '../support/programs.mjs';
import { makeFolder, startDaemon } from './daemons.mjs';

const identity = await makeIdentity();
const { path, write, fingerprints } = await makeFolder(identity);
const EXPOSE = `dir = '${identity.stateDir}'\nclients = 'clients.txt'\nlisten = 0\nservice.db = 1\n`;

test('a name that the clients file lacks gets one line, at the start and at a reload', async (t) => {
  const rules = "allow.db = ['alice', 'bbo', 'stranger']\nallow.nas = ['*', 'bbo']\n";
  const config = write('names.toml', `${EXPOSE}${rules}offered-by.nas = ['homebx']`);
  const expose = await startDaemon(t, ['expose', '--config', config]);
  await expose.logs({ client: 'homebx' });
  const warned = () => expose.log.splice(0).flatMap((line) => line.client ?? []);
  assert.deepEqual(warned(), ['bbo', 'stranger', 'homebx']);

  appendFileSync(path('clients.txt'), `${fingerprints.stranger} stranger\n`);
  write('names.toml', `${EXPOSE}${rules}offered-by.nas = ['homebox']`);
  await expose.reload();
  assert.deepEqual(warned(), ['bbo']);
});

/** Starts a command with the unit's variable. `reload` runs the unit's lines, and gives their status. */
async function startAsUnit(t, command, text) {
  const unit = readFileSync(join(ROOT, 'examples/deploy/mctiny@.service'), 'utf8');
  const [variable] = unit.match(/(?<=^Environment=)\w+/m);
  const env = { ...process.env, [variable]: path(`${command}.status`) };
  const config = write(`${command}.toml`, text);
  const daemon = await startDaemon(t, [command, '--config', config], { env });
  const options = { env: { ...env, MAINPID: String(daemon.child.pid) } };
  async function reload(next) {
    write(`${command}.toml`, next);
    for (const line of unit.match(/(?<=^ExecReload=).*/gm)) {
      const { status } = await run('sh', ['-c', line], options);
      if (status !== 0) return status;
    }
    return 0;
  }
  return { ...daemon, reload };
}

test("the unit's reload succeeds only if all the new settings are in force", async (t) => {
  const expose = await startAsUnit(t, 'expose', EXPOSE);
  assert.equal(await expose.reload(`${EXPOSE}allow.db = ['alice']`), 0);
  assert.equal(await expose.reload(`${EXPOSE}websocket = 0`), 1, 'it needs a restart');
  assert.equal(await expose.reload(`${EXPOSE}oops`), 1, 'it is not TOML');
  assert.equal(await expose.reload(EXPOSE), 0);

  const FORWARD = `key = 'server.pub'\naddress = '127.0.0.1:${expose.port}'\nlisten.db = 0\n`;
  const forward = await startAsUnit(t, 'forward', FORWARD);
  assert.equal(await forward.reload(`${FORWARD}listen.b = ${expose.port}`), 1, 'the port is taken');
  assert.equal(await forward.reload(FORWARD), 0);
});
