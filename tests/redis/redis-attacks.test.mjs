// What someone gains who can read a real Redis, or write to it.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { open } from '../peer/secretbox.mjs';
import * as handover from '../support/handover-specification.mjs';
import { concat, fields, labelled } from '../support/specification.mjs';
import { ratchet } from '../support/state-directory.mjs';
import { until } from '../support/until.mjs';
import { ENGINES } from '../support/virtual.mjs';
import { startRedis } from './redis-servers.mjs';
import {
  exportedIdentity,
  healthOf,
  opens,
  passMinutes,
  settle,
  startReplica,
  ticketFrom,
} from './support.mjs';

const [{ identity, serverKey }, other] = await Promise.all([
  exportedIdentity(),
  exportedIdentity(),
]);
const membership = handover.membershipOf(identity);
const bytes = (text) => Buffer.from(text, 'hex');
const hex = (buffer) => buffer.toString('hex');

function keyOpens(key, { ticket }) {
  const { nonce, box } = fields(Buffer.from(ticket), { type: 1, nonce: 24, box: 112 });
  return Boolean(open(box, nonce, labelled('hybrid ticket', key.subarray(0, 32))));
}
const scheduleOpens = ({ keys }, issued) => [...keys.values()].some((key) => keyOpens(key, issued));

/** Asks as a replica does. A holder serves all who wait in one round, so `others` have had their turn. */
async function askForKeys(redis, others = []) {
  const secretKey = randomBytes(32);
  const request = handover.makeRequest(membership, await redis.minute(), secretKey);
  const grantFor = (each) => redis.command('GET', `mctiny:keys:${handover.grantName(each)}`);
  await redis.command('SADD', 'mctiny:keys:waiting', ...[...others, request].map(hex));
  await until(() => grantFor(request));
  const grant = bytes(await grantFor(request));
  await sleep(500);
  return {
    ...handover.openGrant(membership, request, grant, handover.sharedSecretOf(grant, secretKey)),
    othersServed: (await Promise.all(others.map(grantFor))).filter(Boolean).length,
  };
}

/** Speaks as one of Redis's own replicas, until `isComplete(received)`. */
async function replicate(redis, request, isComplete) {
  const socket = connect(redis.port, '127.0.0.1').setEncoding('latin1');
  let received = '';
  socket.on('data', (text) => (received += text)).write(`PSYNC ${request}\r\n`);
  while (!isComplete(received)) await once(socket, 'data');
  socket.destroy();
  return received;
}

describe('with access to Redis', { concurrency: true }, () => {
  for (const engine of ENGINES) {
    test(`${engine}: its snapshot, its backlog and the identity open nothing`, async (t) => {
      // Uncompressed, only so that the thief need not decompress it.
      const settings = ['rdbcompression no', 'repl-diskless-sync-delay 0'];
      const redis = await startRedis(t, { settings });
      const resync = /FULLRESYNC (\w+) (\d+)/;
      const [, id, offset] = resync.exec(await replicate(redis, '? -1', (all) => resync.test(all)));
      const replica = await startReplica(t, redis, { identity, engine });
      await passMinutes(redis, [replica, await startReplica(t, redis, { identity, engine })], 1);
      await settle(redis, 2);
      const issued = await ticketFrom(replica, serverKey);

      await redis.command('SET', 'last', 'end of the backlog');
      const isBusy = ({ message }) => assert.match(message, /save already in progress/);
      await until(() => redis.command('SAVE').catch(isBusy));
      const copy =
        readFileSync(join(redis.folder(), 'dump.rdb'), 'latin1') +
        (await replicate(redis, `${id} ${Number(offset) + 1}`, (all) => all.includes('end of')));
      const values = [...new Set(copy.match(/[\da-f]{112,}/g))].map(bytes);
      const requests = values.filter(({ length }) => length === 1256);
      const grants = values.filter(({ length }) => length === 1521);
      assert.ok(requests.length >= 2 && grants.length >= 3, 'the copy has every hand-over');

      // The same code opens a grant whose request's secret key it has.
      const real = await askForKeys(redis);
      assert.ok(scheduleOpens(real, issued));
      for (const key of real.keys.values())
        for (const form of ['hex', 'latin1']) assert.ok(!copy.includes(key.toString(form, 0, 8)));

      const [, mlkem, x25519] = handover.secretKeysOf(identity);
      const guesses = [Buffer.alloc(32), membership, x25519, Buffer.from(mlkem.subarray(-32))];
      for (const grant of grants) {
        const secrets = guesses.flatMap((each) => [each, handover.sharedSecretOf(grant, each)]);
        for (const request of requests)
          for (const shared of [...secrets, Buffer.alloc(0)])
            assert.equal(handover.openGrant(membership, request, grant, shared), undefined);
      }
    });

    test(`${engine}: a writer can neither ask for the keys nor choose them`, async (t) => {
      const redis = await startRedis(t);
      const replica = await startReplica(t, redis, { identity, engine });
      const minute = await redis.minute();
      const strangers = [Buffer.alloc(32), handover.membershipOf(other.identity)];
      const forged = [
        ...strangers.map((each) => handover.makeRequest(each, minute, randomBytes(32))),
        handover.makeRequest(membership, minute - 2, randomBytes(32)),
        randomBytes(1256),
        randomBytes(100_000),
        Buffer.alloc(0),
      ];
      assert.equal((await askForKeys(redis, forged)).othersServed, 0);

      const keyFor = (index) => [index, concat(randomBytes(32), [index % 8])];
      const keys = new Map([minute, minute + 1].map(keyFor));
      const chosen = { generation: randomBytes(16), keys };
      async function offerAs(member) {
        await redis.command('SET', 'mctiny:keys:lease', hex(handover.makeLease(chosen)));
        for (const request of (await redis.command('SMEMBERS', 'mctiny:keys:waiting')).map(bytes)) {
          if (forged.some((each) => each.equals(request))) continue;
          const grant = hex(handover.makeGrant(member, request, chosen));
          await redis.command('SET', `mctiny:keys:${handover.grantName(request)}`, grant);
        }
        await sleep(200);
      }
      // A replica that has read a grant and refused it says again that it waits.
      const timesAsked = async () =>
        Number(
          /cmdstat_pttl:calls=(\d+)/.exec(await redis.command('INFO', 'commandstats'))?.[1] ?? 0,
        );
      for (const stranger of strangers)
        for (const enough = (await timesAsked()) + 3; (await timesAsked()) < enough;)
          await offerAs(stranger);
      assert.ok(!scheduleOpens(chosen, await ticketFrom(replica, serverKey)));
      assert.deepEqual([healthOf(replica), replica.reasons], [503, ['DIVERGED']]);

      // With the identity, the same offer is taken.
      await until(async () => (await offerAs(membership), healthOf(replica) === 200));
      assert.ok(scheduleOpens(chosen, await ticketFrom(replica, serverKey)));
    });

    test(`${engine}: values copied under a new prefix do not work`, async (t) => {
      const redis = await startRedis(t);
      const old = await startReplica(t, redis, { identity, engine });
      const issued = await ticketFrom(old, serverKey);
      const copy = (name, from, to) =>
        redis.command('COPY', name, name.replace(from, to), 'REPLACE');
      const copyAll = async () => {
        for (const name of await redis.command('KEYS', 'mctiny:keys:[lg]*'))
          await copy(name, 'mctiny:', 'new:');
      };
      await copyAll();
      const starting = startReplica(t, redis, { identity, engine, prefix: 'new:' });

      // The writer even carries the newcomer's request to the old replica, and any answer back.
      await until(() => redis.command('EXISTS', 'new:keys:waiting'));
      const carried = (await redis.command('SMEMBERS', 'new:keys:waiting')).map(bytes);
      assert.equal((await askForKeys(redis, carried)).othersServed, 0);
      await copyAll();
      assert.ok(!(await opens(await starting, issued)));
    });

    test(`${engine}: keys that leak open nothing two minutes later`, async (t) => {
      const redis = await startRedis(t);
      const replica = await startReplica(t, redis, { identity, engine });
      const leaked = await askForKeys(redis);
      const newest = Math.max(...leaked.keys.keys());
      await passMinutes(redis, [replica], newest - (await redis.minute()));
      assert.ok(scheduleOpens(leaked, await ticketFrom(replica, serverKey)));
      await passMinutes(redis, [replica], 1);
      const later = await ticketFrom(replica, serverKey);
      const derived = ratchet(leaked.keys.get(newest), 1);
      assert.ok(!scheduleOpens(leaked, later) && !keyOpens(derived, later));
    });

    test(`${engine}: a writer who blocks fresh keys raises an alarm`, async (t) => {
      const redis = await startRedis(t);
      const replica = await startReplica(t, redis, { identity, engine });
      const minute = await settle(redis, 1);
      const turns = [2, 3, 4].map((ahead) => `mctiny:keys:turn:${minute + ahead}`);
      for (const turn of turns) await redis.command('SET', turn, '');
      // The lease lapses with this jump, and the replica writes one for a key that it has derived.
      await redis.passTo(minute + 2, 0);
      await until(() => replica.reasons.length > 0);
      assert.deepEqual([healthOf(replica), replica.reasons], [503, ['DIVERGED']]);
      await redis.command('DEL', ...turns);
      await until(() => healthOf(replica) === 200);
    });

    test(`${engine}: a clock that is set back revives no key`, async (t) => {
      const redis = await startRedis(t);
      const replica = await startReplica(t, redis, { identity, engine });
      const [before, issued] = [await askForKeys(redis), await ticketFrom(replica, serverKey)];
      // A longer jump that falls within a round would raise an alarm of its own.
      for (let i = 0; i < 4; i++) await passMinutes(redis, [replica], 1);
      redis.pass(-4 * 60);
      await until(() => healthOf(replica) === 503);
      await until(async () => !(await opens(replica, issued)) && healthOf(replica) === 200);
      assert.deepEqual(replica.reasons, ['REWOUND', 'DIVERGED']);
      assert.ok(!scheduleOpens(before, await ticketFrom(replica, serverKey)));
    });
  }
});
