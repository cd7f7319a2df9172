// State directories as containers and volumes present them.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { createIdentity, exportIdentity, serve } from 'mctiny/server';
import { output, run, temporaryFolder } from '../support/programs.mjs';
import { keyFolder, latestKey } from '../support/state-directory.mjs';
import { faults } from '../support/faults.mjs';
import {
  MASTER,
  MINUTE,
  ROTATE,
  SERVER,
  assertFails,
  cookieKeysOnDisk,
} from '../support/harness.mjs';
import { exchange, freshState, machineAt } from '../support/harness.mjs';
import { secretKeyPath, until, watchServer } from '../support/harness.mjs';

const check = (stateDir) => run(SERVER, ['--check', stateDir]);

/** Puts a folder on a tmpfs, which no rename can reach from outside. */
function moveToTmpfs(t, folder) {
  const tmpfs = fs.mkdtempSync('/dev/shm/mctiny-test-');
  t.after(() => fs.rmSync(tmpfs, { recursive: true }));
  assert.notEqual(fs.statSync(tmpfs).dev, fs.statSync(folder).dev, 'TMPDIR must not be /dev/shm');
  fs.cpSync(folder, tmpfs, { recursive: true, verbatimSymlinks: true });
  fs.rmSync(folder, { recursive: true });
  fs.symlinkSync(tmpfs, folder);
  return tmpfs;
}

const regularFilesIn = (folder) =>
  fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() ? regularFilesIn(path) : entry.isFile() ? [path] : [];
  });

describe('a state directory', { concurrency: 3 }, () => {
  test('with its ring on a tmpfs rotates, and never has a cookie key elsewhere', async (t) => {
    const state = await freshState('directory');
    const { stateDir } = state;
    const tmpfs = moveToTmpfs(t, keyFolder(stateDir));
    for (let killAt = 1, status; status !== 0; killAt++) {
      ({ status } = await run(ROTATE, ['--reseed', stateDir], faults({ killAt })));
      await run(ROTATE, [stateDir], faults({ killAt }));
      const keys = regularFilesIn(stateDir).filter((path) => fs.statSync(path).size === 33);
      assert.deepEqual(keys, []);
    }

    // As after a reboot.
    for (const name of fs.readdirSync(tmpfs)) fs.rmSync(join(tmpfs, name));
    const machine = machineAt();
    const server = await watchServer(t, stateDir, machine);
    const first = latestKey(stateDir);
    machine.pass(2 * MINUTE);
    await until(() => !latestKey(stateDir).equals(first));
    await exchange(state, server.port);
    assert.deepEqual(server.log, []);
    await server.stop();
  });

  test('with its identities on another file system takes and retires them', async (t) => {
    const state = await freshState();
    for (const path of [secretKeyPath(state), state.publicKeyPath]) moveToTmpfs(t, dirname(path));
    const added = JSON.parse(await output(MASTER, ['--add', '--json', state.stateDir]));
    await output(MASTER, ['--retire', state.fingerprint, state.stateDir]);
    const names = fs.readdirSync(dirname(secretKeyPath(state)));
    assert.deepEqual(names, [basename(added.publicKeyPath)]);
  });

  test('can be made in an empty volume, but not among other files', async () => {
    for (const make of [(folder) => output(MASTER, [folder]), createIdentity]) {
      const volume = temporaryFolder();
      fs.mkdirSync(join(volume, 'lost+found'));
      await make(volume);
      assert.equal((await check(volume)).status, 0);
      assertFails(await run(MASTER, [volume]), 'already exists', '--add');
    }
    const volume = temporaryFolder();
    assertFails(await run(MASTER, [volume], faults({ fullAt: 8 })), 'no space left');
    assert.deepEqual(fs.readdirSync(volume), []);
    fs.writeFileSync(join(volume, 'notes'), '');
    const refused = await run(MASTER, [volume]);
    assertFails(refused, 'not an empty directory');
    assert.doesNotMatch(refused.stderr, /--add/);
  });

  test('that is a read-only secret serves quietly', async (t) => {
    const state = await freshState();
    const machine = faults({ readOnly: 1 });

    // As Kubernetes lays a Secret out.
    const mount = temporaryFolder();
    const folder = join(mount, '..2027_01_01/secret/long-term-keys');
    fs.cpSync(dirname(secretKeyPath(state)), folder, { recursive: true });
    fs.symlinkSync('..2027_01_01', join(mount, '..data'));
    fs.symlinkSync('..data/secret', join(mount, 'secret'));
    const server = await watchServer(t, mount, machine);

    const slot = await server.metric('cookie_key_slot');
    machine.pass(2 * MINUTE);
    await server.reaches('cookie_key_slot', (slot + 2) % 8);
    await exchange(state, server.port, '--request', 'ping');
    assert.deepEqual([server.log, await server.metric('state_directory_ok')], [[], 1]);
    assert.deepEqual(cookieKeysOnDisk(mount), []);
  });

  test('with a secret key under another name says which file, and the rule', async () => {
    for (const place of ['secret/long-term-keys/server.key', 'secret/server.key', 'server.key']) {
      const state = await freshState();
      const path = join(state.stateDir, place);
      fs.renameSync(secretKeyPath(state), path);
      if (place === 'server.key') fs.rmSync(join(state.stateDir, 'secret'), { recursive: true });
      assertFails(await check(state.stateDir), `${path}:`, '64 lower-case hex digits');
      await assert.rejects(serve({ stateDir: state.stateDir }), ({ message }) =>
        message.startsWith(`${path}:`),
      );
    }
  });

  test('takes a secret key with a line ending, and names one that has been text', async () => {
    const state = await freshState();
    const key = fs.readFileSync(secretKeyPath(state));
    const exported = await exportIdentity(state.stateDir);
    for (const ending of ['\n', '\r\n']) {
      fs.writeFileSync(secretKeyPath(state), Buffer.concat([key, Buffer.from(ending)]));
      assert.match((await check(state.stateDir)).stdout, new RegExp(state.fingerprint));
      assert.equal(await exportIdentity(state.stateDir), exported);
    }
    for (const encoding of ['base64', 'utf8', 'latin1']) {
      fs.writeFileSync(secretKeyPath(state), key.toString(encoding));
      assertFails(await check(state.stateDir), secretKeyPath(state), 'as binary');
    }
  });
});
