// Three replicas under traffic, on both engines, while they and their Redis come and go.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'mctiny';
import { keyPool } from '../support/one-time-key.mjs';
import { inRotation, openProxy } from '../support/proxy.mjs';
import { until } from '../support/until.mjs';
import { startPartition, startRedis, startSentinel } from './redis-servers.mjs';
import {
  assertInStep,
  exportedIdentity,
  healthOf,
  opens,
  passMinutes,
  startReplica,
  ticketFrom,
} from './support.mjs';

const [own, next] = await Promise.all([exportedIdentity(), exportedIdentity()]);
const { identity, serverKey } = own;
const KINDS = [
  { library: 'redis', engine: 'native' },
  { library: 'ioredis', engine: 'wasm' },
  { library: 'ioredis 5', engine: 'native' },
];

/**
 * Starts all three at once. One session's requests go to each healthy replica in turn, each with the
 * ticket that the one before gave. The session cannot connect again, so it ends if its keys do.
 */
async function startFleet(t, redis, settingsOf = () => ({})) {
  const everyone = [];
  async function start(i, settings) {
    const { via = redis, ...options } = { identity, ...KINDS[i], ...settingsOf(i), ...settings };
    const replica = await startReplica(t, via, options);
    everyone.push(replica);
    return replica;
  }
  const replicas = await Promise.all([0, 1, 2].map((i) => start(i)));
  const inService = () => replicas.filter((each) => healthOf(each) === 200).map(({ port }) => port);
  const { url } = await openProxy(t, inRotation(inService), { keepQueries: false });
  let session, failure;
  let answered = 0;

  async function useKey(key) {
    const fresh = await connect(url, { serverKey: key, keyPool, timeoutMs: 90_000 });
    t.after(() => fresh.close());
    session = fresh;
  }
  await useKey(serverKey);
  const stop = new AbortController();
  t.after(() => stop.abort());
  void (async () => {
    for (; !stop.signal.aborted; await sleep(100))
      await session.request('ping').then(() => answered++);
  })().catch((error) => (failure = error));

  async function carriesTraffic() {
    const enough = answered + 2 * replicas.length;
    await until(() => (assert.ifError(failure), answered >= enough));
  }
  return {
    replicas,
    useKey,
    carriesTraffic,
    async roll(settings) {
      for (const i of replicas.keys()) {
        const old = replicas[i];
        replicas[i] = await start(i, settings);
        await old.close({ drainMs: 1000 });
        await carriesTraffic();
      }
    },
    /** Two minutes on, the key in use was chosen after whatever went before. */
    async assertUnharmed({ key = serverKey, except = [] } = {}) {
      for (let minutes = 0; minutes < 2; minutes++) await passMinutes(redis, replicas, 1);
      await carriesTraffic();
      await assertInStep(replicas, key);
      for (const replica of everyone.filter((each) => !except.includes(each)))
        assert.deepEqual(replica.reasons, []);
    },
  };
}

describe('three replicas end with the same keys, and no alarm, after', { concurrency: 4 }, () => {
  test('a rolling restart, and a new identity followed at once by retiring the old', async (t) => {
    const fleet = await startFleet(t, await startRedis(t));
    await fleet.roll({ identity: [identity, next.identity] });
    await fleet.useKey(next.serverKey);
    await fleet.roll({ identity: next.identity });
    await fleet.assertUnharmed({ key: next.serverKey });
  });

  test('a start of all at once, while the lease of a dead fleet lasts', async (t) => {
    const redis = await startRedis(t);
    const dead = await startReplica(t, redis, { identity });
    const issued = await ticketFrom(dead, serverKey);
    await dead.close();
    const fleet = await startFleet(t, redis);
    assert.ok(!(await opens(fleet.replicas[0], issued)));
    await fleet.assertUnharmed();
  });

  test('a flush, and a restart of Redis, each with a newcomer that gets there first', async (t) => {
    const redis = await startRedis(t);
    const fleet = await startFleet(t, redis);
    const issued = await ticketFrom(fleet.replicas[0], serverKey);
    for (const empty of [() => redis.command('FLUSHALL'), () => redis.kill().then(redis.start)]) {
      await empty();
      const newcomer = await startReplica(t, redis, { identity });
      assert.ok(await opens(newcomer, issued));
      await newcomer.close();
    }
    await fleet.assertUnharmed();
  });

  test('a Sentinel failover', async (t) => {
    const redis = await startSentinel(t);
    const library = (i) => (i === 1 ? 'ioredis sentinel' : 'redis sentinel');
    const fleet = await startFleet(t, redis, (i) => ({ library: library(i) }));
    await redis.failOver();
    await until(() => redis.command('EXISTS', 'mctiny:keys:lease'));
    await fleet.roll();
    await fleet.assertUnharmed();
  });

  for (const [lonely, lateMs] of [[0], [1], [0, 1500]]) {
    const { engine, library } = KINDS[lonely];
    const clock = lateMs ? ', its clock behind' : '';
    test(`a silent partition of one (${engine}, ${library}${clock}), which fails its health check`, async (t) => {
      const redis = await startRedis(t);
      const partition = await startPartition(t, redis);
      const fleet = await startFleet(t, redis, (i) => (i === lonely ? { via: partition } : {}));
      const [cutOff, kept] = [fleet.replicas[lonely], fleet.replicas[2]];

      // To save a minute's wait: the turn is held until near the minute's end, and after the cut.
      const minute = (await redis.minute()) + 1;
      const turn = `mctiny:keys:turn:${minute + 1}`;
      await redis.command('SET', turn, '');
      await redis.passTo(minute, 45);
      await until(() => cutOff.stats().cookieKeySlot === minute % 8);
      if (lateMs) await partition.delayTime(lateMs);
      partition.cut();
      await redis.command('DEL', turn);
      await fleet.carriesTraffic();

      await until(() => kept.stats().cookieKeySlot === (minute + 1) % 8);
      const issued = await ticketFrom(kept, serverKey);
      assert.deepEqual([await opens(cutOff, issued), healthOf(cutOff)], [false, 503]);
      await until(() => cutOff.reasons.length === 2);
      assert.match(cutOff.metrics(), /^mctiny_key_store_ok 0$/m);
      assert.match(cutOff.metrics(), /^mctiny_key_store_faults_total\{reason="diverged"\} 1$/m);

      partition.heal();
      await until(() => healthOf(cutOff) === 200);
      assert.ok(await opens(cutOff, issued));
      await fleet.assertUnharmed({ except: [cutOff] });
      assert.deepEqual(cutOff.reasons.sort(), ['DIVERGED', 'UNREACHABLE']);
    });
  }
});
