// The keys as text, Redis values, saved session and stream of every release, under today's code.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import WebSocket from 'ws';
import { createClient, loadClientKey } from '../../dist/node/index.js';
import { loadCore } from '../../dist/node/node/engines.js';
import { serve } from '../../dist/node/server/index.js';
import { openSocket } from '../programs/middlebox.mjs';
import { startRelay, temporaryFolder } from '../support/programs.mjs';
import { ENGINES } from '../support/virtual.mjs';
import { converse, resume, statusOf } from './conversation.mjs';
import { frozenRedis } from './frozen-redis.mjs';
import { base64, bytes, RELEASES } from './releases.mjs';

const FILE = 'throwaway-deployment.json';
/** A server that no longer understands a packet is silent. */
const limit = { timeout: 30_000 };

/** The first `length` bytes with which a WebSocket answers `message`, or fewer if it closes. */
function answerTo(t, url, message, length) {
  const socket = new WebSocket(url).on('open', () => socket.send(message));
  t.after(() => socket.terminate());
  let received = Buffer.alloc(0);
  return new Promise((resolve, reject) => {
    socket.on('error', reject).on('close', () => resolve(received));
    socket.on('message', (chunk) => {
      received = Buffer.concat([received, chunk]);
      if (received.length >= length) resolve(received.subarray(0, length));
    });
  });
}

// Release 1.0.0 had none of these formats.
for (const release of RELEASES.filter(({ version }) => version !== '1.0.0')) {
  const recorded = JSON.parse(readFileSync(release.path(FILE)));
  const { identity, redis, session, stream } = recorded;
  const serverKey = readFileSync(release.path('throwaway-public-key.bin'));
  const caller = { fingerprint: recorded.client, name: 'the caller' };

  /** Today's replica, beside the Redis of that day. */
  async function startReplica(t, options) {
    const clients = join(temporaryFolder(), 'clients');
    writeFileSync(clients, recorded.clientsFile);
    const { cookieKeys } = frozenRedis(redis.nowMs, redis.written);
    t.mock.method(Date, 'now', () => recorded.atMs);
    const server = await serve({ identity, cookieKeys, clients, ...options });
    t.after(() => server.close());
    return server;
  }

  describe(`from ${release.version}`, () => {
    test('a client key keeps its fingerprint and its text', async () => {
      const key = await loadClientKey(recorded.clientKey);
      assert.deepEqual([key.fingerprint, key.toText()], [recorded.client, recorded.clientKey]);
    });

    test("Redis gets the same names, expiries and version, for that release's replicas", async () => {
      const { cookieKeys, written } = frozenRedis(redis.nowMs);
      await (await serve({ identity, cookieKeys, udp: false })).close();
      const shapeOf = ([command, name, value, ...rest]) =>
        [command, name, value.slice(0, 2), value.length, ...rest].join(' ');
      assert.deepEqual(written.map(shapeOf), redis.written.map(shapeOf));
    });

    for (const engine of ENGINES) {
      test(`${engine}: the identity, Redis and the clients file open a ticket`, async (t) => {
        const server = await startReplica(t, { engine });
        const { key, fingerprint, client } = await server.openTicket(bytes(session.ticket));
        assert.deepEqual(
          [key, fingerprint, client],
          [bytes(session.key), recorded.fingerprint, caller],
        );
        assert.ok(server.stats().keyStore.ok);
      });

      test(`${engine}: a saved session resumes without an exchange`, limit, async (t) => {
        const server = await startReplica(t, { engine, onRequest: (_, { client }) => client.name });
        const client = createClient(`udp://127.0.0.1:${server.port}`, {
          serverKey,
          engine,
          clientKey: await loadClientKey(recorded.clientKey),
          resume: bytes(recorded.saved),
        });
        t.after(() => client.close());
        assert.equal(Buffer.from(await client.request('who am I?')).toString(), caller.name);
        assert.deepEqual((await client.session()).key, bytes(session.key));
      });

      test(`${engine}: a client makes and understands the frames of a stream`, async () => {
        const core = await loadCore(engine);
        const resumed = resume(core, bytes(recorded.saved), recorded);
        const heard = converse(core, resumed, (turn, frame) => {
          assert.equal(base64(frame), stream.turns[turn].client, turn);
          return bytes(stream.turns[turn].server);
        });
        assert.deepEqual(heard, stream.heard);
        for (const [reason, status] of Object.entries(stream.statuses))
          assert.equal(statusOf(core, reason), status, reason);
      });
    }

    test('a ping is answered, and runs no handler', limit, async (t) => {
      const onRequest = t.mock.fn(() => 'handled');
      const [server, socket] = [await startReplica(t, { onRequest }), await openSocket(t)];
      socket.send(bytes(recorded.ping), server.port, '127.0.0.1');
      await once(socket, 'message');
      assert.equal(onRequest.mock.callCount(), 0);
    });

    test('an opening is accepted, on an HTTP server and through the relay', limit, async (t) => {
      const httpServer = createServer().listen(0, '127.0.0.1');
      await once(httpServer, 'listening');
      t.after(() => httpServer.close());
      const server = await startReplica(t, { httpServer, onStream() {} });
      const relay = await startRelay(server.port, { flags: ['--streams'] });
      t.after(() => relay.stop('SIGKILL'));

      const { client: opening, server: acceptance } = stream.turns.opening;
      const message = Buffer.concat([Buffer.from(stream.carrierHeader, 'hex'), bytes(opening)]);
      const expected = Buffer.of(0, 0, ...bytes(acceptance).subarray(0, 4));
      for (const site of [`${httpServer.address().port}/mctiny`, relay.port])
        assert.deepEqual(await answerTo(t, `ws://127.0.0.1:${site}`, message, 6), expected);
    });
  });
}
