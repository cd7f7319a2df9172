import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { CLI, ROOT, output, run, temporaryFolder } from '../support/programs.mjs';
import { scheduleOf } from '../support/state-directory.mjs';
import { faults } from '../support/faults.mjs';
import { CLIENT, MASTER, ROTATE, SERVER } from '../support/harness.mjs';
import { assertFails, freshState, watchServer } from '../support/harness.mjs';

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

for (const program of [MASTER, ROTATE, SERVER, CLIENT]) {
  const name = basename(program);
  test(`${name} tells its version, and its manual page has every option of its help`, async () => {
    assert.equal(await output(program, ['--version']), `${name} ${version}\n`);
    const options = (await output(program, ['--help'])).match(/(?<=^ {2})--[a-z-]+/gm);
    const page = readFileSync(join(ROOT, `docs/man/${name}.1`), 'utf8').replaceAll('\\-', '-');
    assert.ok(options.length >= 3);
    for (const option of options) assert.ok(page.includes(option), option);
  });
}

test('bad usage gets status 100 and names the argument', async () => {
  const client = ['key', '127.0.0.1', '1'];
  const server = ['dir', '127.0.0.1', '0'];
  const cases = [
    [MASTER, [], 'one state directory'],
    [MASTER, ['dir', '--frob'], 'no option --frob'],
    [MASTER, ['dir', '--retire', 'abc'], '--retire needs an id'],
    [MASTER, ['dir', '--add=yes'], '--add takes no value'],
    [ROTATE, ['a', 'b'], 'one state directory'],
    [ROTATE, ['dir', '--cookie-keys', 'disk'], 'memory, directory or ratchet'],
    [SERVER, ['dir', '127.0.0.1'], 'an address and a port'],
    [SERVER, ['dir', '127.0.0.1', '65536'], 'PORT must be'],
    [SERVER, [...server, '--workers', '0'], '--workers must be'],
    [SERVER, [...server, '--workers'], '--workers needs a value'],
    [SERVER, [...server, '--metrics', '9433'], '--metrics needs ADDRESS:PORT'],
    [SERVER, [...server, '--status-interval=100'], 'needs --json'],
    [CLIENT, ['key', '127.0.0.1', '44x'], 'PORT must be'],
    [CLIENT, ['key', ...client], 'one public key file'],
    [CLIENT, [...client, '--mode', 'fast'], '--mode must be'],
    [CLIENT, [...client, '--timeout', 'nan'], '--timeout must be'],
    [CLIENT, [...client, '--fingerprint', '12'], '--fingerprint must be'],
    [CLIENT, [...client, '--request', 'x'.repeat(1025)], 'at most 1024 bytes'],
  ];
  for (const [program, args, message] of cases) {
    const { status, stderr } = await run(program, args, { cwd: temporaryFolder() });
    assert.equal(status, 100, stderr);
    assert.ok(stderr.includes(message) && stderr.includes('usage:'), stderr);
  }
});

test('a failure of the random source, at any call, stops each program with an error', async (t) => {
  const state = await freshState();
  const server = await watchServer(t, state.stateDir);
  const before = scheduleOf(state.stateDir);
  const created = join(temporaryFolder(), 'state');
  const commands = [
    [MASTER, [created], 2],
    [ROTATE, ['--reseed', state.stateDir], 2],
    [SERVER, [state.stateDir, '127.0.0.1', '0'], 5],
    [CLIENT, [state.publicKeyPath, '127.0.0.1', String(server.port)], 3],
  ];
  for (const [program, args, calls] of commands) {
    for (let randomFailsAt = 1; randomFailsAt <= calls; randomFailsAt++) {
      assertFails(await run(program, args, faults({ randomFailsAt })), 'random source failed');
    }
  }
  assert.ok(!existsSync(created));
  assert.deepEqual(scheduleOf(state.stateDir), before);
});

test('systemd-analyze accepts the unit', async () => {
  const unit = join(temporaryFolder(), 'mctiny-server.service');
  const shipped = readFileSync(join(ROOT, 'server/deploy', basename(unit)), 'utf8');
  writeFileSync(unit, shipped.replaceAll('/usr/local/bin/mctiny-server', SERVER));
  const { status, stdout, stderr } = await run('systemd-analyze', ['verify', '--man=no', unit]);
  assert.equal(status, 0, stderr);
  assert.ok(!(stdout + stderr).includes('mctiny'), stderr);
});

test("systemd-analyze accepts the tunnel's unit", async () => {
  const folder = temporaryFolder();
  const shipped = readFileSync(join(ROOT, 'examples/deploy/mctiny@.service'), 'utf8');
  const unit = join(folder, 'mctiny@expose.service');
  writeFileSync(unit, shipped.replaceAll('=mctiny %i', `=${process.execPath} ${CLI} %i`));
  const { status, stdout, stderr } = await run('systemd-analyze', ['verify', '--man=no', unit]);
  assert.equal(status, 0, stderr);
  assert.ok(!(stdout + stderr).includes('mctiny'), stderr);
});
