// fetch with replicas that freeze, die and restart. tests/soak measures how long each costs.
import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient, loadServerKey } from 'mctiny';
import {
  FRAME,
  framer,
  serverKey as tappedKey,
  setUp,
  tap,
  until,
  url,
} from '../stream/support.mjs';
import { keyPool } from '../support/one-time-key.mjs';
import { closedPort } from '../support/ports.mjs';
import { makeIdentity, ROOT, start } from '../support/programs.mjs';
import { ENGINES } from '../support/virtual.mjs';

const identities = { memory: await makeIdentity(), directory: await makeIdentity('directory') };

for (const engine of ENGINES) {
  async function startReplica(t, mode, name, port = 0) {
    const args = [
      join(ROOT, 'tests/fetch/replica.mjs'),
      identities[mode].stateDir,
      name,
      port,
      engine,
    ];
    const replica = await start(process.execPath, args);
    t.after(() => replica.stop('SIGKILL'));
    const freeze = () => process.kill(replica.pid, 'SIGSTOP');
    return { ...replica, freeze, url: `udp://127.0.0.1:${replica.port}` };
  }

  /** `eight(method)` makes that many calls at once, and gives the names of those who answered. */
  async function clientOf(t, mode, address, options) {
    const serverKey = await loadServerKey(identities[mode].publicKeyPath);
    const client = createClient(address, { serverKey, engine, keyPool, ...options });
    t.after(() => client.close());
    const call = async (method) => (await client.fetch('/', { method })).text();
    const eight = async (method) => [
      ...new Set(await Promise.all(Array(8).fill(method).map(call))),
    ];
    return { client, call, eight };
  }

  describe(`on the ${engine} engine`, { concurrency: 3 }, () => {
    for (const mode of ['directory', 'memory']) {
      for (const [fault, inflict] of Object.entries({
        frozen: (replica) => replica.freeze(),
        killed: (replica) => replica.stop('SIGKILL'),
      })) {
        test(`with keys in ${mode}, calls go to the other replica when one is ${fault}`, async (t) => {
          const replicas = await Promise.all(['0', '1'].map((name) => startReplica(t, mode, name)));
          const addresses = replicas.map((replica) => replica.url);
          const { call, eight } = await clientOf(t, mode, addresses);
          const used = Number(await call('GET'));
          await eight('GET');
          await inflict(replicas[used]);
          const other = [String(1 - used)];
          assert.deepEqual(await Promise.all([eight('POST'), eight('GET')]), [other, other]);
          assert.deepEqual(await (await clientOf(t, mode, addresses)).eight('POST'), other);
        });
      }

      test(`with keys in ${mode}, a restart while the client is idle fails no POST`, async (t) => {
        const before = await startReplica(t, mode, 'before', await closedPort());
        const { eight } = await clientOf(t, mode, before.url);
        assert.deepEqual(await eight('GET'), ['before']);
        await before.stop('SIGKILL');
        await startReplica(t, mode, 'after', before.port);
        assert.deepEqual(await eight('POST'), ['after']);
      });
    }

    test('ws:// answers behind a udp:// that is silent', async (t) => {
      const [silent, live] = await Promise.all(
        ['silent', 'live'].map((name) => startReplica(t, 'directory', name)),
      );
      silent.freeze();
      const addresses = [silent.url, `ws://127.0.0.1:${live.webPort}/mctiny`];
      assert.deepEqual(await (await clientOf(t, 'directory', addresses)).eight('POST'), ['live']);
    });

    test('a 33rd call behind 32 event streams times out, and says why', async (t) => {
      const replica = await startReplica(t, 'memory', 'only');
      const first = (await clientOf(t, 'memory', replica.url)).client;
      const options = { resume: await first.save(), timeoutMs: 8000 };
      const { client, call } = await clientOf(t, 'memory', replica.url, options);
      const held = await Promise.all(Array.from({ length: 32 }, () => client.fetch('/events')));
      await assert.rejects(call('GET'), {
        code: 'TIMEOUT',
        reason: 'QUEUED',
        message: /maxFetchStreams/,
      });
      await held[0].body.cancel();
      assert.equal(await call('GET'), 'only');
    });

    test('320 calls to a dead server all time out in one wait, and none may have run', async (t) => {
      const address = `udp://127.0.0.1:${await closedPort()}`;
      const { call } = await clientOf(t, 'memory', address, { timeoutMs: 1000 });
      const errors = await Promise.all(
        Array.from({ length: 320 }, () => call('POST').catch((error) => error)),
      );
      for (const { code, mayHaveRun } of errors)
        assert.deepEqual([code, mayHaveRun], ['TIMEOUT', undefined]);
      assert.ok(errors.filter(({ reason }) => reason === 'QUEUED').length >= 320 - 32);
    });
  });

  test(`${engine}: what a server sent before it froze is no answer to a ping`, async (t) => {
    const app = createServer({ keepAliveTimeout: 60_000 }, (_, response) => response.end('ok'));
    await setUp(t, { engine, onStream: (socket) => app.emit('connection', socket) });
    const client = createClient(url, { serverKey: tappedKey, engine });
    t.after(() => client.close());
    await (await client.fetch('/')).text();
    const [wire] = tap.wires;
    const [late, unheard] = [[], []];
    wire.down = (chunk) => late.push(chunk);
    await until(() => late.length > 0);
    // Long enough for the stream to be doubted.
    await sleep(500);
    wire.up = framer((frame) => {
      unheard.push(frame.length);
      for (const chunk of late.splice(0)) wire.toClient(chunk);
    });
    assert.equal(await (await client.fetch('/', { method: 'POST' })).text(), 'ok');
    assert.equal(new Set(unheard).size, 1, 'only control records went to the frozen server');
  });

  for (const [method, expected] of [
    ['GET', ['ok', 2]],
    ['PUT', ['OUTCOME_UNKNOWN', 1]],
    ['DELETE', ['OUTCOME_UNKNOWN', 1]],
  ]) {
    test(`${engine}: a ${method} whose response is dropped, and its reattachment falsely refused`, async (t) => {
      let runs = 0;
      const app = createServer((_, response) => {
        if (++runs === 1) tap.wires.forEach((wire) => wire.silence().reset());
        response.end('ok');
      });
      await setUp(t, { engine, onStream: (socket) => app.emit('connection', socket) });
      const UNKNOWN_STREAM = Buffer.of(FRAME.refusal, 1, 0, 0, 15);
      tap.meddle = (wire) => {
        wire.up = framer((frame) =>
          frame[0] === FRAME.reattachment ? wire.toClient(UNKNOWN_STREAM) : wire.toServer(frame),
        );
      };
      const client = createClient(url, { serverKey: tappedKey, engine });
      t.after(() => client.close());
      const outcome = await client.fetch('/', { method }).then(
        (response) => response.text(),
        ({ code }) => code,
      );
      assert.deepEqual([outcome, runs], expected);
    });
  }
}
