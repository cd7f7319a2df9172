// In a file of its own, since it stops the whole process.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Redis } from 'ioredis';
import { redisCookieKeys, serve } from 'mctiny/server';
import { until } from '../support/until.mjs';
import { startRedis } from './redis-servers.mjs';
import { exportedIdentity, healthOf } from './support.mjs';

const { identity } = await exportedIdentity();
const freeze = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

test('a replica that freezes while it waits for Redis does not blame Redis', async (t) => {
  const redis = await startRedis(t);
  const client = new Redis(redis.url).on('error', () => {});
  t.after(() => client.disconnect());
  let [rounds, frozenRound] = [0, undefined];
  function call(command, ...words) {
    const answer = client.call(command, ...words);
    if (command === 'time' && ++rounds === frozenRound) freeze(12_000);
    return answer;
  }
  const reasons = [];
  const onError = ({ reason }) => reasons.push(reason);
  const server = await serve({ identity, cookieKeys: redisCookieKeys({ call }), onError });
  t.after(() => server.close());

  frozenRound = rounds + 3;
  await until(() => rounds >= frozenRound + 2);
  assert.deepEqual([reasons, healthOf(server)], [[], 200]);
});

test('a newcomer to an empty Redis does not count its own freeze as waiting for the others', async (t) => {
  const client = new Redis((await startRedis(t)).url).on('error', () => {});
  t.after(() => client.disconnect());
  let [rounds, thawedAt, foundedAt] = [0];
  function call(command, ...words) {
    if (command === 'set') foundedAt ??= performance.now();
    return client.call(command, ...words).finally(() => {
      if (command === 'get' && ++rounds === 1)
        setImmediate(() => (freeze(4500), (thawedAt = performance.now())));
    });
  }
  const { close } = await serve({ identity, cookieKeys: redisCookieKeys({ call }) });
  await close();
  assert.ok(foundedAt - thawedAt > 3900, `it chose new keys after ${foundedAt - thawedAt} ms`);
});
