// Replicas that share a Redis, through each client that the manual names.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster, Redis } from 'ioredis';
import { Redis as Redis5 } from 'ioredis-5';
import { createClient, createCluster, createSentinel } from 'redis';
import { connect, loadServerKey } from 'mctiny';
import { exportIdentity, redisCookieKeys, serve } from 'mctiny/server';
import { minuteOfLease } from '../support/handover-specification.mjs';
import { makeIdentity } from '../support/programs.mjs';
import { until } from '../support/until.mjs';

export async function exportedIdentity() {
  const made = await makeIdentity();
  const serverKey = await loadServerKey(made.publicKeyPath);
  return { ...made, serverKey, identity: await exportIdentity(made.stateDir) };
}

/** Each has its package's default settings. */
const CLIENTS = {
  redis: ({ url }, options) => createClient({ url, ...options }),
  ioredis: ({ url }, options) => new Redis(url, options),
  'ioredis 5': ({ url }, options) => new Redis5(url, options),
  'redis sentinel': ({ sentinels }) =>
    createSentinel({ name: 'main', sentinelRootNodes: sentinels }),
  'ioredis sentinel': ({ sentinels }) => new Redis({ name: 'main', sentinels }),
  'redis cluster': ({ url }, options) => createCluster({ rootNodes: [{ url }], ...options }),
  'ioredis cluster': ({ url }, options) => new Cluster([url], options),
};

function openClient(t, library, redis, options) {
  const client = CLIENTS[library](redis, options).on('error', () => {});
  if (!client.call) client.connect().catch(() => {});
  t.after(async () => void (await (client.call ? client.disconnect() : client.destroy())));
  return client;
}

/** A server in this process, with the `reasons` of the warnings that it has given. */
export async function startReplica(t, redis, settings) {
  const { library = 'redis', prefix = 'mctiny:', keyPrefix, ...options } = settings;
  const reasons = [];
  const cookieKeys = redisCookieKeys(openClient(t, library, redis, { keyPrefix }), { prefix });
  const onError = (error) => reasons.push(error.reason ?? error.message);
  const server = await serve({ cookieKeys, onError, ...options });
  t.after(() => server.close());
  return Object.assign(server, { reasons });
}

export function healthOf(server) {
  let status;
  server.healthz({}, { writeHead: (code) => (status = code), end() {} });
  return status;
}

/** The ticket of a fresh exchange, and its key. */
export async function ticketFrom(server, serverKey) {
  const session = await connect(`udp://127.0.0.1:${server.port}`, { serverKey, timeoutMs: 90_000 });
  const result = { ticket: session.ticket, key: Buffer.from(session.key) };
  session.close();
  return result;
}

export async function opens(server, { ticket, key }) {
  try {
    return key.equals((await server.openTicket(ticket)).key);
  } catch (error) {
    if (error.code === 'BAD_TICKET') return false;
    throw error;
  }
}

export async function assertInStep(replicas, serverKey) {
  const issued = await ticketFrom(replicas.at(-1), serverKey);
  for (const replica of replicas) assert.ok(await opens(replica, issued));
}

/** Waits until the next minute's key is chosen, and the replicas have had the rounds to get it. */
export async function settle(redis) {
  await until(async () => {
    const lease = await redis.command('GET', `${redis.prefix ?? 'mctiny:'}keys:lease`);
    return lease && minuteOfLease(Buffer.from(lease, 'hex')) > (await redis.minute());
  });
  for (let round = 0; round < 3; round++) await sleep(1000);
}

/** Moves Redis's clock to the start of a later minute, and waits for the replicas to follow. */
export async function passMinutes(redis, replicas, minutes) {
  await settle(redis);
  const minute = (await redis.minute()) + minutes;
  await redis.passTo(minute, 0);
  const hasFollowed = (each) => each.stats().cookieKeySlot === minute % 8 && healthOf(each) === 200;
  await until(() => replicas.every(hasFollowed));
}
