// Replicas that share a Redis, through each client that the manual names.
import assert from 'node:assert/strict';
import { connect as connectTcp } from 'node:net';
import { createInterface } from 'node:readline';
import { Cluster, Redis } from 'ioredis';
import { Redis as Redis5 } from 'ioredis-5';
import { createClient, createCluster, createSentinel } from 'redis';
import { connect, loadServerKey } from 'mctiny';
import { exportIdentity, redisCookieKeys, serve } from 'mctiny/server';
import { minuteOfLease } from '../support/handover-specification.mjs';
import { keyPool } from '../support/one-time-key.mjs';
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
  const session = await connect(`udp://127.0.0.1:${server.port}`, {
    serverKey,
    keyPool,
    timeoutMs: 90_000,
  });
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

/** Moves Redis's clock to the start of a later minute, and waits for all its replicas to follow. */
export async function passMinutes(redis, replicas, minutes) {
  const minute = (await settle(redis, replicas.length)) + minutes;
  await redis.passTo(minute, 0);
  const hasFollowed = (each) => each.stats().cookieKeySlot === minute % 8 && healthOf(each) === 200;
  await until(() => replicas.every(hasFollowed));
}

/**
 * Resolves to Redis's minute, once `count` replicas hold the next one's key. They have all of a real
 * minute for that, and one that the clock overtakes is rightly out of step.
 */
export async function settle(redis, count) {
  const readLease = () => redis.command('GET', `${redis.prefix ?? 'mctiny:'}keys:lease`);
  let [lease, minute, watch] = [];
  try {
    await until(async () => {
      const holders = watch?.most() ?? 0;
      const before = lease;
      [lease, minute] = [await readLease(), await redis.minute()];
      if (lease === before)
        return holders >= count && lease && minuteOfLease(Buffer.from(lease, 'hex')) > minute;
      watch?.stop();
      watch = watchHolders(redis);
    }, `${count} replicas hold the next key`);
  } finally {
    watch?.stop();
  }
  return minute;
}

/** Only a replica that holds the lease's keys renews it, and it does so once in each second. */
function watchHolders({ port, ports = [port] }) {
  const [readers, holdersBySecond] = [new Set(), {}];
  function note(line) {
    const [, second, client, command] =
      /^\+(\d+)\S+ \[(.*?)\] "(\w+)" "\S*keys:lease"/.exec(line) ?? [];
    if (/^get$/i.test(command)) readers.add(client);
    else if (readers.delete(client) && /^pexpire$/i.test(command))
      (holdersBySecond[second] ??= new Set()).add(client);
  }
  const sockets = ports.map((each) => connectTcp(each, '127.0.0.1'));
  for (const socket of sockets) {
    createInterface(socket).on('line', note);
    socket.write('MONITOR\r\n');
  }
  return {
    most: () => Math.max(0, ...Object.values(holdersBySecond).map(({ size }) => size)),
    stop: () => sockets.forEach((socket) => socket.destroy()),
  };
}
