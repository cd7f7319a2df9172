// Replicas that share their cookie keys through a real Redis.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import os from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { ml_kem768 } from '@noble/post-quantum/ml-kem.js';
import { connect } from 'mctiny';
import { redisCookieKeys, serve } from 'mctiny/server';
import { open } from '../peer/secretbox.mjs';
import { ratchet, until } from '../programs/harness.mjs';
import { output, ROOT } from '../support/programs.mjs';
import { fields, labelled, SECRET_FILE } from '../support/specification.mjs';
import { exportedIdentity, opens, startRedis, startReplica, ticketFrom } from './support.mjs';

const [own, other] = await Promise.all([exportedIdentity(), exportedIdentity()]);
const { identity, serverKey } = own;
const nameOf = (minute) => `mctiny:cookie-key:${minute}`;
const reasons = (replica) => replica.warnings.map(({ code, reason }) => `${code} ${reason}`);

/** Both clients and both engines. */
const startPair = (t, redis) =>
  Promise.all([
    startReplica(t, redis, { identity }),
    startReplica(t, redis, { identity, library: 'ioredis', engine: 'wasm' }),
  ]);

async function assertInStep(replicas) {
  for (const issuer of replicas) {
    const issued = await ticketFrom(issuer, serverKey);
    for (const replica of replicas) assert.ok(await opens(replica, issued));
  }
}

async function passMinutes(redis, replicas, minutes) {
  redis.pass(60 * minutes);
  const slot = (await redis.minute()) % 8;
  await until(() => replicas.every((replica) => replica.stats().cookieKeySlot === slot));
}

/** What a thief with the identity makes of a stored value, from docs/protocol.md. */
function unseal(value, minute, text) {
  const exported = Buffer.from(text.replace('mctiny-server-secret-1-', ''), 'base64url');
  const { mceliece, mlkemSeed, x25519 } = fields(exported.subarray(32), SECRET_FILE);
  const encoded = Buffer.from(BigUint64Array.of(BigInt(minute)).buffer);
  const { secretKey } = ml_kem768.keygen(mlkemSeed);
  const { nonce, box } = fields(Buffer.from(value, 'hex'), { version: 1, nonce: 24, box: 49 });
  return open(box, nonce, labelled('shared cookie key', encoded, mceliece, secretKey, x25519));
}

function ringKeyOpens(key, { ticket }) {
  const { nonce, box } = fields(Buffer.from(ticket), { type: 1, nonce: 24, box: 112 });
  return Boolean(open(box, nonce, labelled('hybrid ticket', key.subarray(0, 32))));
}

describe('cookie keys in Redis', { concurrency: true }, () => {
  test('tickets open in a process without sockets, for seven minutes, with no command each', async (t) => {
    const redis = await startRedis(t);
    const [issuer, opener] = await Promise.all([
      startReplica(t, redis, { identity }),
      startReplica(t, redis, { identity, udp: false, library: 'ioredis' }),
    ]);
    const issued = await ticketFrom(issuer, serverKey);
    redis.signal('SIGSTOP');
    for (let i = 0; i < 100; i++) assert.ok(await opens(opener, issued));
    redis.signal('SIGCONT');

    await passMinutes(redis, [opener], 7);
    assert.ok(await opens(opener, issued));
    await passMinutes(redis, [opener], 1);
    assert.ok(!(await opens(opener, issued)));
    assert.equal(await redis.command('EXISTS', nameOf((await redis.minute()) - 8)), '0');
  });

  test('a copy of the store, with the identity, opens nothing sealed later', async (t) => {
    const redis = await startRedis(t);
    const replica = await startReplica(t, redis, { identity });
    const first = await redis.minute();
    const before = await ticketFrom(replica, serverKey);
    const names = (await redis.command('KEYS', '*')).split('\n').sort();
    assert.deepEqual(names, [first, first + 1].map(nameOf));
    const values = await Promise.all(names.map((name) => redis.command('GET', name)));

    // A replica's ring holds no key that the store does not.
    const stolen = values.map((value, i) => unseal(value, first + i, identity));
    assert.ok(ringKeyOpens(stolen[0], before));
    for (const [i, value] of values.entries()) {
      assert.ok(!value.includes(stolen[i].subarray(0, 8).toString('hex')));
      assert.ok(!unseal(value, first + i, other.identity));
    }

    const guesses = stolen.flatMap((key) => Array.from({ length: 16 }, (_, n) => ratchet(key, n)));
    for (const minutes of [2, 4, 4]) {
      await passMinutes(redis, [replica], minutes);
      const later = await ticketFrom(replica, serverKey);
      assert.ok(!guesses.some((key) => ringKeyOpens(key, later)));
      assert.ok(await opens(replica, later));
    }
  });

  test('an altered or moved value is refused, and the replicas stay in step', async (t) => {
    const redis = await startRedis(t);
    const replicas = await startPair(t, redis);
    const minute = await redis.minute();
    const value = await redis.command('GET', nameOf(minute));
    const flipped = value.slice(0, -1) + (value.endsWith('0') ? '1' : '0');
    await redis.command('MSET', nameOf(minute + 2), value, nameOf(minute), flipped);
    await until(() => replicas.every((replica) => !replica.stats().keyStore.ok));
    await assertInStep(replicas);

    await passMinutes(redis, replicas, 2);
    await assertInStep(replicas);
    const issued = await ticketFrom(replicas[0], serverKey);
    assert.ok(!ringKeyOpens(unseal(value, minute, identity), issued));
    for (const replica of replicas) {
      assert.ok(reasons(replica).includes('KEY_STORE ALTERED'));
      assert.match(replica.metrics(), /^mctiny_key_store_faults_total\{reason="altered"\} [1-9]/m);
    }
  });

  test('a flushed store is filled again, with the keys of earlier tickets', async (t) => {
    const redis = await startRedis(t);
    const first = await startReplica(t, redis, { identity });
    const issued = await ticketFrom(first, serverKey);
    await redis.command('FLUSHALL');
    await until(() => reasons(first).includes('KEY_STORE EMPTIED'));
    assert.match(first.metrics(), /^mctiny_key_store_faults_total\{reason="emptied"\} 1$/m);
    assert.ok(await opens(await startReplica(t, redis, { identity }), issued));
    await until(() => first.stats().keyStore.ok);
  });

  const OUTAGES = {
    'killed and brought back empty': [(redis) => redis.kill(), (redis) => redis.start()],
    paused: [(redis) => redis.signal('SIGSTOP'), (redis) => redis.signal('SIGCONT')],
  };
  for (const [name, [fail, recover]] of Object.entries(OUTAGES)) {
    test(`service continues while Redis is ${name}`, async (t) => {
      const redis = await startRedis(t);
      const replicas = await startPair(t, redis);
      const issued = await ticketFrom(replicas[0], serverKey);
      await fail(redis);
      await until(() => replicas.every((each) => /^mctiny_key_store_ok 0$/m.test(each.metrics())));
      for (const replica of replicas) assert.equal(reasons(replica)[0], 'KEY_STORE UNREACHABLE');
      await assertInStep(replicas);

      await recover(redis);
      await until(() => replicas.every((each) => /^mctiny_key_store_ok 1$/m.test(each.metrics())));
      const newcomer = await startReplica(t, redis, { identity });
      assert.ok(await opens(newcomer, issued));
      await passMinutes(redis, [...replicas, newcomer], 2);
      await assertInStep([...replicas, newcomer]);
    });
  }

  test('a clock that goes back revives no erased key, and a wild one stalls nothing', async (t) => {
    const redis = await startRedis(t);
    const replica = await startReplica(t, redis, { identity });
    const name = nameOf(await redis.minute());
    const [value, issued] = [
      await redis.command('GET', name),
      await ticketFrom(replica, serverKey),
    ];
    await passMinutes(redis, [replica], 9);
    redis.pass(-9 * 60);
    await redis.command('SET', name, value);
    await until(() => reasons(replica).includes('KEY_STORE REWOUND'));
    assert.ok(!(await opens(replica, issued)));

    const farMinutes = 30 * 24 * 60 + 3;
    const far = (await redis.minute()) + farMinutes;
    await redis.command('MSET', ...[far, far + 1].flatMap((minute) => [nameOf(minute), '00']));
    const before = await ticketFrom(replica, serverKey);
    await passMinutes(redis, [replica], farMinutes);
    assert.ok(!(await opens(replica, before)));
    await assertInStep([replica]);
  });

  test('a session outlives every key that it began under, until the prefix changes', async (t) => {
    const redis = await startRedis(t);
    const replica = await startReplica(t, redis, { identity });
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

  test('replicas keep sharing while one identity replaces another', async (t) => {
    const redis = await startRedis(t);
    const both = await startReplica(t, redis, { identity: [identity, other.identity] });
    for (const each of [own, other]) {
      const single = await startReplica(t, redis, { identity: each.identity });
      assert.ok(await opens(both, await ticketFrom(single, each.serverKey)));
    }
  });

  test('another service needs a prefix of its own, and is told so', async (t) => {
    const redis = await startRedis(t);
    await startReplica(t, redis, { identity });
    await assert.rejects(startReplica(t, redis, { identity: other.identity }), {
      code: 'KEY_STORE',
      message: /same prefix/,
    });
    await startReplica(t, redis, { identity: other.identity, prefix: 'other:' });
  });

  test("the manual's example runs", async (t) => {
    const [, code] = /```mjs\n([^]*?)```/.exec(
      readFileSync(join(ROOT, 'docs/deploying.md'), 'utf8'),
    );
    const env = { MCTINY_IDENTITY: identity, REDIS_URL: (await startRedis(t)).url, PORT: '0' };
    const stop = "console.log(server.stats().keyStore.ok); process.kill(process.pid, 'SIGTERM');";
    const args = ['--input-type=module', '-e', code + stop];
    assert.equal(await output(process.execPath, args, { cwd: ROOT, env }), 'true\n');
  });

  test('no replica starts while the store is down', async (t) => {
    const redis = await startRedis(t);
    await redis.kill();
    const expected = { code: 'KEY_STORE', reason: 'UNREACHABLE' };
    await assert.rejects(startReplica(t, redis, { identity }), expected);
  });

  test("the store's refusal and wrong arguments are named", async (t) => {
    const redis = await startRedis(t);
    await redis.command('ACL', 'SETUSER', 'default', '-set');
    await assert.rejects(startReplica(t, redis, { identity }), {
      code: 'KEY_STORE',
      message: /NOPERM/,
    });
    assert.throws(() => redisCookieKeys(redis.url), /redis or the ioredis/);
    await assert.rejects(serve({ identity, cookieKeys: {} }), /redisCookieKeys/);
    const cookieKeys = redisCookieKeys({ call() {} });
    await assert.rejects(serve({ stateDir: own.stateDir, cookieKeys }), /needs identity/);
  });
});

test('through a long outage replicas ratchet in step and erase, and afterwards they heal', async (t) => {
  let passed = 0;
  const uptime = os.uptime;
  t.mock.method(os, 'uptime', () => uptime() + passed);
  const redis = await startRedis(t);
  const replicas = await startPair(t, redis);
  const first = await redis.minute();
  const last = unseal(await redis.command('GET', nameOf(first + 1)), first + 1, identity);
  const early = await ticketFrom(replicas[0], serverKey);

  await redis.kill();
  redis.pass((passed = 9 * 60));
  await until(() => replicas.every((each) => each.stats().cookieKeySlot === (first + 9) % 8));
  await assertInStep(replicas);
  assert.ok(!(await opens(replicas[0], early)));
  assert.ok(ringKeyOpens(ratchet(last, 8), await ticketFrom(replicas[1], serverKey)));

  await redis.start();
  await until(() => replicas.every((each) => each.stats().keyStore.ok));
  await passMinutes(redis, replicas, 1);
  assert.ok(!ringKeyOpens(ratchet(last, 9), await ticketFrom(replicas[1], serverKey)));
});
