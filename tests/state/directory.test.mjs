import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { test } from 'node:test';
import { makeIdentity, output, run, temporaryFolder } from '../support/programs.mjs';
import { keyFolder, latestKey, ratchet, storedKeys } from '../support/state-directory.mjs';
import { MASTER, ROTATE, SERVER, assertFails, copyOf, machineAt } from '../support/harness.mjs';
import {
  cookieKeysOnDisk,
  exchange,
  freshState,
  secretKeyPath,
  watchServer,
} from '../support/harness.mjs';

const check = (stateDir, machine) => output(SERVER, ['--check', stateDir], machine);
const rotateAt = (minutes, ...args) => output(ROTATE, args, machineAt(minutes));
const permissions = (path) => fs.statSync(path).mode & 0o777;

/** Runs `attempt` with the fault at each change to the disk in turn, until one run gets through. */
async function atEveryStep(fault, attempt, minutes = 0) {
  for (let step = 1; ; step++) {
    const disk = machineAt(minutes, { [fault]: step });
    await attempt(disk);
    if (disk.get('diskChanges') < step) return assert.ok(step > 3, 'the fault never struck');
  }
}

test("mctiny-master writes the authors' layout, with private secrets", async () => {
  const state = await makeIdentity('directory');
  assert.deepEqual(fs.readdirSync(dirname(state.stateDir)), ['state']);
  assert.deepEqual(fs.readdirSync(dirname(state.publicKeyPath)), [basename(state.publicKeyPath)]);
  assert.equal(permissions(join(state.stateDir, 'secret')), 0o700);
  assert.equal(permissions(secretKeyPath(state)), 0o600);
  assert.equal(permissions(storedKeys(state.stateDir)[0].path), 0o600);
  assert.match(await check(state.stateDir), new RegExp(`fingerprint ${state.fingerprint}`));
});

test('mctiny-master refuses what exists, and takes any name', async () => {
  const folder = temporaryFolder();
  assertFails(await run(MASTER, [dirname(folder)]), dirname(folder), 'already exists');
  assertFails(await run(MASTER, [join(folder, 'a/b')]), 'parent directory does not exist');
  assertFails(await run(MASTER, ['--add', folder]), 'not a state directory');
  assertFails(await run(MASTER, ['x'.repeat(2000)], { cwd: folder }), 'longer than');
  assert.deepEqual(fs.readdirSync(folder), []);
  const name = '-é "state"\\\n';
  const made = JSON.parse(await output(MASTER, ['--json', '--', `${name}/`], { cwd: folder }));
  assert.ok(made.publicKeyPath.startsWith(`${name}/public/`));
  assert.ok(fs.existsSync(join(folder, made.publicKeyPath)));
});

test('mctiny-master stores no cookie key unless it is asked to', async () => {
  const stateDir = join(temporaryFolder(), 'state');
  await output(MASTER, [stateDir]);
  await output(ROTATE, [stateDir]);
  assert.deepEqual(cookieKeysOnDisk(stateDir), []);
  assert.match(await check(stateDir), /cookie keys: memory/);
});

test('each mctiny-rotate is one step of a ratchet, and many at once keep it whole', async () => {
  const { stateDir } = await freshState('ratchet', machineAt());
  const [first] = storedKeys(stateDir);
  for (let i = 0; i < 3; i++) await rotateAt(0, stateDir);
  assert.deepEqual(latestKey(stateDir), ratchet(first.key, 3));
  await Promise.all(Array.from({ length: 19 }, () => rotateAt(0, stateDir)));
  for (const { index, key } of storedKeys(stateDir))
    assert.deepEqual(key, ratchet(first.key, index - first.index));
  assert.ok(storedKeys(stateDir).at(-2).index > first.index + 3);
});

test('a dead key is overwritten where it lies, but never in a linked copy', async () => {
  const { stateDir } = await freshState('directory');
  const [first, second] = storedKeys(stateDir);
  const oldFile = fs.openSync(second.path);
  const linked = join(temporaryFolder(), 'copy');
  fs.linkSync(first.path, linked);
  await output(ROTATE, ['--reseed', stateDir]);
  assert.deepEqual(fs.readFileSync(oldFile), Buffer.alloc(33));
  assert.deepEqual(fs.readFileSync(linked), first.key);
});

test('--reseed replaces a ratchet, even a damaged one', async () => {
  const { stateDir } = await freshState('ratchet');
  for (const { path } of storedKeys(stateDir)) fs.truncateSync(path, 5);
  assertFails(await run(ROTATE, [stateDir]), keyFolder(stateDir), '--reseed');
  assertFails(await run(SERVER, [stateDir, '127.0.0.1', '0']), keyFolder(stateDir), '--reseed');
  await output(ROTATE, [stateDir, '--reseed']);
  assert.equal(fs.readdirSync(keyFolder(stateDir)).length, 2);
  assert.equal(latestKey(stateDir).length, 33);
});

for (const minutes of [0, 3, 9, 101]) {
  test(`a kill anywhere in a step after ${minutes} minutes keeps a ratchet in step`, async () => {
    const state = await freshState('ratchet', machineAt());
    const [first] = storedKeys(state.stateDir);
    async function attempt(disk) {
      const { stateDir } = copyOf(state);
      await run(ROTATE, [stateDir], disk);
      await check(stateDir, machineAt(minutes));
      await rotateAt(minutes + 20, stateDir);
      const stored = storedKeys(stateDir);
      const expected = stored.map(({ index }) => ratchet(first.key, index - first.index));
      assert.equal(stored.length, 9);
      assert.deepEqual(
        cookieKeysOnDisk(stateDir),
        expected.map((key) => key.toString('hex')).sort(),
      );
    }
    await atEveryStep('killAt', attempt, minutes);
  });
}

for (const mode of ['directory', 'ratchet']) {
  for (const flags of [[], ['--reseed'], ['--cookie-keys', 'memory']]) {
    test(`in ${mode} mode, a server starts after a kill anywhere in rotate ${flags.join(' ')}`, async (t) => {
      const state = await freshState(mode, machineAt());
      await rotateAt(0, state.stateDir);
      await atEveryStep('killAt', async (disk) => {
        const { stateDir } = copyOf(state);
        await run(ROTATE, [...flags, stateDir], disk);
        const server = await watchServer(t, stateDir, machineAt());
        assert.equal(await server.metric('state_directory_ok'), 1);
        await server.stop();
        // No key of an abandoned generation is left.
        const current = storedKeys(stateDir).map(({ key }) => key.toString('hex'));
        const named = fs.readdirSync(keyFolder(stateDir)).filter((name) => !name.startsWith('.'));
        assert.equal(named.length, current.length);
        await rotateAt(20, stateDir);
        assert.equal(cookieKeysOnDisk(stateDir).length, storedKeys(stateDir).length);
      });
    });
  }
}

for (const [fault, name] of [
  ['killAt', 'a kill'],
  ['fullAt', 'a full disk'],
]) {
  test(`${name} anywhere in mctiny-master leaves a whole directory or none`, () =>
    atEveryStep(fault, async (disk) => {
      const stateDir = join(temporaryFolder(), 'state');
      const result = await run(MASTER, [stateDir], disk);
      assert.equal(fs.existsSync(stateDir), result.status === 0);
      if (result.status === 0) await check(stateDir);
      else if (fault === 'fullAt') {
        assertFails(result, 'no space left');
        assert.deepEqual(fs.readdirSync(dirname(stateDir)), []);
      }
    }));

  test(`${name} anywhere in --add leaves the first identity intact`, () =>
    atEveryStep(fault, async (disk) => {
      const { stateDir, fingerprint } = await freshState();
      await run(MASTER, ['--add', stateDir], disk);
      const report = await check(stateDir);
      assert.ok(report.includes(fingerprint));
      for (const name of fs.readdirSync(join(stateDir, 'public')))
        assert.ok(name.startsWith('.') || report.includes(name));
    }));
}

test('a full disk does not stop the erasure of dead keys', async () => {
  const { stateDir } = await freshState('directory', machineAt());
  assertFails(await run(ROTATE, [stateDir], machineAt(20, { fullAt: 2 })), 'no space left');
  assert.deepEqual(cookieKeysOnDisk(stateDir), []);
});

test('the server and --check refuse a damaged directory, and name the file', async () => {
  const cut = (path, length) => (fs.truncateSync(path, length), path);
  const damages = [
    (state) => cut(secretKeyPath(state), 100),
    (state) => cut(secretKeyPath(state), 13_908),
    (state) => cut(secretKeyPath(state), 2 ** 30),
    (state) => cut(join(state.stateDir, 'secret/schedule'), 32),
    (state) => (fs.rmSync(secretKeyPath(state)), dirname(secretKeyPath(state))),
    (state) => (fs.rmSync(state.stateDir, { recursive: true }), state.stateDir),
  ];
  for (const damage of damages) {
    const state = await freshState();
    const path = damage(state);
    assertFails(await run(SERVER, [state.stateDir, '127.0.0.1', '0']), `${path}:`);
    assertFails(await run(SERVER, ['--check', state.stateDir]), `${path}:`);
  }
});

test('--check compares each identity with its public file', async () => {
  const state = await freshState();
  const bytes = fs.readFileSync(state.publicKeyPath);
  bytes[5000] ^= 1;
  fs.writeFileSync(state.publicKeyPath, bytes);
  assertFails(await run(SERVER, ['--check', state.stateDir]), state.publicKeyPath, 'changed');
});

test('a server starts on the secret key alone', async (t) => {
  const original = await freshState();
  const { stateDir } = copyOf(original);
  for (const path of ['public', 'secret/schedule', 'secret/temporary-cookie-keys'])
    fs.rmSync(join(stateDir, path), { recursive: true, force: true });
  assert.match(await check(stateDir), /cookie keys: memory/);
  const server = await watchServer(t, stateDir);
  await exchange(original, server.port);
  assert.deepEqual([cookieKeysOnDisk(stateDir), server.log], [[], []]);
});

test("the authors' ring is erased by a starting server, with one line, and not by --check", async (t) => {
  const state = await freshState();
  const { stateDir } = state;
  fs.rmSync(join(stateDir, 'secret/schedule'));
  fs.mkdirSync(keyFolder(stateDir), { recursive: true });
  for (const slot of [0, 1])
    fs.writeFileSync(join(keyFolder(stateDir), String(slot)), Buffer.alloc(33, 8 + slot));
  fs.symlinkSync('1', join(keyFolder(stateDir), 'latest'));
  await check(stateDir);
  assert.equal(cookieKeysOnDisk(stateDir).length, 2);
  const server = await watchServer(t, stateDir);
  await exchange(state, server.port);
  assert.match(server.log.join('\n'), /^[^\n]*erased[^\n]*--cookie-keys directory[^\n]*$/);
  assert.deepEqual(fs.readdirSync(keyFolder(stateDir)), []);
});
