// The `clients` option of serve() and openTicket.
import assert from 'node:assert/strict';
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { connect, generateClientKey, loadServerKey } from 'mctiny';
import { openTicket, serve } from 'mctiny/server';
import { Authoriser } from '../support/internals.mjs';
import { keyPool } from '../support/one-time-key.mjs';
import { binary, makeIdentity, run, temporaryFolder } from '../support/programs.mjs';
import { until } from '../support/until.mjs';
import { ENGINES } from '../support/virtual.mjs';

const REFUSED = { code: 'NOT_AUTHORIZED' };
const PROMISED_MS = 2000;

const { stateDir, publicKeyPath } = await makeIdentity('directory');
const serverKey = await loadServerKey(publicKeyPath);
const [alice, bob] = await Promise.all([generateClientKey(), generateClientKey()]);

function fileOf(contents) {
  const path = join(temporaryFolder(), 'clients');
  writeFileSync(path, contents);
  return path;
}

async function start(options) {
  const [errors, callers, sessions] = [[], [], []];
  const server = await serve({
    stateDir,
    replayable: true,
    onRequest(_, { client }) {
      // A resent request may run twice.
      if (!callers.some((seen) => isDeepStrictEqual(seen, client))) callers.push(client);
      return client?.name ?? '';
    },
    onError: (error) => errors.push(error),
    ...options,
  });
  async function open(more) {
    const session = await connect(`udp://127.0.0.1:${server.port}`, {
      serverKey,
      keyPool,
      ...more,
    });
    sessions.push(session);
    return session;
  }
  const close = () => (sessions.forEach((session) => session.close()), server.close());
  return { port: server.port, errors, callers, open, close };
}

async function started(t, options) {
  const server = await start(options);
  t.after(server.close);
  return server;
}

const nameIn = async (session) => Buffer.from(await session.request('')).toString();

const everyone = await start({});
after(everyone.close);
const [ofAlice, ofBob, anonymous] = await Promise.all(
  [{ clientKey: alice }, { clientKey: bob }, {}].map(everyone.open),
);
async function nameBy(clients, session = ofAlice, engine) {
  const opened = await openTicket(stateDir, session.ticket, { clients, engine });
  assert.ok(opened.verify(session.prove('test'), 'test'));
  return opened.client.name;
}

describe('clients', { concurrency: true }, () => {
  test('when left out, admits everyone and still says who has a key', async () => {
    await nameIn(ofAlice);
    await nameIn(anonymous);
    assert.deepEqual(everyone.callers, [
      { fingerprint: alice.fingerprint, name: undefined },
      undefined,
    ]);
  });

  for (const engine of ENGINES) {
    test(`refuses strangers and every anonymous type of ticket, on the ${engine} engine`, async (t) => {
      const clients = { alice: alice.fingerprint };
      const server = await started(t, { clients, engine, requireHybrid: false });
      const admitted = await server.open({ clientKey: alice });
      assert.equal(await nameIn(admitted), 'alice');
      assert.equal(await nameBy(clients, admitted, engine), 'alice');

      for (const options of [{ clientKey: bob }, { mode: 'hybrid' }, { mode: 'mceliece' }]) {
        const session = await server.open(options);
        // McEliece mode's first request has a ticket of type 0, and its second one of type 3.
        await assert.rejects(session.request(''), REFUSED);
        await assert.rejects(session.request(''), REFUSED);
        const lenient = { clients, engine, requireHybrid: false };
        await assert.rejects(openTicket(stateDir, session.ticket, lenient), REFUSED);
      }
      assert.deepEqual(server.callers, [{ fingerprint: alice.fingerprint, name: 'alice' }]);
      assert.deepEqual(server.errors, []);
    });
  }

  test('tells mctiny-client why', async (t) => {
    const { port } = await started(t, { clients: {} });
    const { stderr } = await run(binary('mctiny-client'), [
      publicKeyPath,
      '127.0.0.1',
      String(port),
      '--request',
      '',
    ]);
    assert.match(stderr, /does not admit this client/);
  });

  test('admits nobody when it is empty, and is an error when it is no list', async () => {
    for (const clients of [{}, fileOf(''), fileOf('# nobody yet\n'), () => undefined])
      await assert.rejects(nameBy(clients), REFUSED);
    const wrong = [
      null,
      '',
      [alice.fingerprint],
      new Map(),
      { a: undefined },
      { a: 'abc' },
      { [alice.fingerprint]: 'alice' },
    ];
    for (const clients of wrong) {
      await assert.rejects(serve({ stateDir, clients }), { code: 'INVALID_ARGUMENT' });
      await assert.rejects(nameBy(clients), { code: 'INVALID_ARGUMENT' });
    }
  });

  test('reads a list as people write it', async () => {
    const colons = alice.fingerprint.toUpperCase().match(/../g).join(':');
    const file = fileOf(
      `\ufeff# staff\r\n\r\n\t${colons}\t \tAlice  Müller # laptop\r\n${bob.fingerprint}: bob#2\n${alice.fingerprint} Alice Müller`,
    );
    assert.deepEqual([await nameBy(file), await nameBy(file, ofBob)], ['Alice Müller', 'bob#2']);
    const withOldKeys = fileOf(
      `#${bob.fingerprint} bob\r# ${bob.fingerprint} bob\r${alice.fingerprint} ${alice.fingerprint} # was ${bob.fingerprint} once`,
    );
    assert.equal(await nameBy(withOldKeys), alice.fingerprint);
    await assert.rejects(nameBy(withOldKeys, ofBob), REFUSED);
    assert.equal(await nameBy({ both: [bob.fingerprint, `${colons}\n`] }), 'both');
  });

  test('names a bad line, and never repeats it', async () => {
    const cases = [
      [`${alice.fingerprint.slice(1)} alice`, /line 2 needs a fingerprint/],
      [`alice ${alice.fingerprint}`, /line 2 needs a fingerprint/],
      [alice.fingerprint, /line 2 needs a name/],
      [`${bob.fingerprint} mallory`, /line 2 gives a second name/],
      [`${alice.toText()} alice`, /line 2 is a secret key/],
      [`${alice.fingerprint} alice${alice.toText()}`, /line 2 has a secret key/],
      ...['alice', 'alice ', 'alice # laptop'].map((end) => [
        `${alice.fingerprint} ${end}${'c'.repeat(64)} carol`,
        /line 2 .*line break may be missing/,
      ]),
      [`# staff${alice.fingerprint} alice`, /line 2 .*line break may be missing/],
      [`${alice.fingerprint} M\xfcller`, /line 2 is not UTF-8/],
    ].map(([line, cause]) => [
      fileOf(Buffer.from(`${bob.fingerprint} bob\n${line}\n`, 'latin1')),
      cause,
    ]);
    cases.push(
      [fileOf(Buffer.from(`\ufeff${bob.fingerprint} bob`, 'utf16le')), /line 1 is not UTF-8/],
      [join(temporaryFolder(), 'missing'), /no such file/],
      [temporaryFolder(), /not a regular file/],
    );
    await Promise.all(
      cases.map(async ([clients, cause]) => {
        const error = await serve({ stateDir, clients }).then(assert.fail, (thrown) => thrown);
        assert.equal(error.code, 'BAD_CLIENT_LIST');
        assert.match(error.message, cause);
        assert.ok(error.message.includes(clients));
        assert.doesNotMatch(error.message, /[\da-f]{20}/);
      }),
    );
  });

  const both = `${alice.fingerprint} alice\n${bob.fingerprint} bob\n`;
  const onlyBob = `${bob.fingerprint} bob\n`;
  const REMOVALS = {
    'an object': () => {
      const clients = { alice: alice.fingerprint, bob: bob.fingerprint };
      return [clients, () => delete clients.alice];
    },
    'a file that is rewritten': (path = fileOf(both)) => [path, () => writeFileSync(path, onlyBob)],
    'a file that is replaced': (path = fileOf(both)) => [
      path,
      () => renameSync(fileOf(onlyBob), path),
    ],
    'a function': () => {
      const names = { [alice.fingerprint]: 'alice', [bob.fingerprint]: 'bob' };
      return [async (fingerprint) => names[fingerprint], () => delete names[alice.fingerprint]];
    },
  };
  for (const [form, prepare] of Object.entries(REMOVALS)) {
    test(`ends the access of a client that is removed from ${form}`, async (t) => {
      const [clients, remove] = prepare();
      const server = await started(t, { clients });
      const session = await server.open({ clientKey: alice });
      assert.deepEqual([await nameIn(session), await nameBy(clients)], ['alice', 'alice']);
      const authoriser = await Authoriser.open(clients, assert.fail);
      const ended = [];
      authoriser.start(assert.fail);
      t.after(() => authoriser.stop());
      authoriser.watch({ fingerprint: alice.fingerprint, name: 'alice' }, assert.fail)();
      for (const [name, { fingerprint }] of Object.entries({ alice, bob }))
        authoriser.watch({ fingerprint, name }, () => ended.push(name));

      remove();
      await sleep(PROMISED_MS);
      await assert.rejects(session.request(''), REFUSED);
      await assert.rejects(nameBy(clients), REFUSED);
      assert.equal(await nameBy(clients, ofBob), 'bob');
      await until(() => ended.length > 0);
      assert.deepEqual(ended, ['alice']);
    });
  }

  test('runs no handler when its function fails or gives something else than a name', async (t) => {
    let lookUp;
    const server = await started(t, { clients: () => lookUp() });
    const session = await server.open({ clientKey: alice });
    for (lookUp of [() => Promise.reject(new Error('the database is down')), () => true, () => []])
      await assert.rejects(session.request(''), { code: 'HANDLER_FAILED' });
    assert.deepEqual(server.callers, []);
    assert.match(server.errors[0].message, /clients function failed: the database is down/);
  });

  test('shares and bounds the pending calls of its function', async () => {
    const waiting = [];
    const authoriser = await Authoriser.open(() => new Promise((resolve) => waiting.push(resolve)));
    const ask = (count) => Array.from({ length: count }, (_, i) => authoriser.admit(`client ${i}`));
    const [first, again] = [ask(300), ask(300)];
    assert.equal(waiting.length, 256);
    for (const resolve of waiting.splice(0)) resolve(undefined);
    const expected = [...Array(256).fill('refused'), ...Array(44).fill('busy')];
    assert.deepEqual([await Promise.all(first), await Promise.all(again)], [expected, expected]);
    const [later] = ask(1);
    waiting[0]('at last');
    assert.equal((await later).client.name, 'at last');
  });

  test('learns of a removal while strangers take every place for a lookup', async (t) => {
    const authoriser = await Authoriser.open((asked) =>
      asked === 'removed' ? undefined : new Promise(() => {}),
    );
    for (let i = 0; i < 256; i++) authoriser.admit(`stranger ${i}`).catch(() => {});
    assert.equal(await authoriser.admit('removed'), 'busy');
    let ended = false;
    authoriser.watch({ fingerprint: 'removed', name: 'gone' }, () => (ended = true));
    authoriser.start(assert.fail);
    t.after(() => authoriser.stop());
    await until(() => ended);
  });
});

test('a lookup that never ends does not keep Node alive', async () => {
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;
  const authoriser = await Authoriser.open(() => new Promise(() => {}));
  const before = timers();
  authoriser.admit('stranger').catch(() => {});
  assert.equal(timers(), before);
});

test('an application that replaces the global Promise still refuses strangers', async (t) => {
  const { Promise: native } = globalThis;
  globalThis.Promise = class extends native {};
  t.after(() => (globalThis.Promise = native));
  const clients = async (fingerprint) => (fingerprint === alice.fingerprint ? 'alice' : undefined);
  const server = await started(t, { clients });
  assert.equal(await nameIn(await server.open({ clientKey: alice })), 'alice');
  await assert.rejects(nameIn(await server.open({ clientKey: bob })), REFUSED);
});
