// A client keeps only the session's keys once it has them, and nothing after it ends.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { loadCore } from '../support/internals.mjs';
import { binary, makeIdentity, startServer } from '../support/programs.mjs';
import { ENGINES } from '../support/virtual.mjs';
import { assertFreeOf, assertHolds, eventually, onLinux, search } from './search.mjs';
import { exchangeSecrets, oneTimeKeyFrom, openTap, pick, TAGS } from './secrets.mjs';
import { Subject } from './subject.mjs';

const FINALS = { hybrid: TAGS.hybridFinal, mceliece: TAGS.final };

const core = await loadCore('native');
const identity = await makeIdentity('directory');
const server = await startServer(identity.stateDir);
after(() => server.stop());

/** The tap blocks the final query, so the client waits with all its secrets in hand. */
async function findSecretsMidway(subject, tap, mode) {
  await tap.seen(FINALS[mode]);
  const [memory, seeds] = [await subject.memory(), subject.seeds.slice(-2)];
  // One seed is the exchange's and one the key's, in either order.
  const keys = seeds.map((seed) => oneTimeKeyFrom(core, seed));
  const own = 0 in search(memory, keys) ? 0 : 1;
  const secrets = {
    ...exchangeSecrets(identity, tap.queries),
    oneTimeKey: keys[own],
    keySeed: seeds[own],
    exchangeSeed: seeds[1 - own],
  };
  assertHolds(memory, pick(secrets, 'S', 'oneTimeKey'));
  return secrets;
}

function assertHoldsOnlySession(memory, secrets, requestKey) {
  const current = ['key', 'exporter', requestKey];
  const others = Object.keys(secrets).filter((name) => !current.includes(name));
  assertHolds(memory, pick(secrets, ...current));
  assertFreeOf(memory, pick(secrets, ...others));
}

describe('mctiny-client leaves no secret', { ...onLinux, concurrency: 2 }, () => {
  async function start(t, mode) {
    const tap = await openTap(t, server.port, FINALS[mode], TAGS.request);
    const args = [identity.publicKeyPath, '127.0.0.1', String(tap.port), '--timeout', '600'];
    const flags = ['--mode', mode, '--request', 'ping', '--json'];
    const subject = new Subject(t, binary('mctiny-client'), [...args, ...flags], {
      holdAtExit: true,
    });
    return { tap, subject, secrets: await findSecretsMidway(subject, tap, mode) };
  }

  for (const mode of Object.keys(FINALS)) {
    test(`when it exits, in ${mode} mode`, async (t) => {
      const { tap, subject, secrets } = await start(t, mode);
      tap.blocked.delete(FINALS[mode]);
      await tap.seen(TAGS.request);
      assertHoldsOnlySession(await subject.memory(), secrets, 'requestKey');
      tap.blocked.clear();
      assert.equal((await subject.nextLine()).reply, 'ping');
      await subject.held();
      assertFreeOf(await subject.memory(), secrets);
    });
  }

  test('when it gives up', async (t) => {
    const { subject, secrets } = await start(t, 'hybrid');
    subject.skipMinutes(11);
    await subject.held();
    assertFreeOf(await subject.memory(), secrets);
    await eventually(() => assert.match(subject.stderr, /timed out/));
  });
});

for (const engine of ENGINES) {
  describe(`Node on the ${engine} engine holds no secret`, { ...onLinux, concurrency: 2 }, () => {
    async function start(t, mode) {
      const tap = await openTap(t, server.port, FINALS[mode]);
      const subject = Subject.inNode(t, engine);
      await subject.ask('connect', { url: tap.url, ...identity, engine, mode });
      return { tap, subject, secrets: await findSecretsMidway(subject, tap, mode) };
    }

    async function assertForgets(subject, secrets) {
      const memory = await subject.memory();
      assertFreeOf(memory, secrets);
      if (engine !== 'wasm') return;
      const heaps = new Set(memory.map(({ name }) => name).filter((name) => /WASM/.test(name)));
      assert.ok(heaps.size >= 4, 'the search covers two heaps here and two in the job worker');
    }

    test('after a request and close(), in hybrid mode', async (t) => {
      const { tap, subject, secrets } = await start(t, 'hybrid');
      tap.blocked.clear();
      assert.equal(await subject.ask('request'), 4);
      // After a pause a ping goes first, and each answer moves the key on.
      assertHoldsOnlySession(await subject.memory(), secrets, `requestKey${tap.tickets.size}`);
      await subject.ask('close');
      await assertForgets(subject, secrets);
    });

    test('after close() at once, in mceliece mode', async (t) => {
      const { tap, subject, secrets } = await start(t, 'mceliece');
      tap.blocked.clear();
      await subject.ask('closeAtOnce');
      await assertForgets(subject, secrets);
    });

    test('after an abort', async (t) => {
      const { subject, secrets } = await start(t, 'hybrid');
      await subject.ask('abort');
      assert.equal(await subject.ask('failure'), 'ABORTED');
      await assertForgets(subject, secrets);
    });

    test('after a key pool is closed', async (t) => {
      const subject = Subject.inNode(t, engine);
      await subject.ask('fillPool', { engine });
      const keySeed = subject.seeds.at(-1);
      const secrets = { oneTimeKey: oneTimeKeyFrom(core, keySeed), keySeed };
      assertHolds(await subject.memory(), pick(secrets, 'oneTimeKey'));
      await subject.ask('closePool');
      assertFreeOf(await subject.memory(), secrets);
    });
  });
}
