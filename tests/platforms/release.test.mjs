// The release's tarball: its binaries are inspected, and run wherever there is an emulator.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { connect, loadServerKey } from 'mctiny';
import { openTicket } from 'mctiny/server';
import { crossBuild, PLATFORMS } from '../../scripts/lib/cross.mjs';
import { CACHE } from '../../scripts/lib/shell.mjs';
import { assertSame, bytesOf, clientOf, noise, storeOf } from '../files/support.mjs';
import { checkKnownAnswer } from '../kem/known-answer.mjs';
import { kernelsOf } from '../kem/programs.mjs';
import { checkDemo, checkExchange, checkPrograms, install } from '../package/project.mjs';
import { checkFiles, USER_ENVIRONMENT, withoutPrebuilds } from '../package/project.mjs';
import { makeIdentity, output, ROOT, start, startServer } from '../support/programs.mjs';
import { temporaryFolder } from '../support/programs.mjs';
import { makeFolder, startDaemon } from '../tunnel/daemons.mjs';
import { fetchNode, MACHINES, startWine, THROUGH_A_FILE, WINE_ENVIRONMENT } from './emulators.mjs';

const HOST = '127.0.0.1';
const MODES = ['hybrid', 'mceliece'];
const EITHER_MODE = { requireHybrid: false };
const OLDEST_GLIBC_MINOR = 28;

/** Of several chunks, and with every byte that a stream in text mode would alter. */
const CONTENT = noise(700_000);
const PATH = '/docs/grüße.bin';

const release = [join(ROOT, 'scripts/release.mjs')];
const tarball = (await output(process.execPath, release, { timeout: 3_600_000 })).trim();
const project = await install(tarball);
const prebuilds = (...names) => join(project.cwd, 'node_modules/mctiny/prebuilds', ...names);
const hex = (bytes) => Buffer.from(bytes).toString('hex');
const store = await storeOf({ [PATH]: CONTENT }, join(temporaryFolder(), 'dépôt'));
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
  await checkFiles(['node', 'files.mjs'], project, 'native');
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
    const server = await startServer(identity.stateDir, { flags: ['--files', store] });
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

    test("its client fetches a file from this machine's server", async (t) => {
      const { publicKeyPath, port } = await serveHere(t);
      const client = command('mctiny-client', publicKeyPath, HOST, port, '--get', PATH);
      assertSame(await output(...client, { encoding: 'buffer' }), CONTENT);
    });

    test('its server serves files', async (t) => {
      const identity = await makeIdentity();
      const args = ['--json', '--files', store, identity.stateDir, HOST, 0];
      const { port } = await startThere(t, 'mctiny-server', ...args);
      const client = await clientOf(t, `udp://${HOST}:${port}`, identity);
      assertSame(await bytesOf(client.download(PATH)), CONTENT);
      assert.equal((await client.download('/missing')).status, 404);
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

    const nodeThere = (...args) => [...THROUGH_A_FILE, ...emulator, fetchNode(node), ...args];
    const env = { ...USER_ENVIRONMENT, ...WINE_ENVIRONMENT };
    const options = { cwd: project.cwd, env, timeout: 600_000 };

    // As with Electron, the executable is not called node.exe.
    test('its addon serves and connects in a renamed Node', () =>
      checkExchange(nodeThere('require.cjs'), options, 'native'));

    test('its Node falls back to WASM', () =>
      checkExchange(nodeThere('import.mjs'), withoutPrebuilds(options), 'wasm'));

    test('its addon serves and downloads what its Node has published', () =>
      checkFiles(nodeThere('files.mjs'), options, 'native'));

    test('so does its WASM', () =>
      checkFiles(nodeThere('files.mjs'), withoutPrebuilds(options), 'wasm'));

    function mctinyThere(cwd, line) {
      const main = join(project.cwd, 'node_modules/mctiny/dist/node/cli/main.js');
      const [shell, ...args] = nodeThere(main, ...line.split(' '));
      return output(shell, args, { ...options, cwd });
    }

    test('its `mctiny get` saves a file', async (t) => {
      const server = await serveHere(t);
      const { folder, path } = await makeFolder(server);
      await mctinyThere(folder, `get server.pub ${HOST}:${server.port} --path ${PATH}`);
      assertSame(readFileSync(path('grüße.bin')), CONTENT);
    });

    test('its `mctiny doctor` and `forward` reach a service in a tunnel', async (t) => {
      const identity = await makeIdentity();
      const { folder } = await makeFolder(identity);
      const greeter = createServer((socket) => socket.on('error', () => {}).end('hello\n'));
      await once(greeter.listen(0, HOST), 'listening');
      t.after(() => greeter.close());
      const service = `--service hi=${greeter.address().port} --allow hi=alice`;
      const expose = `expose ${identity.stateDir} --clients clients.txt --listen 0 ${service}`;
      const { port } = await startDaemon(t, expose.split(' '), { cwd: folder });
      const target = `server.pub ${HOST}:${port} --client-key alice.key --service hi --timeout 300`;
      const findings = await mctinyThere(folder, `doctor ${target} --json`);
      const { check, result } = JSON.parse(findings.trim().split('\n').at(-1));
      assert.deepEqual([check, result], ['service', 'ok']);
      assert.equal(await mctinyThere(folder, `forward ${target}`), 'hello\n');
    });
  });
}
