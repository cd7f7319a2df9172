// What serve() is built on, on both engines: channels, supplied keys, the ring and the counters.
import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import { connect, loadServerKey } from 'mctiny';
import {
  exportIdentity,
  KeyWatch,
  loadCore,
  readIdentities,
  startNativeBackend,
  startWasmBackend,
} from '../support/internals.mjs';
import { skippable } from '../client/support.mjs';
import { freshState, until } from '../support/harness.mjs';
import { rotate } from '../support/programs.mjs';
import { latestKey } from '../support/state-directory.mjs';

const UDP = { host: '127.0.0.1', port: 0, shared: false };
const holds = (ring, key) => Buffer.from(ring.buffer).includes(key);

async function ask(t, port, { publicKeyPath }, payload) {
  const serverKey = await loadServerKey(publicKeyPath);
  const session = await connect(`udp://127.0.0.1:${port}`, { serverKey });
  t.after(() => session.close());
  return Buffer.from(await session.request(payload)).toString();
}

for (const [engine, startBackend] of [
  ['native', startNativeBackend],
  ['wasm', startWasmBackend],
]) {
  async function start(t, settings, events) {
    const backend = await startBackend(
      await loadCore(engine),
      { isSupplied: false, runsOnce: false, requireHybrid: false, channels: false, ...settings },
      {
        request: ({ state, payload }, reply) => reply(state, payload.reverse()),
        warn: assert.ifError,
        fail: assert.ifError,
        ...events,
      },
    );
    t.after(() => backend.close());
    return backend;
  }

  describe(`the ${engine} backend`, () => {
    test('answers on a channel with no socket, and counts what it does', async (t) => {
      const state = await freshState();
      const backend = await start(t, { stateDir: state.stateDir, channels: true });
      assert.equal(backend.address, undefined);
      const socket = createSocket({ type: 'udp4', recvBufferSize: 2 ** 21 }).bind(0, '127.0.0.1');
      let client;
      const channel = backend.openChannel((reply) => socket.send(reply, client, '127.0.0.1'));
      t.after(() => (channel.close(), socket.close()));
      socket.on('message', (query, { port }) => ((client = port), channel.send(query)));
      await once(socket, 'listening');

      channel.send(new Uint8Array(5000));
      assert.equal(await ask(t, socket.address().port, state, 'abc'), 'cba');
      const { answered, dropped, identities, stateDirectoryOk } = backend.stats();
      assert.ok(answered[1] >= 952 && answered.request >= 1);
      assert.deepEqual([dropped.malformed, identities, stateDirectoryOk], [1, 1, true]);
      await backend.close();
      assert.ok(backend.stats().answered[1] >= 952);
    });

    test('serves the identities that it is given', async (t) => {
      const [core, state] = [await loadCore(engine), await freshState()];
      const backend = await start(t, { udp: UDP });
      await backend.supplyIdentities(readIdentities(core, await exportIdentity(state.stateDir)));
      assert.equal(await ask(t, backend.address.port, state, 'abc'), 'cba');
    });

    test("lends a directory's cookie keys until it closes", async (t) => {
      const { stateDir } = await freshState('directory');
      const backend = await start(t, { stateDir });
      assert.ok(backend.withRing((ring) => holds(ring, latestKey(stateDir))));
      await rotate(stateDir);
      await rotate(stateDir);
      await until(() => backend.withRing((ring) => holds(ring, latestKey(stateDir))));
      await backend.close();
      assert.ok(backend.withRing((ring) => !ring.some(Boolean)));
    });

    test('lends no keys, and has a problem, while they are not being refreshed', async (t) => {
      const { stateDir } = await freshState('directory');
      const backend = await start(t, { stateDir });
      const [frozen, warnings] = [backend.stats(), []];
      const stats = t.mock.method(backend, 'stats', () => frozen);
      const watch = new KeyWatch(await loadCore(engine), backend, undefined, {}, (error) =>
        warnings.push(error.code),
      );
      t.after(() => watch.stop());
      const lends = () => watch.withRing((view) => holds(view, latestKey(stateDir)));
      await until(() => stats.mock.callCount() > 0);
      assert.ok(lends());
      skippable(t, performance)(3 * 60_000);
      await until(() => watch.problem);
      assert.deepEqual([lends(), warnings], [false, ['STATE_DIRECTORY']]);
      stats.mock.restore();
      await until(() => !watch.problem && lends());
    });

    test('sends an answer that it is given just before it closes', async (t) => {
      const state = await freshState();
      const request = ({ state: pending, payload }, reply) => {
        reply(pending, payload);
        void backend.close();
      };
      const backend = await start(t, { stateDir: state.stateDir, udp: UDP }, { request });
      assert.equal(await ask(t, backend.address.port, state, 'last'), 'last');
    });
  });
}
