import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import { loadCore, pipeInBulk, SOCKET_OPTIONS } from '../support/internals.mjs';
import { until } from '../support/until.mjs';

test('few records of one byte queue up for a stalled target, and all arrive later', async (t) => {
  const target = createServer({ pauseOnConnect: true });
  await once(target.listen(0, '127.0.0.1'), 'listening');
  t.after(() => target.close());
  const tcp = connect({ port: target.address().port, host: '127.0.0.1', ...SOCKET_OPTIONS });
  const [[reader]] = await Promise.all([once(target, 'connection'), once(tcp, 'connect')]);
  let filled = 0;
  for (; tcp.writableLength === 0; filled += 4096) tcp.write(Buffer.alloc(4096));

  const bytes = Buffer.from(Array.from({ length: 50_000 }, (_, i) => i % 251));
  const stream = Readable.from(Array.from(bytes, (byte) => Buffer.of(byte)));
  pipeInBulk(await loadCore(), stream, tcp);
  let most = 0;
  stream.on('data', () => (most = Math.max(most, tcp.writableLength)));
  await until(() => stream.isPaused() || stream.readableEnded);
  assert.ok(bytes.equals((await buffer(reader)).subarray(filled)));
  assert.ok(most > 1000 && most < 4096 + 1100, `${most} bytes were queued`);
});
