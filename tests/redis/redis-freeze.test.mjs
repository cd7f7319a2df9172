// In a file of its own, since it stops the whole process.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { redisCookieKeys, serve } from 'mctiny/server';
import { until } from '../support/until.mjs';
import { startRedis } from './redis-servers.mjs';
import { exportedIdentity, healthOf } from './support.mjs';

const { identity } = await exportedIdentity();
const freeze = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

test('a replica that freezes while it waits for Redis, for long or often, does not blame Redis', async (t) => {
  const redis = await startRedis(t);
  const client = new Redis(redis.url).on('error', () => {});
  t.after(() => client.disconnect());
  let rounds = 0;
  const freezes = [];
  async function call(command, ...words) {
    const answer = await client.call(command, ...words);
    if (command !== 'time') return answer;
    rounds++;
    freeze(freezes.shift() ?? 0);
    return sleep(1, answer);
  }
  const reasons = [];
  const onError = ({ reason }) => reasons.push(reason);
  const server = await serve({ identity, cookieKeys: redisCookieKeys({ call }), onError });
  t.after(() => server.close());

  const enough = rounds + freezes.push(0, 0, 11_000, 2100, 2100, 2100, 2100) + 2;
  await until(() => rounds >= enough);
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
