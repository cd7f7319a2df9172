// What a caller gets for a slip, or from a runtime that withholds something.
import assert from 'node:assert/strict';
import { cpSync, chmodSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { connect, createClient, describeSteps, KeyPool, loadServerKey } from 'mctiny';
import { addIdentity, openTicket, serve } from 'mctiny/server';
import { loadCore } from '../support/internals.mjs';
import { assertNotLogged } from '../support/logs.mjs';
import {
  makeIdentity,
  output,
  ROOT,
  startRelay,
  startServer,
  temporaryFolder,
} from '../support/programs.mjs';

const { stateDir, publicKeyPath } = await makeIdentity('directory');
const serverKey = await loadServerKey(publicKeyPath);
const server = await startServer(stateDir);
after(() => server.stop());

test('null stands for no options, or is refused by name where some are needed', async () => {
  await loadServerKey(publicKeyPath, null);
  await describeSteps('hybrid', null);
  new KeyPool(null).close();
  const session = await connect(server.url, { serverKey });
  await session.request('ping', null);
  const opened = await openTicket(stateDir, session.ticket, null);
  assertNotLogged(opened, opened.key);
  session.close();
  await assert.rejects(addIdentity(temporaryFolder(), null), { code: 'STATE_DIRECTORY' });
  await assert.rejects(connect(server.url, null), { code: 'INVALID_ARGUMENT' });
  await assert.rejects(serve(null), { code: 'INVALID_ARGUMENT' });
  assert.throws(() => createClient(server.url, null), { code: 'INVALID_ARGUMENT' });
});

test("a page's client can be made on the server that renders it, but not used", async () => {
  const client = createClient('/mctiny', { fingerprint: serverKey.fingerprint });
  await assert.rejects(client.request('ping'), {
    code: 'INVALID_ARGUMENT',
    message: /only in a page/,
  });
  client.close();
});

test('a full WASM heap is an error of ours, and the engine goes on', async () => {
  const { engine } = await loadCore('wasm');
  assert.throws(() => engine.allocate(2 ** 31), {
    code: 'OUT_OF_MEMORY',
    message: /Close the sessions/,
  });
  engine.allocate(1).free();
});

/** Runs `program(mctiny, ...args)` in a process of its own, and gives its result or its error. */
async function inProcess(flags, program, args = [], root = ROOT) {
  const script = `(${program})(require('./dist/node/index.js'), ...${JSON.stringify(args)})
    .then(String, (error) => error.code + ': ' + error.message).then(console.log)`;
  return (await output(process.execPath, [...flags, '-e', script], { cwd: root })).trim();
}

test('a runtime that withholds something is named, with the remedy', async () => {
  const makeKey = ({ KeyPool }, engine) => new KeyPool({ size: 1, engine }).ready();
  const permission = ['--permission', '--experimental-permission'].find((flag) =>
    process.allowedNodeEnvironmentFlags.has(flag),
  );
  for (const [flags, engine, message] of [
    [['--no-addons'], 'native', /^ENGINE_UNAVAILABLE.*addons.*engine: 'wasm'/],
    [['--jitless'], 'wasm', /^ENGINE_UNAVAILABLE.*--jitless/],
    [[permission, '--allow-fs-read=*'], 'wasm', /^ENGINE_UNAVAILABLE.*--allow-worker/],
  ])
    assert.match(await inProcess(flags, makeKey, [engine]), message);
});

const posix = { skip: process.platform === 'win32' && 'it needs POSIX' };

test('a program that an installer left without its permission is named', posix, async () => {
  const root = temporaryFolder();
  const program = join('prebuilds', `${process.platform}-${process.arch}`, 'mctiny-server');
  for (const path of ['dist/node', program])
    cpSync(join(ROOT, path), join(root, path), { recursive: true });
  chmodSync(join(root, program), 0o644);
  const find = async () => require('./dist/node/server/index.js').programPath('mctiny-server');
  assert.match(await inProcess([], find, [], root), /^PROGRAM_MISSING.*chmod/);
});

test(
  'a first load of the addon or ws that finds no descriptors is tried again',
  posix,
  async (t) => {
    const relay = await startRelay(server.port);
    t.after(() => relay.stop());
    async function program({ connect, loadServerKey }, url, path) {
      const fs = require('node:fs');
      async function withoutDescriptors(action) {
        const held = [];
        try {
          for (;;) held.push(fs.openSync('package.json'));
        } catch {
          return await action().catch((error) => error.code);
        } finally {
          held.forEach((fd) => fs.closeSync(fd));
        }
      }
      const options = { serverKey: fs.readFileSync(path), engine: 'native' };
      const first = await withoutDescriptors(() => connect(url, options));
      await loadServerKey(options.serverKey);
      const second = await withoutDescriptors(() => connect(url, options));
      return [first, second, (await connect(url, options)).stats.engine];
    }
    const script = `(${program})(require('mctiny'), ...process.argv.slice(1)).then(String).then(console.log)`;
    const args = [
      '-c',
      'ulimit -n 128 && exec "$@"',
      'sh',
      process.execPath,
      '-e',
      script,
      relay.url,
      publicKeyPath,
    ];
    assert.equal(
      await output('sh', args, { cwd: ROOT }),
      'ENGINE_UNAVAILABLE,RELAY_UNREACHABLE,native\n',
    );
  },
);

test('an exchange, a request and a timeout settle under fake timers', async () => {
  async function program(_, url, path) {
    const { mock } = require('node:test');
    mock.timers.enable();
    const { connect, loadServerKey } = require('mctiny');
    const options = { serverKey: await loadServerKey(path), impairment: { delayMs: 2 } };
    await (await connect(url, options)).request('ping');
    await connect(url, { ...options, impairment: { loss: 1 }, timeoutMs: 20 });
  }
  assert.match(await inProcess([], program, [server.url, publicKeyPath]), /^TIMEOUT/);
});

test('a stream carries bulk data, and reports a reset, under fake timers', async () => {
  async function program({ connect, loadServerKey }, stateDir, path) {
    const { once } = require('node:events');
    const { serve } = require('mctiny/server');
    const server = await serve({
      stateDir,
      onStream: (socket) => socket.once('data', () => socket.destroy()),
    });
    const serverKey = await loadServerKey(path);
    const session = await connect(`udp://127.0.0.1:${server.port}`, { serverKey });
    require('node:test').mock.timers.enable();
    const socket = await session.openSocket();
    socket.write(Buffer.alloc(20_000));
    const [error] = await once(socket, 'error');
    await server.close();
    return error.code;
  }
  assert.equal(await inProcess([], program, [stateDir, publicKeyPath]), 'STREAM_RESET');
});
