// What an operator sees of serve(), and how it stops.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { connect, generateClientKey } from 'mctiny';
import { serve } from 'mctiny/server';
import { until, watchServer } from '../support/harness.mjs';
import { ignoreStalls } from '../support/stalls.mjs';
import { ENGINES } from '../support/virtual.mjs';
import { exportedIdentity } from '../redis/support.mjs';

ignoreStalls();

const { identity, stateDir, serverKey } = await exportedIdentity();
const text = (bytes) => Buffer.from(bytes).toString();

async function setUp(t, options, clientOptions) {
  const server = await serve(options);
  t.after(() => server.close());
  const session = await connect(`udp://127.0.0.1:${server.port}`, { serverKey, ...clientOptions });
  t.after(() => session.close());
  return { server, session };
}

for (const engine of ENGINES) {
  test(`the ${engine} engine has every metric of mctiny-server, and counts refusals`, async (t) => {
    const options = { stateDir, engine, clients: {}, onStream() {} };
    const { server, session } = await setUp(t, options, { clientKey: await generateClientKey() });
    await assert.rejects(session.request('ping'), { code: 'NOT_AUTHORIZED' });
    await assert.rejects(session.openStream(), { code: 'NOT_AUTHORIZED' });

    const theirs = await watchServer(t, stateDir);
    const theirText = await (await fetch(`http://127.0.0.1:${theirs.metricsPort}/metrics`)).text();
    const shapeOf = (metrics) => metrics.replace(/ \d+$/gm, '').split('\n');
    const ours = shapeOf(server.metrics());
    assert.deepEqual(
      shapeOf(theirText).filter((line) => !ours.includes(line)),
      [],
    );
    for (const line of [
      /^mctiny_answered_total\{phase="3"\} [1-9]/m,
      /^mctiny_requests_refused_total\{reason="not_authorized"\} [1-9]/m,
      /^mctiny_streams_refused_total\{reason="not_authorized"\} 1$/m,
      /^mctiny_state_directory_ok 1$/m,
    ])
      assert.match(server.metrics(), line);
  });

  test(`a drain on the ${engine} engine finishes what runs, and takes nothing new`, async (t) => {
    let finish;
    const finished = new Promise((resolve) => (finish = resolve));
    const seen = [];
    const { server, session } = await setUp(t, {
      identity,
      engine,
      onRequest: (payload) => (seen.push(text(payload)), finished),
      onStream: async (socket) => socket.resume().end(await finished),
    });
    const monitor = createServer(server.healthz).listen(0, '127.0.0.1');
    t.after(() => monitor.close().closeAllConnections());
    await once(monitor, 'listening');
    const health = async () => (await fetch(`http://127.0.0.1:${monitor.address().port}`)).status;

    const [reply, socket] = [session.request('early'), await session.openSocket()];
    await until(() => server.stats().requests.pending === 1 && server.stats().streams.open === 1);
    assert.equal(await health(), 200);
    const closed = server.close({ drainMs: 600_000 });
    assert.equal(await health(), 503);
    await assert.rejects(session.openStream(), { code: 'STREAM_REFUSED', reason: 'CLOSING' });
    session.request('late').catch(() => {});
    await until(() => server.stats().requests.refused.CLOSING > 0);

    finish('done');
    assert.equal(text(await reply), 'done');
    assert.equal((await socket.toArray()).join(''), 'done');
    await closed;
    assert.deepEqual(seen, ['early']);
  });
}

test('a drain ends at its deadline, and resets what is left', async (t) => {
  const forever = () => new Promise(() => {});
  const { server, session } = await setUp(t, { identity, onRequest: forever, onStream: forever });
  session.request('stuck').catch(() => {});
  const cut = assert.rejects((await session.openSocket()).toArray(), { code: 'STREAM_RESET' });
  await until(() => server.stats().requests.pending === 1 && server.stats().streams.open === 1);
  await assert.rejects(server.close({ drainMs: -1 }), { code: 'INVALID_ARGUMENT' });
  await server.close({ drainMs: 50 });
  await cut;
});
