// What a running server does when its `clients` go wrong: every doubt refuses, and a save harms nobody.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { appendFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, generateClientKey, loadServerKey } from 'mctiny';
import { serve } from 'mctiny/server';
import { Authoriser, sharedAuthoriser } from '../support/internals.mjs';
import { keyPool } from '../support/one-time-key.mjs';
import { makeIdentity, temporaryFolder } from '../support/programs.mjs';
import { elapse, ignoreStalls } from '../support/stalls.mjs';
import { until } from '../support/until.mjs';
import { ENGINES } from '../support/virtual.mjs';

ignoreStalls();

const REFUSED = { code: 'NOT_AUTHORIZED' };

const { stateDir, publicKeyPath } = await makeIdentity();
const serverKey = await loadServerKey(publicKeyPath);
const [alice, bob] = await Promise.all([generateClientKey(), generateClientKey()]);
const lineOf = ({ fingerprint }, name) => `${fingerprint} ${name}\n`;
const BOTH = lineOf(alice, 'alice') + lineOf(bob, 'bob');

function fileOf(contents) {
  const path = join(temporaryFolder(), 'clients');
  writeFileSync(path, contents);
  return path;
}

/** A server, and for each of Alice and Bob a session with an open stream. */
async function start(t, engine, clients) {
  const errors = [];
  const server = await serve({
    stateDir,
    engine,
    clients,
    onRequest: (_, { client }) => client.name,
    onStream: (socket, { client }) => socket.on('data', () => socket.write(client.name)),
    onError: (error) => errors.push(error),
  });
  t.after(() => server.close());
  async function call(clientKey) {
    const session = await connect(`udp://127.0.0.1:${server.port}`, {
      serverKey,
      clientKey,
      keyPool,
    });
    t.after(() => session.close());
    const socket = await session.openSocket();
    const ended = once(socket, 'error').then(([error]) => error);
    const caller = {
      name: async () => Buffer.from(await session.request('')).toString(),
      streamName: async () => String(await once(socket.write('?') && socket, 'data')),
      async assertCutOff() {
        const { code, reason } = await ended;
        assert.ok([code, reason].includes('NOT_AUTHORIZED'), `${code} ${reason}`);
      },
    };
    await caller.streamName();
    return caller;
  }
  const [ofAlice, ofBob] = await Promise.all([alice, bob].map(call));
  return { server, errors, ofAlice, ofBob };
}

describe('on a running server', { concurrency: true, timeout: 120_000 }, () => {
  for (const engine of ENGINES) {
    test(`${engine}: a bad line admits nobody, and the good ones apply`, async (t) => {
      const path = fileOf(BOTH);
      const { errors, ofAlice, ofBob } = await start(t, engine, path);
      writeFileSync(path, `${lineOf(bob, 'bob')}oops\n`);
      await ofAlice.assertCutOff();
      await assert.rejects(ofAlice.name(), REFUSED);
      assert.deepEqual([await ofBob.name(), await ofBob.streamName()], ['bob', 'bob']);
      assert.deepEqual(
        errors.map(({ code }) => code),
        ['BAD_CLIENT_LIST'],
      );
      assert.match(errors[0].message, /line 2 needs a fingerprint.*Only the good entries apply/);

      rmSync(path);
      await ofBob.assertCutOff();
      await assert.rejects(ofBob.name(), REFUSED);
      assert.match(errors[1].message, /no such file.*Nobody is admitted/);
    });

    test(`${engine}: a rename ends the streams that bear the old name`, async (t) => {
      const path = fileOf(lineOf(alice, 'admin') + lineOf(bob, 'bob'));
      const { ofAlice, ofBob } = await start(t, engine, path);
      writeFileSync(path, lineOf(alice, 'guest') + lineOf(bob, 'bob'));
      await ofAlice.assertCutOff();
      assert.deepEqual([await ofAlice.name(), await ofBob.streamName()], ['guest', 'bob']);
    });

    test(`${engine}: streams outlast a lookup's hiccup, but not a rename or a deleted row`, async (t) => {
      const rows = new Map([alice, bob].map((key) => [key.fingerprint, { name: 'admin' }]));
      let [hiccups, answers] = [0, 0];
      const { ofAlice, ofBob } = await start(t, engine, (fingerprint) => {
        if (hiccups-- > 0) throw new Error('the database is restarting');
        answers++;
        return rows.get(fingerprint).name;
      });
      [hiccups, answers] = [2, 0];
      await until(() => answers >= 2);
      assert.deepEqual([await ofAlice.streamName(), await ofBob.streamName()], ['admin', 'admin']);

      rows.delete(alice.fingerprint);
      rows.set(bob.fingerprint, { name: 'guest' });
      await Promise.all([ofAlice.assertCutOff(), ofBob.assertCutOff()]);
    });

    test(`${engine}: a list that is empty for 700 ms while it is saved harms nobody`, async (t) => {
      const path = fileOf(BOTH);
      const { errors, ofAlice, ofBob } = await start(t, engine, path);
      writeFileSync(path, '');
      const meanwhile = sleep(600).then(ofAlice.name);
      await sleep(700);
      writeFileSync(path, lineOf(alice, 'alice'));
      assert.equal(await meanwhile, 'alice');
      await ofBob.assertCutOff();
      assert.equal(await ofAlice.streamName(), 'alice');
      assert.deepEqual(errors, []);
    });
  }

  async function watched(t, clients) {
    const [warnings, ended] = [[], []];
    const authoriser = await Authoriser.open(clients, (error) => warnings.push(error.message));
    authoriser.start(() => {});
    t.after(() => authoriser.stop());
    for (const [name, { fingerprint }] of Object.entries({ alice, bob }))
      authoriser.watch({ fingerprint, name }, () => ended.push(name));
    return { authoriser, warnings, ended };
  }

  for (const [state, spoil] of Object.entries({
    missing: (path) => rmSync(path),
    'cut inside a fingerprint': (path) => writeFileSync(path, BOTH.slice(0, 30)),
    'cut inside a name': (path) => writeFileSync(path, BOTH.slice(0, 68)),
  })) {
    test(`a file that is ${state} while it is saved harms nobody`, async (t) => {
      const path = fileOf(BOTH);
      const { authoriser, warnings, ended } = await watched(t, path);
      spoil(path);
      const meanwhile = sleep(600).then(() => authoriser.admit(alice.fingerprint));
      await sleep(700);
      writeFileSync(path, lineOf(alice, 'alice'));
      assert.equal((await meanwhile).client.name, 'alice');
      await until(() => ended.length > 0);
      assert.deepEqual([ended, warnings], [['bob'], []]);
    });
  }

  test('a line that `echo >>` joins to the last admits neither client', async (t) => {
    const path = fileOf(BOTH.trimEnd());
    const { authoriser, ended } = await watched(t, path);
    appendFileSync(path, `${'c'.repeat(64)} carol\n`);
    await until(() => ended.length > 0);
    assert.deepEqual(ended, ['bob']);
    assert.equal(await authoriser.admit('c'.repeat(64)), 'refused');
    assert.match(authoriser.problem, /line 2 .*line break/);
  });

  test('a fingerprint with two names gets neither, and only an empty list is unhealthy', async (t) => {
    const path = fileOf(BOTH);
    const { authoriser, ended } = await watched(t, path);
    appendFileSync(path, lineOf(alice, 'guest'));
    await until(() => authoriser.problem);
    assert.deepEqual([ended, authoriser.isHealthy], [['alice'], true]);
    assert.equal(await authoriser.admit(alice.fingerprint), 'refused');
    rmSync(path);
    await until(() => !authoriser.isHealthy);
    writeFileSync(path, '');
    await until(() => authoriser.isHealthy && authoriser.problem === undefined);
  });

  test('the good entries of an object apply beside a bad one', async (t) => {
    const clients = { alice: alice.fingerprint, bob: bob.fingerprint };
    const { authoriser, ended } = await watched(t, clients);
    delete clients.alice;
    clients.carol = undefined;
    await until(() => ended.length > 0);
    assert.deepEqual(ended, ['alice']);
    assert.match(authoriser.problem, /clients\["carol"\] needs a fingerprint/);
  });

  test('a lookup that hangs ends the streams too', async (t) => {
    const { ended } = await watched(t, () => new Promise(() => {}));
    await until(() => ended.length === 2);
  });

  test('a lookup that fails slowly ends the streams of 500 clients together', async (t) => {
    const authoriser = await Authoriser.open(
      () => sleep(3000).then(() => assert.fail('no database')),
      () => {},
    );
    t.after(() => authoriser.stop());
    authoriser.start(() => {});
    let ended = 0;
    for (let i = 0; i < 500; i++)
      authoriser.watch({ fingerprint: `${i}`, name: 'a' }, () => ended++);
    await until(() => ended > 0);
    assert.equal(ended, 500);
  });

  test("openTicket's authoriser, which has no timer, follows the same rules", async () => {
    const path = fileOf(BOTH);
    const authoriser = await sharedAuthoriser(path, () => {});
    writeFileSync(path, `${lineOf(bob, 'bob')}oops\n`);
    await elapse(2000);
    assert.equal(await authoriser.admit(alice.fingerprint), 'refused');
    assert.equal((await authoriser.admit(bob.fingerprint)).client.name, 'bob');
    rmSync(path);
    await elapse(2000);
    assert.equal(await authoriser.admit(bob.fingerprint), 'refused');
  });
});
