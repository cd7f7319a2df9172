import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync, truncateSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { Client } from '../peer/protocol.mjs';
import { output, rotate, run } from '../support/programs.mjs';
import { faults } from '../support/faults.mjs';
import { CLIENT, MASTER, SERVER, assertFails, exchange, freshState } from '../support/harness.mjs';
import { secretKeyPath, until, watchServer } from '../support/harness.mjs';
import { openProxy, openSocket } from '../support/proxy.mjs';

async function setUp(t, options) {
  const state = await freshState();
  return { state, server: await watchServer(t, state.stateDir, options) };
}

describe('mctiny-server', { concurrency: 3 }, () => {
  test('stops cleanly on SIGTERM, SIGINT and the end of its input', async (t) => {
    for (const signal of ['SIGTERM', 'SIGINT']) {
      assert.equal(await (await setUp(t)).server.stop(signal), 0);
    }
    const { server } = await setUp(t);
    assert.match(readFileSync(`/proc/${server.child.pid}/limits`, 'utf8'), /core file size +0 +0/);
    server.child.stdin.end();
    assert.equal(await server.exited, 0);
  });

  test('replies from the address that was queried, over IPv4 and IPv6', async (t) => {
    for (const [host, targets] of [
      ['0.0.0.0', ['127.0.0.2']],
      ['::', ['127.0.0.2', '::1']],
    ]) {
      const { state, server } = await setUp(t, { host });
      // The client's socket is connected, so it hears no other source.
      for (const target of targets) {
        await output(CLIENT, [state.publicKeyPath, target, String(server.port)]);
      }
    }
  });

  test('serves many clients on several workers, and keeps its port to itself', async (t) => {
    const flags = ['--workers', '3'];
    const { state, server } = await setUp(t, { flags });
    await Promise.all(Array.from({ length: 6 }, () => exchange(state, server.port)));
    assert.ok((await server.metric('answered_total{phase="1"}')) >= 6 * 952);
    const second = await run(SERVER, [state.stateDir, '127.0.0.1', String(server.port), ...flags]);
    assertFails(second, `127.0.0.1:${server.port}`, 'in use');
  });

  test('reports the same counts as status lines and as metrics', async (t) => {
    const { state, server } = await setUp(t, { flags: ['--status-interval', '20'] });
    const slot = await server.metric('cookie_key_slot');
    await rotate(state.stateDir);
    await server.reaches('cookie_key_slot', (slot + 1) % 8);
    await exchange(state, server.port, '--request', '');
    (await openSocket(t)).send(Buffer.alloc(4000), server.port, '127.0.0.1');
    await until(() => server.events.at(-1).dropped?.malformed);
    const { answered, dropped, ring, residentBytes } = server.events.at(-1);
    const metrics = await server.metrics();
    for (const [phase, least] of Object.entries({
      0: 1,
      1: 952,
      2: 17,
      3: 1,
      hybrid: 4,
      request: 1,
    })) {
      assert.ok(answered[phase] >= least, phase);
      assert.equal(metrics[`answered_total{phase="${phase}"}`], answered[phase]);
    }
    assert.equal(dropped.malformed, 1);
    assert.deepEqual(ring.present, [slot, (slot + 1) % 8].sort());
    assert.ok(residentBytes > 500_000);

    await rotate(state.stateDir, '--reseed');
    await until(() => server.events.at(-1).ring.generation !== ring.generation);
    const stored = readFileSync(join(state.stateDir, 'secret/schedule'), 'utf8');
    assert.ok(stored.includes(`generation ${server.events.at(-1).ring.generation}\n`));
  });

  test('scrapers that never finish their request hold nobody up', async (t) => {
    const { state, server } = await setUp(t);
    for (let i = 0; i < 20; i++) {
      const socket = connect(server.metricsPort, '127.0.0.1').on('error', () => {});
      t.after(() => socket.destroy());
      await once(socket, 'connect');
      socket.write('GET /metr');
    }
    await exchange(state, server.port);
    assert.equal(await server.metric('identities'), 1);
    const statusOf = async (path) =>
      (await fetch(`http://127.0.0.1:${server.metricsPort}${path}`)).status;
    assert.deepEqual(
      await Promise.all(['/healthz', '/healthz2', '/other'].map(statusOf)),
      [200, 404, 404],
    );
  });

  test('--require-hybrid turns a McEliece client away, and the client says why', async (t) => {
    const { state, server } = await setUp(t, { flags: ['--require-hybrid'] });
    assert.equal((await exchange(state, server.port)).mode, 'hybrid');
    const machine = faults();
    const args = [state.publicKeyPath, '127.0.0.1', String(server.port), '--mode', 'mceliece'];
    const refused = run(CLIENT, args, machine);
    await until(async () => (await server.metric('dropped_total{reason="not_hybrid"}')) > 0);
    machine.pass(30_000);
    assertFails(await refused, 'may require hybrid');
  });

  test('identities are added and retired while it runs', async (t) => {
    const { state, server } = await setUp(t);
    const retire = ['--retire', state.fingerprint, state.stateDir];
    assertFails(await run(MASTER, retire), 'only identity');
    const added = JSON.parse(await output(MASTER, ['--add', '--json', state.stateDir]));
    await Promise.all([exchange(state, server.port), exchange(added, server.port)]);

    const { hello } = new Client(readFileSync(state.publicKeyPath), {});
    await output(MASTER, retire);
    assert.ok(!existsSync(secretKeyPath(state)) && !existsSync(state.publicKeyPath));
    const socket = await openSocket(t);
    const refusals = () => server.metric('dropped_total{reason="unknown_identity"}');
    const before = await refusals();
    await until(
      async () => (socket.send(hello, server.port, '127.0.0.1'), (await refusals()) > before),
    );
    await exchange(added, server.port);
  });

  test('keeps an identity whose file breaks, with one warning', async (t) => {
    const { state, server } = await setUp(t);
    truncateSync(secretKeyPath(state), 10);
    await until(() => server.log.length > 0);
    await exchange(state, server.port);
    assert.equal(server.log.length, 1);
    assert.ok(server.log[0].includes(secretKeyPath(state)));
  });

  test('new exchanges get the new key while old cookies keep arriving', async (t) => {
    const { state, server } = await setUp(t);
    const box = await openProxy(t, server.port);
    await exchange(state, box.port);
    const oldBlock = box.queries.find((query) => query.length === 1226);
    const [replayer, socket] = [await openSocket(t), await openSocket(t)];
    const replay = setInterval(() => replayer.send(oldBlock, server.port, '127.0.0.1'), 1);
    const slot = await server.metric('cookie_key_slot');
    try {
      await rotate(state.stateDir);
      await until(async () => {
        const client = new Client(readFileSync(state.publicKeyPath), {});
        socket.send(client.hello, server.port, '127.0.0.1');
        client.receive((await once(socket, 'message'))[0]);
        return client.cookie.at(-1) % 8 === (slot + 1) % 8;
      });
    } finally {
      clearInterval(replay);
    }
  });
});
