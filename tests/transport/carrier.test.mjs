// The client's carriers through the real relay, against a plain TCP server.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { test } from 'node:test';
import { WebSocket } from 'ws';
import { dialRelayCarrier } from '../support/internals.mjs';
import { closedPort } from '../support/ports.mjs';
import { startRelay } from '../support/programs.mjs';

const OPTIONS = {
  createWebSocket: (url) => new WebSocket(url),
  proxyFor: () => undefined,
  certificateHashes: [],
};
const dial = ({ url }) => dialRelayCarrier(new URL(url), OPTIONS, new AbortController().signal);

async function start(t, flags) {
  const server = createServer();
  await once(server.listen(await closedPort(), '127.0.0.1'), 'listening');
  const relay = await startRelay(server.address().port, { flags });
  t.after(() => Promise.all([relay.stop(), server.close()]));
  return { server, relay };
}

test('a carrier delivers what came before it was read, and what was written before it closed', async (t) => {
  const { server, relay } = await start(t, ['--streams']);
  const [carrier, [far]] = await Promise.all([
    dial(relay),
    once(
      server.on('connection', (socket) => socket.write('early')),
      'connection',
    ),
  ]);
  const first = await new Promise((resolve) => carrier.read(resolve, () => {}));
  assert.equal(Buffer.from(first).toString(), 'early');

  const chunks = Array.from({ length: 32 }, () => randomBytes(65_557));
  for (const chunk of chunks) carrier.write(chunk);
  carrier.close();
  assert.ok(Buffer.concat(await far.toArray()).equals(Buffer.concat(chunks)));
});

test("the relay's refusals name their remedy", async (t) => {
  await assert.rejects(dial((await start(t, [])).relay), {
    code: 'RELAY_REFUSED',
    message: /--streams/,
  });
  const { server, relay } = await start(t, ['--streams']);
  server.close();
  await assert.rejects(dial(relay), { code: 'RELAY_UNREACHABLE', message: /onStream/ });
});
