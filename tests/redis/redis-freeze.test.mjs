// In a file of its own, since it stops the whole process.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Redis } from 'ioredis';
import { redisCookieKeys, serve } from 'mctiny/server';
import { until } from '../support/until.mjs';
import { startRedis } from './redis-servers.mjs';
import { exportedIdentity, healthOf } from './support.mjs';

test('a replica that freezes while it waits for Redis does not blame Redis', async (t) => {
  const [{ identity }, redis] = await Promise.all([exportedIdentity(), startRedis(t)]);
  const client = new Redis(redis.url).on('error', () => {});
  t.after(() => client.disconnect());
  let [rounds, frozenRound] = [0, undefined];
  function call(command, ...words) {
    const answer = client.call(command, ...words);
    if (command === 'time' && ++rounds === frozenRound)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 12_000);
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
