// The release's tarball: its binaries are inspected, and run wherever there is an emulator.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { connect, loadServerKey } from 'mctiny';
import { openTicket } from 'mctiny/server';
import { crossBuild, PLATFORMS } from '../../scripts/lib/cross.mjs';
import { CACHE } from '../../scripts/lib/shell.mjs';
import { checkKnownAnswer } from '../kem/known-answer.mjs';
import { kernelsOf } from '../kem/programs.mjs';
import { checkDemo, checkExchange, checkPrograms, install } from '../package/project.mjs';
import { USER_ENVIRONMENT, withoutPrebuilds } from '../package/project.mjs';
import { makeIdentity, output, ROOT, start, startServer } from '../support/programs.mjs';
import { temporaryFolder } from '../support/programs.mjs';
import { fetchNode, MACHINES, startWine, THROUGH_A_FILE, WINE_ENVIRONMENT } from './emulators.mjs';

const HOST = '127.0.0.1';
const MODES = ['hybrid', 'mceliece'];
const EITHER_MODE = { requireHybrid: false };
const OLDEST_GLIBC_MINOR = 28;

const release = [join(ROOT, 'scripts/release.mjs')];
const tarball = (await output(process.execPath, release, { timeout: 3_600_000 })).trim();
const project = await install(tarball);
const prebuilds = (...names) => join(project.cwd, 'node_modules/mctiny/prebuilds', ...names);
const hex = (bytes) => Buffer.from(bytes).toString('hex');
startWine();

for (const platform of Object.keys(PLATFORMS)) {
  test(`${platform} has its six binaries, stripped and without build paths`, async () => {
    const files = readdirSync(prebuilds(platform)).map((name) => prebuilds(platform, name));
    assert.equal(files.length, 6);
    for (const file of files) {
      const content = readFileSync(file);
      for (const path of [ROOT, CACHE, '.cargo']) assert.ok(!content.includes(path), file);
      assert.doesNotMatch(content.toString('latin1'), /mct_flight_|mct_kernel_/, file);
      if (!platform.startsWith('linux')) continue;
      const versions = await output('readelf', ['--version-info', file]);
      for (const [, minor] of versions.matchAll(/GLIBC_2\.(\d+)/g)) {
        assert.ok(minor <= OLDEST_GLIBC_MINOR, `${file} needs glibc 2.${minor}`);
      }
    }
  });
}

test('the tarball works on this machine', async () => {
  await checkExchange(['node', 'import.mjs'], project, 'native');
  await checkPrograms(project);
  await checkDemo(project);
});

for (const [name, machine] of Object.entries(MACHINES)) {
  const { platform, emulator, suffix = '', kernel, node, noRelay } = machine;

  /** The program and the arguments, as `output` and `start` take them. */
  function command(program, ...args) {
    const [file, ...rest] = [...emulator, prebuilds(platform, program + suffix), ...args];
    return [file, rest.map(String)];
  }

  async function startThere(t, program, ...args) {
    const running = await start(...command(program, '--exit-with-stdin', ...args));
    t.after(() => running.stop());
    return running;
  }

  async function serveHere(t) {
    const identity = await makeIdentity('directory');
    const server = await startServer(identity.stateDir);
    t.after(() => server.stop());
    return { ...identity, port: server.port };
  }

  describe(name, () => {
    test("its client agrees on a key with this machine's server", async (t) => {
      const { stateDir, publicKeyPath, port } = await serveHere(t);
      for (const mode of MODES) {
        const flags = ['--json', '--print-key', '--mode', mode, '--request', 'grüße'];
        const client = command('mctiny-client', ...flags, publicKeyPath, HOST, port);
        const { ticket, key, reply } = JSON.parse(await output(...client));
        const opened = await openTicket(stateDir, Buffer.from(ticket, 'hex'), EITHER_MODE);
        assert.equal(hex(opened.key), key);
        assert.equal(reply, 'grüße');
      }
    });

    test('its server, with keys made and rotated there, serves a WASM client', async (t) => {
      const stateDir = join(temporaryFolder(), 'état du serveur');
      const master = command('mctiny-master', '--json', '--cookie-keys', 'directory', stateDir);
      const identity = JSON.parse(await output(...master));
      await output(...command('mctiny-rotate', stateDir));
      const { port } = await startThere(t, 'mctiny-server', '--json', stateDir, HOST, 0);
      const { publicKeyPath, fingerprint } = identity;
      const serverKey = await loadServerKey(publicKeyPath, { fingerprint });
      for (const mode of MODES) {
        const session = await connect(`udp://${HOST}:${port}`, { serverKey, mode, engine: 'wasm' });
        t.after(() => session.close());
        await output(...command('mctiny-rotate', stateDir));
        assert.equal(hex(await session.request(session.ticket)), hex(session.ticket));
        assert.deepEqual(
          (await openTicket(stateDir, session.ticket, EITHER_MODE)).key,
          session.key,
        );
      }
    });

    test('its relay carries an exchange', { skip: noRelay }, async (t) => {
      const { stateDir, publicKeyPath, port } = await serveHere(t);
      const flags = ['--listen', `${HOST}:0`, '--upstream', `${HOST}:${port}`];
      const relay = await startThere(t, 'mctiny-relay', ...flags);
      const serverKey = await loadServerKey(publicKeyPath);
      const session = await connect(`ws://${HOST}:${relay.port}`, { serverKey });
      t.after(() => session.close());
      assert.deepEqual((await openTicket(stateDir, session.ticket)).key, session.key);
    });

    test("its best kernel gives NIST's known answer", async () => {
      const driver = join(crossBuild(platform, ['kem-driver'], { tests: true }), 'kem-driver');
      const [best] = kernelsOf([...emulator, driver + suffix]);
      if (kernel) assert.equal(best.name, kernel);
      await checkKnownAnswer(best.command);
    });

    if (!node) return;

    const nodeThere = (script) => [...THROUGH_A_FILE, ...emulator, fetchNode(node), script];
    const env = { ...USER_ENVIRONMENT, ...WINE_ENVIRONMENT };
    const options = { cwd: project.cwd, env, timeout: 600_000 };

    // As with Electron, the executable is not called node.exe.
    test('its addon serves and connects in a renamed Node', () =>
      checkExchange(nodeThere('require.cjs'), options, 'native'));

    test('its Node falls back to WASM', () =>
      checkExchange(nodeThere('import.mjs'), withoutPrebuilds(options), 'wasm'));
  });
}
