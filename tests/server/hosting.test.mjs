// serve() and openTicket() as deployments use them: addresses, processes, busy loops, idle copies.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import os from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Worker } from 'node:worker_threads';
import { connect, loadServerKey } from 'mctiny';
import { openTicket, serve } from 'mctiny/server';
import { UdpListener } from '../support/internals.mjs';
import { faults } from '../support/faults.mjs';
import { CLIENT, MINUTE, ROTATE, copyOf, exchange } from '../support/harness.mjs';
import { freshState, secretKeyPath, until } from '../support/harness.mjs';
import { closedPort } from '../support/ports.mjs';
import { output, ROOT, start, temporaryFolder } from '../support/programs.mjs';
import { openProxy, openSocket } from '../support/proxy.mjs';
import { ENGINES } from '../support/virtual.mjs';

const LIBRARY = JSON.stringify(join(ROOT, 'dist/node/server/index.js'));

function script(source) {
  const path = join(temporaryFolder(), 'app.cjs');
  writeFileSync(path, `const { serve } = require(${LIBRARY});\n${source}`);
  return path;
}

// A connected socket, as the client's is, hears no other source than the address that it queries.
for (const host of ['0.0.0.0', '::']) {
  test(`at ${host}, the native engine replies from the address that was queried`, async (t) => {
    const { stateDir, publicKeyPath } = await freshState();
    const { port, close } = await serve({ stateDir, host, engine: 'native' });
    t.after(close);
    await output(CLIENT, [publicKeyPath, '127.0.0.2', String(port)]);
  });

  test(`at ${host}, so do the WASM engine's sockets, and they keep the port`, async (t) => {
    t.mock.method(os, 'networkInterfaces', () => ({
      lo: [{ family: 'IPv4', address: '127.0.0.2' }],
    }));
    const echo = (datagram, origin) => listener.send(datagram, origin, assert.fail);
    const listener = await UdpListener.open({ host, port: 0, shared: false }, echo);
    t.after(() => listener.close());
    for (const target of ['127.0.0.1', '127.0.0.2']) {
      const socket = await openSocket(t);
      socket.send('ping', listener.address.port, target);
      assert.equal((await once(socket, 'message'))[1].address, target);
    }
    await assert.rejects(UdpListener.open({ ...listener.address, shared: false }, echo), {
      code: 'LISTEN_FAILED',
    });
  });
}

for (const engine of ENGINES) {
  describe(`on the ${engine} engine`, { concurrency: 2 }, () => {
    test('cluster workers share a port, and the one that is left answers', async (t) => {
      const [state, port] = [await freshState('directory'), await closedPort()];
      const app = script(`const cluster = require('node:cluster');
        const options = ${JSON.stringify({ stateDir: state.stateDir, engine, port, replayable: true })};
        if (cluster.isPrimary) {
          const started = [0, 1].map(() => require('node:events').once(cluster.fork(), 'message'));
          Promise.all(started).then((pids) => console.log(JSON.stringify({ pids: pids.map(([pid]) => pid) })));
        } else {
          serve({ ...options, onRequest: () => String(process.pid) }).then(() => process.send(process.pid));
        }`);
      const { pids, stop } = await start(process.execPath, [app]);
      t.after(() => stop());
      const answerer = async () => Number((await exchange(state, port, '--request', '')).reply);
      const first = await answerer();
      assert.ok(pids.includes(first));
      process.kill(first, 'SIGKILL');
      assert.deepEqual([first, await answerer()].sort(), pids.sort());
    });

    test('a cluster worker with keys in memory does not start, and names the remedy', async () => {
      const options = { stateDir: (await freshState()).stateDir, engine, port: await closedPort() };
      const app = script(`const cluster = require('node:cluster');
        if (cluster.isPrimary) cluster.fork();
        else serve(${JSON.stringify(options)})
          .then(() => console.log('started'), (error) => console.log(error.code, error.message))
          .then(() => process.exit());`);
      const printed = await output(process.execPath, [app]);
      assert.match(printed, /^INVALID_ARGUMENT .*cluster worker.*--cookie-keys directory/);
    });

    test('a handler that holds the event loop runs once, while exchanges go on', async (t) => {
      const state = await freshState();
      const [held, released] = ['held', 'released'].map((name) => join(temporaryFolder(), name));
      const app = script(`let runs = 0;
        const onRequest = (payload) => {
          if (payload.length === 0) return String(runs);
          runs++;
          require('node:fs').writeFileSync(${JSON.stringify(held)}, '');
          while (!require('node:fs').existsSync(${JSON.stringify(released)}))
            Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
          return payload;
        };
        serve({ ...${JSON.stringify({ stateDir: state.stateDir, engine })}, onRequest }).then(({ port }) =>
          console.log(JSON.stringify({ port })));`);
      const { port, stop } = await start(process.execPath, [app]);
      t.after(() => stop('SIGKILL'));
      const { url, queries } = await openProxy(t, port);
      const serverKey = await loadServerKey(state.publicKeyPath);
      const session = await connect(url, { serverKey });
      t.after(() => session.close());

      await session.request('');
      const giveUp = new AbortController();
      const slow = session.request('slow', { signal: giveUp.signal });
      // A ping may go first, so the request is known only by being resent.
      await until(() => existsSync(held));
      queries.length = 0;
      await until(() =>
        queries.some((one) => queries.filter((each) => each.equals(one)).length > 2),
      );
      giveUp.abort();
      await assert.rejects(slow, { code: 'ABORTED' });
      await exchange(state, port);
      writeFileSync(released, '');
      assert.equal(Buffer.from(await session.request('')).toString(), '1');
    });

    test('a worker thread that ends takes its server with it', async (t) => {
      const options = { stateDir: (await freshState()).stateDir, engine, port: await closedPort() };
      const worker = new Worker(
        script(`serve(${JSON.stringify(options)}).then(({ port }) =>
          require('node:worker_threads').parentPort.postMessage(port));`),
      );
      const [port] = await once(worker, 'message');
      await worker.terminate();
      t.after((await serve({ ...options, port })).close);
    });

    test('requireHybrid without a hybrid identity gets a warning', async (t) => {
      const state = await freshState();
      truncateSync(secretKeyPath(state), 13_908);
      rmSync(state.publicKeyPath);
      const warnings = [];
      const onError = ({ message }) => warnings.push(message);
      const server = await serve({
        stateDir: state.stateDir,
        engine,
        requireHybrid: true,
        onError,
      });
      t.after(server.close);
      await until(() => warnings.length > 0);
      assert.match(warnings.join('\n'), /^[^\n]*no identity is hybrid[^\n]*--add$/);
    });

    test('openTicket catches up with an idle copy of a ratchet, and notices a reseed', async (t) => {
      const state = await freshState('ratchet', faults({ wallMs: -15 * 1440 * MINUTE }));
      const idle = copyOf(state).stateDir;
      const server = await serve({ stateDir: state.stateDir });
      t.after(server.close);
      const serverKey = await loadServerKey(state.publicKeyPath);
      const session = await connect(`udp://127.0.0.1:${server.port}`, { serverKey });
      t.after(() => session.close());
      const open = async () => (await openTicket(idle, session.ticket, { engine })).key;
      assert.deepEqual(await Promise.all([open(), open(), open()]), Array(3).fill(session.key));
      assert.deepEqual(await open(), session.key);
      await output(ROTATE, ['--reseed', idle]);
      for (let i = 0; i < 2; i++) await assert.rejects(open(), { code: 'BAD_TICKET' });
    });
  });
}
