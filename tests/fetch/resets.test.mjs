// A POST runs once, wherever its carrier is cut.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { createClient } from 'mctiny';
import { startTestServer } from 'mctiny/testing';
import { ignoreStalls } from '../support/stalls.mjs';

ignoreStalls();

/** A TCP proxy. `cutAfter(direction, bytes)` resets a connection once, when that many more have passed. */
async function startCutter(t, port) {
  let plan;
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect({ port, host: '127.0.0.1', noDelay: true });
    for (const [direction, from, to] of [
      ['up', client, server],
      ['down', server, client],
    ]) {
      from.on('error', () => {}).on('close', () => to.end());
      from.on('data', (bytes) => {
        if (plan?.direction !== direction || (plan.bytes -= bytes.length) >= 0)
          return to.write(bytes);
        to.end(bytes.subarray(0, plan.bytes));
        from.resetAndDestroy();
        plan = undefined;
      });
    }
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.after(() => proxy.close());
  return {
    port: proxy.address().port,
    cutAfter: (direction, bytes) => (plan = { direction, bytes }),
    hasCut: () => !plan,
  };
}

test('a POST runs once across any reset', async (t) => {
  const orders = [];
  let onOrder;
  const app = createHttpServer(async (request, response) => {
    const order = await text(request);
    orders.push(order);
    await onOrder?.();
    response.end(order);
  });
  const server = await startTestServer({ onStream: (socket) => app.emit('connection', socket) });
  t.after(server.close);
  const cutter = await startCutter(t, new URL(server.relayUrl).port);
  const client = createClient(`ws://127.0.0.1:${cutter.port}/mctiny`, {
    serverKey: server.serverKey,
  });
  t.after(() => client.close());
  const post = async (body) => (await client.fetch('/', { method: 'POST', body })).text();
  await post('first');

  for (const direction of ['up', 'down']) {
    for (const bytes of [0, 1, 20, 100, 300]) {
      const order = `${direction} ${bytes}`.padEnd(300);
      orders.length = 0;
      cutter.cutAfter(direction, bytes);
      assert.equal(await post(order), order);
      assert.deepEqual([orders, cutter.hasCut()], [[order], true]);
    }
  }

  // A new process holds no stream, so the caller must be told.
  orders.length = 0;
  let restarting;
  onOrder = () => (restarting = server.restart());
  await assert.rejects(post('lost'), { code: 'OUTCOME_UNKNOWN' });
  onOrder = undefined;
  await restarting;
  await post('next');
  assert.deepEqual(orders, ['lost', 'next']);
});
