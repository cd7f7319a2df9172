// A request's handler runs at most once, whatever happens to its datagrams and to its server.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, generateClientKey, loadServerKey } from 'mctiny';
import { rotateCookieKeys, serve } from 'mctiny/server';
import { freshState } from '../support/harness.mjs';
import { keyPool } from '../support/one-time-key.mjs';
import { openProxy } from '../support/proxy.mjs';
import { until } from '../support/until.mjs';
import { ENGINES, seededRandom } from '../support/virtual.mjs';
import { portOf, setUp, text } from './support.mjs';

const REQUEST_BYTES = 1232;
/** The last byte of a request from a client without a key. */
const REQUEST_TAG = 192;

/** `link.fate(packet, isQuery)` gives the delays of the copies that pass. */
async function openLink(t, port) {
  const link = { fate: () => [0], requests: [] };
  const { url, inject } = await openProxy(t, port, {
    admit: (packet) => (packet.length === REQUEST_BYTES && link.requests.push(packet), true),
    delays: (...about) => link.fate(...about),
  });
  return Object.assign(link, { url, replay: (packets = link.requests) => packets.forEach(inject) });
}

async function counting(t, options, handle = (payload) => payload) {
  const runs = [];
  const onRequest = (payload) => (runs.push(text(payload)), handle(payload));
  const { server, open } = await setUp(t, { onRequest, ...options });
  const link = await openLink(t, portOf(server));
  const client = (more) => open({ engine: options.engine, ...more }, link.url);
  return { server, runs, link, client, open };
}

for (const engine of ENGINES) {
  describe(`on the ${engine} engine`, { concurrency: 3 }, () => {
    test('a lost answer is given again, and the handler does not run again', async (t) => {
      const { runs, link, client } = await counting(t, { engine }, () => `run ${runs.length}`);
      const caller = client();
      await caller.request('first');
      let lost = 0;
      link.fate = (_, isQuery) => (isQuery || runs.length < 2 || ++lost > 2 ? [0] : []);
      assert.equal(text(await caller.request('pay')), 'run 2');
      assert.deepEqual([runs, lost > 2], [['first', 'pay'], true]);
    });

    test('a replay runs nothing: after close, in later minutes, or after a restart', async (t) => {
      const { server, runs, link, client, open } = await counting(t, { engine });
      const caller = client();
      await caller.request('pay');
      caller.close();
      const witness = open();
      for (const event of [...Array(9).fill(server.rotate), server.restart]) {
        link.replay();
        await witness.request('');
        await event();
      }
      link.replay();
      await witness.request('').catch(({ code }) => assert.equal(code, 'OUTCOME_UNKNOWN'));
      assert.deepEqual(runs.filter(Boolean), ['pay']);
    });

    test('control: a replayable server runs a replay', async (t) => {
      const { runs, link, client } = await counting(t, { engine, replayable: true });
      await client().request('pay');
      await until(() => (link.replay(), runs.length > 1));
    });

    for (const replayable of [false, true]) {
      test(`a call whose server restarts under it ${replayable ? 'moves, if replayable' : 'says OUTCOME_UNKNOWN'}`, async (t) => {
        const handle = (payload) => (runs.length === 1 ? new Promise(() => {}) : payload);
        const { server, runs, link, client } = await counting(t, { engine, replayable }, handle);
        // A replayable server also runs a copy that was resent because its answer was late.
        const isCopy = (packet) =>
          packet.at(-1) === REQUEST_TAG &&
          link.requests.filter((each) => each.equals(packet)).length > 1;
        if (replayable) link.fate = (packet, isQuery) => (isQuery && isCopy(packet) ? [] : [0]);
        const caller = client();
        const outcome = caller.request('pay').then(text, ({ code }) => code);
        await until(() => runs.length === 1);
        await server.restart();
        assert.equal(await outcome, replayable ? 'pay' : 'OUTCOME_UNKNOWN');
        assert.equal(text(await caller.request('next')), 'next');
        assert.deepEqual(runs, replayable ? ['pay', 'pay', 'next'] : ['pay', 'next']);
      });
    }

    test('a restart while the client is idle fails no call', async (t) => {
      const { server, runs, client } = await counting(t, { engine });
      const caller = client();
      await caller.request('before');
      await Promise.all([server.restart(), sleep(1500)]);
      const names = ['a', 'b', 'c'];
      const replies = await Promise.all(names.map((name) => caller.request(name)));
      assert.deepEqual([replies.map(text), runs.sort()], [names, [...names, 'before'].sort()]);
    });

    test('an error says whether the handler may have run', async (t) => {
      const { link, client } = await counting(t, { engine }, () => new Promise(() => {}));
      const caller = client();
      await caller.session();
      await assert.rejects(caller.request('slow', { timeoutMs: 1500 }), {
        code: 'TIMEOUT',
        mayHaveRun: true,
      });
      link.fate = () => [];
      const unsent = client().request('never', { timeoutMs: 300 });
      await assert.rejects(unsent, ({ code, mayHaveRun }) => code === 'TIMEOUT' && !mayHaveRun);
    });

    test('a full table drops new requests in silence, spares other clients, and empties with its keys', async (t) => {
      const { stateDir, publicKeyPath } = await freshState();
      const runs = [];
      const onRequest = (payload) => (runs.push(text(payload)), payload);
      const server = await serve({ stateDir, engine, onRequest, maxRememberedRequests: 8 });
      t.after(server.close);
      const serverKey = await loadServerKey(publicKeyPath);
      async function open() {
        const clientKey = await generateClientKey();
        const session = await connect(`udp://127.0.0.1:${server.port}`, {
          serverKey,
          clientKey,
          keyPool,
        });
        t.after(() => session.close());
        return session;
      }
      const [greedy, modest] = [await open(), await open()];
      for (const name of 'abcd') await greedy.request(name);
      greedy.request('e', { timeoutMs: Infinity }).catch(() => {});
      await until(() => server.stats().requests.refused.SHARE_FULL > 0);
      await assert.rejects(greedy.request('e', { timeoutMs: 500 }), { code: 'TIMEOUT' });
      await modest.request('f');
      assert.equal(runs.join(''), 'abcdf');
      assert.match(server.metrics(), /^mctiny_remembered_requests 5$/m);
      greedy.close();

      for (let i = 0; i < 8; i++) await rotateCookieKeys(stateDir);
      await until(() => server.stats().requests.table.size === 0);
    });

    test('shared cookie keys need replayable: true, at the start and later', async (t) => {
      const { stateDir } = await freshState('directory');
      const warnings = [];
      const options = { stateDir, engine, onRequest: () => '', onError: (e) => warnings.push(e) };
      await assert.rejects(serve(options), { code: 'INVALID_ARGUMENT', message: /replayable/ });

      await rotateCookieKeys(stateDir, { cookieKeys: 'memory' });
      const server = await serve(options);
      t.after(server.close);
      assert.ok(server.stats().healthy);
      await rotateCookieKeys(stateDir, { cookieKeys: 'directory' });
      await until(() => !server.stats().healthy && warnings.length > 0);
      assert.match(warnings.join('\n'), /^[^\n]*replayable[^\n]*$/);
    });

    for (const seed of [1, 2]) {
      test(`no handler runs twice under loss, copies, replays and restarts (seed ${seed})`, async (t) => {
        const random = seededRandom(seed);
        const handle = (payload) => (random() < 0.5 ? payload : sleep(30 * random(), payload));
        const { server, runs, link, client } = await counting(t, { engine }, handle);
        const copies = () =>
          Array.from({ length: random() < 0.2 ? 3 : 1 }, (_, i) => i * 400 * random());
        link.fate = (packet, isQuery) => {
          if (isQuery && packet.length !== REQUEST_BYTES) return [0];
          return random() < 0.1 ? [] : copies();
        };
        const [caller, outcomes] = [client({ timeoutMs: 90_000 }), new Map()];
        let [serial, restarts] = [0, 0];
        async function callUntilDone() {
          while (restarts < 3 || serial < 300) {
            const name = `call ${serial++}`;
            outcomes.set(name, await caller.request(name).then(text, ({ code }) => code));
            const at = Math.floor(random() * link.requests.length);
            link.replay(link.requests.slice(at, at + 2));
          }
        }
        async function disturb() {
          for (; restarts < 3; restarts++) {
            for (const event of [server.rotate, server.restart]) {
              const enough = runs.length + 20 + 40 * random();
              await until(() => runs.length >= enough);
              await event();
            }
          }
        }
        await Promise.all([disturb(), ...Array.from({ length: 8 }, callUntilDone)]);

        assert.equal(new Set(runs).size, runs.length, 'a handler ran twice');
        const unknown = [...outcomes].filter(([name, outcome]) => outcome !== name);
        for (const [, outcome] of unknown) assert.equal(outcome, 'OUTCOME_UNKNOWN');
        for (const [name, outcome] of outcomes) assert.ok(outcome !== name || runs.includes(name));
        assert.ok(unknown.length <= 8 * restarts, 'more failed than were in flight');
        t.diagnostic(`${serial} calls, ${runs.length} runs, ${unknown.length} unknown`);
      });
    }
  });
}
