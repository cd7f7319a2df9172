// Streams from createClient, whose sessions come and go.
import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { createClient } from 'mctiny';
import { serve } from 'mctiny/server';
import { closedPort } from '../support/ports.mjs';
import { binary, output } from '../support/programs.mjs';
import { copyState } from '../support/state-directory.mjs';
import {
  echo,
  FRAME,
  framer,
  identity,
  roundTrip,
  serverKey,
  setUp,
  tap,
  url,
} from './support.mjs';

function clientOf(t, address, options) {
  const client = createClient(address, { serverKey, ...options });
  t.after(() => client.close());
  return client;
}

test('a stream outlives the session that opened it, and ends with its client', async (t) => {
  await setUp(t);
  const client = clientOf(t, url);
  const [socket, stream] = await Promise.all([client.openSocket(), client.openStream()]);
  (await client.session()).close();
  tap.wires[0].reset();
  assert.equal(await text(socket.end('still open')), 'still open');
  assert.equal((await roundTrip(await client.openStream(), 'anew')).toString(), 'anew');
  client.close();
  await assert.rejects(stream.closed, { code: 'CLOSED' });
  await assert.rejects(client.openStream(), { code: 'CLOSED' });
});

test('it waits out a restart, and connects again if the cookie keys are gone', async (t) => {
  const stateDir = copyState(identity.stateDir);
  const first = await serve({ stateDir, port: await closedPort(), onStream: echo });
  const client = clientOf(t, `udp://127.0.0.1:${first.port}`);
  await roundTrip(await client.openStream());
  await first.close();
  const opening = client.openStream();
  await output(binary('mctiny-rotate'), ['--reseed', stateDir]);
  const second = await serve({ stateDir, port: first.port, onStream: echo });
  t.after(() => second.close());
  assert.equal((await roundTrip(await opening, 'back')).toString(), 'back');
  assert.deepEqual(second.stats().streams.refused, { UNKNOWN_TICKET: 1 });
});

test("a resumed client's first response takes two flights after TCP's", async (t) => {
  await setUp(t);
  const resume = await clientOf(t, url).save();
  const frames = [];
  tap.meddle = (wire) => {
    wire.up = framer((frame) => (frames.push(`up ${frame[0]}`), wire.toServer(frame)));
    wire.down = framer((frame) => (frames.push(`down ${frame[0]}`), wire.toClient(frame)));
  };
  const onProgress = () => assert.fail('it ran an exchange');
  const { readable, writable } = await clientOf(t, url, { resume, onProgress }).openStream();
  await writable.getWriter().write(Buffer.from('question'));
  assert.equal((await readable.getReader().read()).value.length, 8);
  const { opening, acceptance, record } = FRAME;
  assert.deepEqual(frames, [
    `up ${opening}`,
    `down ${acceptance}`,
    `up ${record}`,
    `up ${record}`,
    `down ${record}`,
  ]);
});

test('when only TCP is blocked, the timeout says so', async (t) => {
  await setUp(t);
  const client = clientOf(t, url);
  await client.session();
  tap.meddle = (wire) => wire.silence();
  await assert.rejects(client.openStream({ timeoutMs: 50 }), { code: 'TIMEOUT', message: /TCP/ });
});
