// A timeout names its one cause.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'mctiny';
import { openLink } from '../peer/link.mjs';
import { keyPool } from '../support/one-time-key.mjs';
import { openProxy } from '../support/proxy.mjs';
import { HELLO_BYTES, MINUTE, portOf, setUp, skippable, text } from './support.mjs';

const OTHER_KEYS = { code: 'TIMEOUT', reason: 'OTHER_COOKIE_KEYS', message: /other cookie keys/ };
const EXPIRED = { code: 'TIMEOUT', reason: 'SESSION_EXPIRED', message: /expired/ };

test('a slow link is named, with a deadline that would do', async (t) => {
  const { server } = await setUp(t);
  const link = await openLink(0, portOf(server), { rtt: 1, mbps: 0.384, burst: 16_000, queue: 15 });
  t.after(link.close);
  const options = { serverKey: server.serverKey, keyPool, timeoutMs: 3000 };
  await assert.rejects(connect(`udp://127.0.0.1:${link.port}`, options), (error) => {
    assert.equal(error.reason, 'SLOW_LINK', error.message);
    const advised = Number(/too slow.* timeoutMs of (\d+) would do/.exec(error.message)[1]);
    // The link needs 26 s for the exchange's packets.
    return advised >= 26_000;
  });
});

test('a server with other cookie keys is told from one that has stopped', async (t) => {
  const { server } = await setUp(t);
  const { serverKey } = server;
  const [midway, stopping] = await Promise.all(
    [(packet) => packet.length === HELLO_BYTES, () => false].map(async (admitLater) => {
      let count = 0;
      const admit = (packet) => ++count < 300 || admitLater(packet);
      const { url } = await openProxy(t, portOf(server), { admit });
      return [url, { serverKey, keyPool, timeoutMs: 3000 }];
    }),
  );
  await Promise.all([
    assert.rejects(connect(...midway), OTHER_KEYS),
    assert.rejects(connect(...stopping), { code: 'TIMEOUT', message: /then fell silent/ }),
  ]);
});

test('so it is for requests, also when each new session meets the same fate', async (t) => {
  const { server, open } = await setUp(t);
  const session = await connect(server.url, { serverKey: server.serverKey });
  t.after(() => session.close());
  await Promise.all([server.restart({ reseed: true }), sleep(1500)]);
  const { url } = await openProxy(t, portOf(server), { admit: ({ length }) => length !== 1232 });
  await Promise.all([
    assert.rejects(session.request('a', { timeoutMs: 3000 }), OTHER_KEYS),
    assert.rejects(open({}, url).request('a'), {
      code: 'OUTCOME_UNKNOWN',
      message: OTHER_KEYS.message,
    }),
  ]);
});

test('a session that has been idle for nine minutes fails without sending', async (t) => {
  const { server } = await setUp(t);
  const { url, queries } = await openProxy(t, portOf(server));
  const session = await connect(url, { serverKey: server.serverKey });
  t.after(() => session.close());
  const skip = skippable(t, performance);
  for (const minutes of [6, 6]) {
    skip(minutes * MINUTE);
    assert.equal(text(await session.request('a')), 'a');
  }
  skip(9 * MINUTE);
  const sent = new Set(queries.map(text)).size;
  await assert.rejects(session.request('a', { timeoutMs: Infinity }), EXPIRED);
  assert.equal(new Set(queries.map(text)).size, sent);
});

test('when only the calendar has moved, the server decides whether it has expired', async (t) => {
  const { server } = await setUp(t);
  const session = await connect(server.url, { serverKey: server.serverKey });
  t.after(() => session.close());
  const skip = skippable(t, Date);
  skip(9 * MINUTE);
  assert.equal(text(await session.request('a')), 'a');
  await server.restart({ reseed: true });
  skip(9 * MINUTE);
  await assert.rejects(session.request('a', { timeoutMs: Infinity }), EXPIRED);
});
