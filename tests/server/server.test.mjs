import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { readdirSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, loadServerKey } from 'mctiny';
import { addIdentity, createIdentity, openTicket, serve } from 'mctiny/server';
import { freshState } from '../support/harness.mjs';
import { keyPool } from '../support/one-time-key.mjs';
import { binary, output, rotate, startServer, temporaryFolder } from '../support/programs.mjs';
import { openProxy } from '../support/proxy.mjs';
import { until } from '../support/until.mjs';
import { ENGINES } from '../support/virtual.mjs';

const text = (bytes) => Buffer.from(bytes).toString();

async function open(t, port, { publicKeyPath }, options) {
  const session = await connect(`udp://127.0.0.1:${port}`, {
    serverKey: await loadServerKey(publicKeyPath),
    keyPool,
    ...options,
  });
  t.after(() => session.close());
  return session;
}

for (const engine of ENGINES) {
  async function start(t, options, identity) {
    identity ??= await freshState();
    const errors = [];
    const server = await serve({
      stateDir: identity.stateDir,
      engine,
      onError: (error) => errors.push(error),
      ...options,
    });
    t.after(server.close);
    assert.equal(server.engine, engine);
    return {
      ...identity,
      port: server.port,
      close: server.close,
      openTicket: server.openTicket,
      errors,
      open: (more) => open(t, server.port, identity, more),
    };
  }

  describe(`mctiny/server on the ${engine} engine`, { concurrency: 3 }, () => {
    test('makes a state directory that the C programs accept, and never overwrites one', async (t) => {
      const stateDir = join(temporaryFolder(), 'état');
      const first = await createIdentity(stateDir, { engine });
      await assert.rejects(createIdentity(stateDir, { engine }), {
        code: 'STATE_DIRECTORY',
        message: /état/,
      });
      await assert.rejects(addIdentity(`${stateDir}-absent`, { engine }), {
        code: 'STATE_DIRECTORY',
      });
      assert.equal(statSync(join(stateDir, 'secret')).mode & 0o777, 0o700);

      const server = await start(t, {}, { stateDir, ...first });
      const second = await addIdentity(stateDir, { engine });
      assert.equal(readdirSync(join(stateDir, 'public')).length, 2);
      await output(binary('mctiny-server'), ['--check', stateDir]);
      for (const identity of [first, second]) {
        const { ticket } = await open(t, server.port, identity);
        assert.equal((await server.openTicket(ticket)).fingerprint, identity.fingerprint);
        await assert.rejects(openTicket(stateDir, ticket, { engine }), {
          code: 'STATE_DIRECTORY',
          message: /only in its server's memory.*--cookie-keys directory/,
        });
      }
    });

    test('opens tickets of both modes until they expire, and refuses altered ones', async (t) => {
      const server = await start(t, { requireHybrid: false }, await freshState('directory'));
      const sessions = [await server.open(), await server.open({ mode: 'mceliece' })];
      for (const session of sessions) {
        const options = { engine, requireHybrid: false };
        const opened = await openTicket(server.stateDir, session.ticket, options);
        assert.deepEqual([opened.key, opened.mode], [session.key, session.mode]);
        assert.deepEqual(opened.exportKey('a', 100), session.exportKey('a', 100));
        assert.notDeepEqual(session.exportKey('a', 32), session.exportKey('b', 32));
        assert.notDeepEqual(session.exportKey('a', 32), session.exportKey('a', 33).subarray(0, 32));
        assert.equal(session.exportKey('', 65_536).length, 65_536);
        assert.throws(() => session.exportKey('a', 0), { code: 'INVALID_ARGUMENT' });
        opened.close();
        assert.ok(!opened.key.some(Boolean));

        const altered = [...session.ticket.keys()].map((at) =>
          session.ticket.map((byte, i) => byte ^ (i === at)),
        );
        for (const ticket of [
          ...altered,
          session.ticket.subarray(1),
          new Uint8Array(0),
          new Uint8Array(1e6),
        ]) {
          await assert.rejects(openTicket(server.stateDir, ticket, options), {
            code: 'BAD_TICKET',
          });
        }
      }
      await assert.rejects(openTicket(server.stateDir, sessions[1].ticket, { engine }), {
        code: 'TICKET_NOT_HYBRID',
      });
      for (let i = 0; i < 8; i++) await rotate(server.stateDir);
      await assert.rejects(openTicket(server.stateDir, sessions[0].ticket, { engine }), {
        code: 'BAD_TICKET',
        message: /expired/,
      });
    });

    test('gives an async handler the payload and the session', async (t) => {
      const onRequest = async (payload, { mode, fingerprint, exportKey }) => {
        await sleep(1);
        return payload.length > 100
          ? payload.reverse()
          : JSON.stringify([text(payload), mode, fingerprint, [...exportKey('x', 4)]]);
      };
      const server = await start(t, { onRequest, requireHybrid: false });
      for (const mode of ['hybrid', 'mceliece']) {
        const session = await server.open({ mode, engine });
        const [key, ticket] = [session.key.slice(), session.ticket.slice()];
        for (const payload of ['', 'héllo']) {
          const expected = [
            payload,
            mode,
            mode === 'hybrid' ? server.fingerprint : null,
            [...session.exportKey('x', 4)],
          ];
          assert.deepEqual(JSON.parse(text(await session.request(payload))), expected);
        }
        const largest = Uint8Array.from({ length: 1024 }, (_, i) => i);
        assert.deepEqual(await session.request(largest), largest.toReversed());
        await assert.rejects(session.request(new Uint8Array(1025)), {
          code: 'PAYLOAD_TOO_LARGE',
          message: /1025.*1024/,
        });
        assert.deepEqual([session.key, session.ticket], [key, ticket]);
      }
    });

    test("exports the session's own keys to a handler that outlives the server", async (t) => {
      let handling;
      const onRequest = (_, { exportKey }) =>
        new Promise((answer) => (handling = { exportKey, answer }));
      const server = await start(t, { onRequest });
      const session = await server.open();
      session.request('').catch(() => {});
      await until(() => handling);
      await server.close();
      assert.deepEqual(handling.exportKey('x'), session.exportKey('x'));
      handling.answer('');
      await sleep(0);
      assert.throws(() => handling.exportKey('x'), { code: 'CLOSED' });
    });

    test('tells the client when a handler throws, hangs or answers too much, and goes on', async (t) => {
      const handlers = {
        throws: () => Promise.reject(new Error('private detail')),
        hangs: () => new Promise(() => {}),
        nothing: () => undefined,
        transferred() {
          const answer = new Uint8Array(8);
          structuredClone(answer, { transfer: [answer.buffer] });
          return answer;
        },
        long: () => new Uint8Array(1e6),
        fine: () => 'fine',
      };
      const server = await start(t, {
        onRequest: (payload) => handlers[text(payload)](),
        handlerTimeoutMs: 200,
      });
      const session = await server.open();
      for (const name of ['throws', 'hangs', 'nothing', 'transferred']) {
        await assert.rejects(
          session.request(name),
          ({ code, message }) => code === 'HANDLER_FAILED' && !message.includes('private'),
        );
      }
      await assert.rejects(session.request('long'), { code: 'REPLY_TOO_LARGE' });
      assert.equal(text(await session.request('fine')), 'fine');
      assert.equal(server.errors[0].message, 'private detail');
    });

    test("counts a handler's time from its call, and not from its first await", async (t) => {
      async function onRequest() {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 220);
        await sleep(100);
        return 'late';
      }
      const session = await (await start(t, { onRequest, handlerTimeoutMs: 200 })).open();
      await assert.rejects(session.request(''), { code: 'HANDLER_FAILED' });
    });

    test("keeps one request's AsyncLocalStorage from the next", async (t) => {
      const caller = new AsyncLocalStorage();
      t.after(() => caller.disable());
      function onRequest() {
        const inherited = caller.getStore() ?? 'nobody';
        caller.enterWith('somebody');
        return inherited;
      }
      const session = await (await start(t, { onRequest })).open();
      const replies = await Promise.all(Array.from({ length: 64 }, () => session.request('')));
      assert.deepEqual(new Set(replies.map(text)), new Set(['nobody']));
    });

    test('bounds pending handlers, and runs a resent request once while it is pending', async (t) => {
      const started = [];
      let release;
      const gate = new Promise((resolve) => (release = resolve));
      const onRequest = (payload) => (started.push(text(payload)), gate.then(() => payload));
      const server = await start(t, { onRequest, maxPendingRequests: 4 });
      let requestPackets = 0;
      const admit = (packet) => ((requestPackets += packet.length === 1232), true);
      const proxy = await openProxy(t, server.port, { admit });
      const session = await open(t, proxy.port, server);

      const names = Array.from({ length: 20 }, (_, i) => `request ${i}`);
      const replies = Promise.all(names.map((name) => session.request(name)));
      await until(() => requestPackets >= 3 * names.length && started.length >= 4);
      assert.deepEqual([started.length, new Set(started).size], [4, 4]);
      await assert.rejects(session.request('late', { timeoutMs: 50 }), { code: 'TIMEOUT' });
      await assert.rejects(session.request('late', { signal: AbortSignal.timeout(10) }), {
        code: 'ABORTED',
      });
      release();
      assert.deepEqual((await replies).map(text), names);
    });

    test('counts an overdue handler against the bound until it settles', async (t) => {
      const releases = [];
      const onRequest = (payload) =>
        text(payload) === 'slow' && releases.length === 0
          ? new Promise((resolve) => releases.push(resolve))
          : 'quick';
      const session = await (
        await start(t, { onRequest, maxPendingRequests: 1, handlerTimeoutMs: 50 })
      ).open();
      await assert.rejects(session.request('slow'), { code: 'HANDLER_FAILED' });
      const queued = session.request('quick');
      await assert.rejects(session.request('slow', { timeoutMs: 300 }), { code: 'TIMEOUT' });
      assert.equal(releases.length, 1);
      releases[0]('');
      assert.equal(text(await queued), 'quick', 'it was dropped, and resent');
    });

    test('turns away McEliece mode by default', async (t) => {
      const server = await start(t);
      assert.equal(text(await (await server.open()).request('echo')), 'echo');
      const stop = new AbortController();
      let copies = 0;
      const onProgress = ({ events }) =>
        events.some(({ step, type }) => step === 970 && type === 'resent') &&
        ++copies > 3 &&
        stop.abort();
      await assert.rejects(server.open({ mode: 'mceliece', onProgress, signal: stop.signal }), {
        code: 'ABORTED',
      });
    });

    test('refuses to start on a damaged directory or a busy port, and names it', async (t) => {
      const { stateDir, port } = await start(t);
      await assert.rejects(serve({ stateDir, port, engine }), {
        code: 'LISTEN_FAILED',
        message: new RegExp(`${port}`),
      });
      await assert.rejects(serve({ stateDir: temporaryFolder(), engine }), {
        code: 'STATE_DIRECTORY',
      });
      const folder = join(stateDir, 'secret/long-term-keys');
      const [name] = readdirSync(folder);
      truncateSync(join(folder, name), 1000);
      await assert.rejects(serve({ stateDir, engine }), {
        code: 'STATE_DIRECTORY',
        message: new RegExp(name),
      });
    });
  });
}

test('10,000 requests over a lossy link, across rotations and a restart, each get the right reply', async (t) => {
  const identity = await freshState('directory');
  let server = await startServer(identity.stateDir);
  t.after(() => server.stop());
  const session = await open(t, server.port, identity, { impairment: { loss: 0.05, delayMs: 2 } });

  // More rotations than the ring has keys, so only renewed tickets can last.
  for (let batch = 0; batch < 10; batch++) {
    const payloads = Array.from({ length: 1000 }, (_, i) => `${batch}:${i}`.padEnd(i + 1, '.'));
    const replies = Promise.all(
      payloads.map((payload) => session.request(payload, { timeoutMs: 60_000 })),
    );
    await rotate(identity.stateDir);
    if (batch % 4 === 1) {
      await server.stop('SIGKILL');
      server = await startServer(identity.stateDir, { port: server.port });
    }
    assert.deepEqual((await replies).map(text), payloads);
  }
  await assert.rejects(openTicket(identity.stateDir, session.ticket), { code: 'BAD_TICKET' });
});
