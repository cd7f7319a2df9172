// Express and Fastify, unchanged, behind `client.fetch` in Node.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import Fastify from 'fastify';
import { createClient, generateClientKey } from 'mctiny';
import { startTestServer } from 'mctiny/testing';
import { createApp, USES } from './express-app.mjs';

const alice = await generateClientKey();

async function protect(t, httpServer) {
  const server = await startTestServer({
    clients: { alice: alice.fingerprint },
    onStream: (socket) => httpServer.emit('connection', socket),
  });
  t.after(server.close);
  return (clientKey, address = server.url) => {
    const client = createClient(address, {
      serverKey: server.serverKey,
      ...(clientKey && { clientKey }),
    });
    t.after(() => client.close());
    return client;
  };
}

test('Express', async (t) => {
  const app = createApp();
  const clientWith = await protect(t, app);
  const client = clientWith(alice);
  for (const [name, { run, check }] of Object.entries(USES))
    await t.test(name, async () => check(await run(client)));

  await t.test('never hears from an unknown or anonymous caller', async () => {
    let connections = 0;
    app.on('connection', () => connections++);
    for (const clientKey of [await generateClientKey(), undefined])
      await assert.rejects(clientWith(clientKey).fetch('/download'), { code: 'NOT_AUTHORIZED' });
    assert.equal(connections, 0);
  });
});

test('Fastify', async (t) => {
  const app = Fastify();
  app.post('/orders', async (request, reply) => {
    reply.code(201);
    return { ...request.body, by: request.socket.session.client.name };
  });
  app.get('/ip', async ({ ip }) => ip);
  await app.ready();
  const client = (await protect(t, app.server))(alice);
  USES.JSON.check(await USES.JSON.run(client));
  assert.equal(await (await client.fetch('/ip')).text(), '127.0.0.1');
});
