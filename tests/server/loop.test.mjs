// What serve() is built on, on both engines: channels, supplied keys, the ring and the counters.
import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import { connect, loadServerKey } from 'mctiny';
import { exportIdentity } from 'mctiny/server';
import {
  KeyWatch,
  loadCore,
  readIdentities,
  startNativeLoop,
  startWasmLoop,
} from '../support/internals.mjs';
import { skippable } from '../client/support.mjs';
import { freshState, until } from '../support/harness.mjs';
import { rotate } from '../support/programs.mjs';
import { latestKey } from '../support/state-directory.mjs';

const UDP = { host: '127.0.0.1', port: 0, shared: false };
const CHANNEL = 7;
const holds = ({ bytes }, key) => Buffer.from(bytes.buffer).includes(key);

async function ask(t, port, { publicKeyPath }, payload) {
  const serverKey = await loadServerKey(publicKeyPath);
  const session = await connect(`udp://127.0.0.1:${port}`, { serverKey });
  t.after(() => session.close());
  return Buffer.from(await session.request(payload)).toString();
}

for (const [engine, startLoop] of [
  ['native', startNativeLoop],
  ['wasm', startWasmLoop],
]) {
  async function start(t, settings, events) {
    const loop = await startLoop(
      await loadCore(engine),
      { isSupplied: false, runsOnce: false, requireHybrid: false, hasChannels: false, ...settings },
      {
        request: ({ state, payload }, reply) => reply(state, payload.reverse()),
        warn: assert.ifError,
        fail: assert.ifError,
        ...events,
      },
    );
    t.after(() => loop.close());
    return loop;
  }

  describe(`the ${engine} loop`, () => {
    test('answers on a channel with no socket, and counts what it does', async (t) => {
      const state = await freshState();
      const reply = (channel, datagram) =>
        channel === CHANNEL && socket.send(datagram, client, '127.0.0.1');
      const loop = await start(t, { stateDir: state.stateDir, hasChannels: true }, { reply });
      assert.equal(loop.address, undefined);
      const socket = createSocket({ type: 'udp4', recvBufferSize: 2 ** 21 }).bind(0, '127.0.0.1');
      let client;
      t.after(() => socket.close());
      socket.on('message', (query, { port }) => ((client = port), loop.query(CHANNEL, query)));
      await once(socket, 'listening');

      loop.query(CHANNEL, new Uint8Array(5000));
      assert.equal(await ask(t, socket.address().port, state, 'abc'), 'cba');
      const { answered, dropped, identities, stateDirectoryOk } = loop.stats();
      assert.ok(answered[1] >= 952 && answered.request >= 1);
      assert.deepEqual([dropped.malformed, identities, stateDirectoryOk], [1, 1, true]);
      await loop.close();
      assert.ok(loop.stats().answered[1] >= 952);
    });

    test('serves the identities that it is given', async (t) => {
      const [core, state] = [await loadCore(engine), await freshState()];
      const loop = await start(t, { udp: UDP });
      await loop.supplyIdentities(readIdentities(core, await exportIdentity(state.stateDir)));
      assert.equal(await ask(t, loop.address.port, state, 'abc'), 'cba');
    });

    test("lends a directory's cookie keys until it closes", async (t) => {
      const { stateDir } = await freshState('directory');
      const loop = await start(t, { stateDir });
      assert.ok(loop.withKeys((ring) => holds(ring, latestKey(stateDir))));
      await rotate(stateDir);
      await rotate(stateDir);
      await until(() => loop.withKeys((ring) => holds(ring, latestKey(stateDir))));
      await loop.close();
      assert.ok(loop.withKeys((ring) => !ring.bytes.some(Boolean)));
    });

    test('lends no keys, and has a problem, while they are not being refreshed', async (t) => {
      const { stateDir } = await freshState('directory');
      const loop = await start(t, { stateDir });
      const [frozen, warnings] = [loop.stats(), []];
      const stats = t.mock.method(loop, 'stats', () => frozen);
      const watch = new KeyWatch(await loadCore(engine), loop, undefined, {}, (error) =>
        warnings.push(error.code),
      );
      t.after(() => watch.stop());
      const lends = () => watch.withKeys((view) => holds(view, latestKey(stateDir)));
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
        void loop.close();
      };
      const loop = await start(t, { stateDir: state.stateDir, udp: UDP }, { request });
      assert.equal(await ask(t, loop.address.port, state, 'last'), 'last');
    });
  });
}

test("reading a WASM server's figures cannot write over its worker's newer ones", async (t) => {
  const [core, { stateDir }] = [await loadCore('wasm'), await freshState()];
  const events = { warn: assert.ifError, fail: assert.ifError };
  const settings = { isSupplied: false, runsOnce: false, requireHybrid: false, hasChannels: false };
  const loop = await startWasmLoop(core, { ...settings, stateDir }, events);
  t.after(() => loop.close());
  // The engine writes back to every buffer that it is given.
  const { mock } = t.mock.method(core.engine, 'call');
  assert.equal(loop.stats().identities, 1);
  const buffers = mock.calls.flatMap((call) => call.arguments[1]).map((each) => each.buffer);
  assert.ok(buffers.length > 0 && !buffers.some((each) => each instanceof SharedArrayBuffer));
});
