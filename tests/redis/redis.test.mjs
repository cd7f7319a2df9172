// The Redis clients that the manual names, outages, and mistakes.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { connect } from 'mctiny';
import { redisCookieKeys, serve } from 'mctiny/server';
import { closedPort } from '../support/ports.mjs';
import { until } from '../support/until.mjs';
import { startCluster, startRedis, startSlowDoor } from './redis-servers.mjs';
import {
  assertInStep,
  exportedIdentity,
  healthOf,
  opens,
  passMinutes,
  startReplica,
  ticketFrom,
} from './support.mjs';

const [own, other] = await Promise.all([exportedIdentity(), exportedIdentity()]);
const { identity, serverKey } = own;

const startEach = (t, redis, libraries, options) =>
  Promise.all(
    libraries.map((library, i) =>
      startReplica(t, redis, { identity, library, engine: i ? 'native' : 'wasm', ...options }),
    ),
  );

describe('cookie keys in Redis', { concurrency: true }, () => {
  test('ioredis 5 and 6 and node-redis use the same names with keyPrefix', async (t) => {
    const redis = { ...(await startRedis(t)), prefix: 'app:mctiny:' };
    const libraries = ['redis', 'ioredis', 'ioredis 5'];
    const replicas = await startEach(t, redis, libraries, { keyPrefix: 'app:' });
    await passMinutes(redis, replicas, 1);
    await assertInStep(replicas, serverKey);
    for (const name of await redis.command('KEYS', '*')) assert.match(name, /^app:mctiny:keys:/);
  });

  test('a Cluster works, through both packages', async (t) => {
    const redis = { ...(await startCluster(t)), prefix: 'app:mctiny:' };
    const libraries = ['redis cluster', 'ioredis cluster'];
    const replicas = await startEach(t, redis, libraries, { keyPrefix: 'app:' });
    await passMinutes(redis, replicas, 1);
    replicas.push(...(await startEach(t, redis, libraries, { keyPrefix: 'app:' })));
    await assertInStep(replicas, serverKey);
    for (const replica of replicas) assert.deepEqual(replica.reasons, []);
  });

  test('tickets open in a process without sockets, for seven minutes, with no command each', async (t) => {
    const redis = await startRedis(t);
    const [issuer, opener] = await Promise.all([
      startReplica(t, redis, { identity }),
      startReplica(t, redis, { identity, udp: false, library: 'ioredis' }),
    ]);
    await passMinutes(redis, [issuer, opener], 1);
    const issued = await ticketFrom(issuer, serverKey);
    redis.signal('SIGSTOP');
    for (let i = 0; i < 100; i++) assert.ok(await opens(opener, issued));
    redis.signal('SIGCONT');

    await passMinutes(redis, [issuer, opener], 7);
    assert.ok(await opens(opener, issued));
    await passMinutes(redis, [issuer, opener], 1);
    assert.ok(!(await opens(opener, issued)));
  });

  const OUTAGES = {
    'killed and brought back empty': [(redis) => redis.kill(), (redis) => redis.start()],
    paused: [(redis) => redis.signal('SIGSTOP'), (redis) => redis.signal('SIGCONT')],
  };
  for (const [name, [fail, recover]] of Object.entries(OUTAGES)) {
    test(`replicas derive the same keys while Redis is ${name}`, async (t) => {
      const redis = await startRedis(t);
      const replicas = await startEach(t, redis, ['redis', 'ioredis']);
      // They have no key for the minute that begins during the outage.
      const minute = (await redis.minute()) + 1;
      await redis.command('SET', `mctiny:keys:turn:${minute + 1}`, '');
      await redis.passTo(minute, 45);
      await until(() => replicas.every((each) => each.stats().cookieKeySlot === minute % 8));
      await fail(redis);
      await until(() => replicas.every((each) => each.stats().cookieKeySlot === (minute + 1) % 8));
      await assertInStep(replicas, serverKey);
      const issued = await ticketFrom(replicas[0], serverKey);
      assert.deepEqual(replicas.map(healthOf), [503, 503]);
      await until(() => replicas.every((each) => each.reasons.includes('UNREACHABLE')));

      await recover(redis);
      await until(() => replicas.every((each) => /^mctiny_key_store_ok 1$/m.test(each.metrics())));
      assert.deepEqual(replicas.map(healthOf), [200, 200]);
      assert.ok(await opens(await startReplica(t, redis, { identity }), issued));
    });
  }

  test('a session outlives every key that it began under, until the prefix changes', async (t) => {
    const redis = await startRedis(t);
    const replica = await startReplica(t, redis, { identity, port: await closedPort() });
    const session = await connect(`udp://127.0.0.1:${replica.port}`, { serverKey });
    t.after(() => session.close());
    for (const minutes of [6, 6]) {
      await passMinutes(redis, [replica], minutes);
      await session.request('still here');
    }
    await replica.close();
    const next = await startReplica(t, redis, { identity, port: replica.port, prefix: 'new:' });
    const answered = session.request('still here').then(
      () => assert.fail('answered'),
      () => {},
    );
    await Promise.race([answered, until(() => next.stats().dropped.bad_cookie > 0)]);
    assert.equal(next.stats().answered.request, 0);
  });

  test('a clock that jumps by years, and junk in place of the lease, stall nothing', async (t) => {
    const redis = await startRedis(t);
    const replicas = await startEach(t, redis, ['redis', 'ioredis']);
    await redis.command('SET', 'mctiny:keys:lease', 'junk that never expires');
    await until(async () => /^[\da-f]{112}$/.test(await redis.command('GET', 'mctiny:keys:lease')));
    await passMinutes(redis, replicas, 3 * 365 * 24 * 60 + 3);
    await assertInStep(replicas, serverKey);
  });

  test('another service needs a prefix of its own, and is told so', async (t) => {
    const redis = await startRedis(t);
    const first = await startReplica(t, redis, { identity });
    await Promise.all([
      assert.rejects(startReplica(t, redis, { identity: other.identity }), {
        code: 'KEY_STORE',
        reason: 'PREFIX_IN_USE',
      }),
      startReplica(t, redis, { identity: other.identity, prefix: 'other:' }),
    ]);
    assert.deepEqual([healthOf(first), first.reasons], [200, []]);
  });

  test('an answer that is missed does not hide why a replica cannot start', async (t) => {
    const [taken, refusing] = await Promise.all([startRedis(t), startRedis(t)]);
    await startReplica(t, taken, { identity: other.identity });
    await refusing.command('ACL', 'SETUSER', 'default', '-set');
    function startMissing(redis, isMissed) {
      const sent = [];
      const call = (...words) =>
        isMissed((sent.push(words[0]), sent)) ? new Promise(() => {}) : redis.command(...words);
      return serve({ identity, cookieKeys: redisCookieKeys({ call }) });
    }
    const [nowAndThen, afterRefusal] = [
      startMissing(taken, (sent) => sent.length % 50 === 0),
      startMissing(refusing, (sent) => sent.slice(0, -1).includes('set')),
    ];
    await Promise.all([
      assert.rejects(nowAndThen, { reason: 'PREFIX_IN_USE' }),
      assert.rejects(afterRefusal, { reason: 'UNREACHABLE', message: /NOPERM/ }),
    ]);
  });

  for (const library of ['redis', 'ioredis']) {
    test(`${library}: no replica starts while Redis is down`, async (t) => {
      const redis = await startRedis(t);
      await redis.kill();
      const expected = { code: 'KEY_STORE', reason: 'UNREACHABLE', message: /ECONNREFUSED/ };
      await assert.rejects(startReplica(t, redis, { identity, library }), expected);
    });

    test(`${library}: a replica starts though a connection takes longer than a command may`, async (t) => {
      const redis = await startRedis(t);
      const slow = await startReplica(t, await startSlowDoor(t, redis, 3500), {
        identity,
        library,
      });
      await assertInStep([slow, await startReplica(t, redis, { identity, library })], serverKey);
    });
  }

  test("Redis's refusal and wrong arguments are named", async (t) => {
    const redis = await startRedis(t);
    await redis.command('ACL', 'SETUSER', 'default', '-set');
    await assert.rejects(startReplica(t, redis, { identity }), {
      code: 'KEY_STORE',
      message: /NOPERM/,
    });
    const client = { call() {} };
    assert.throws(() => redisCookieKeys(redis.url), /redis or the ioredis/);
    assert.throws(() => redisCookieKeys(client, { prefx: 'a' }), /Did you mean prefix/);
    assert.throws(() => redisCookieKeys(client, { prefix: undefined }), /leave it out/);
    await assert.rejects(serve({ identity, cookieKeys: {} }), /redisCookieKeys/);
    const cookieKeys = redisCookieKeys(client);
    await assert.rejects(serve({ stateDir: own.stateDir, cookieKeys }), /needs identity/);
    await assert.rejects(serve({ identity, cookieKeys, onRequest: () => '' }), /replayable: true/);
  });
});
