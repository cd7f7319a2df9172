// A real Redis whose clock the test moves, and replicas that share it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { statSync, truncateSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Redis } from 'ioredis';
import { createClient } from 'redis';
import { connect, loadServerKey } from 'mctiny';
import { exportIdentity, redisCookieKeys, serve } from 'mctiny/server';
import { binary, makeIdentity, output, temporaryFolder } from '../support/programs.mjs';

export async function exportedIdentity() {
  const made = await makeIdentity();
  const serverKey = await loadServerKey(made.publicKeyPath);
  return { ...made, serverKey, identity: await exportIdentity(made.stateDir) };
}

export async function freeTcpPort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A program started with `env` sees the time of day move on with each `pass`. */
function shiftedClock() {
  const file = join(temporaryFolder(), 'seconds');
  writeFileSync(file, '');
  return {
    env: { LD_PRELOAD: binary('shifted-clock.so'), MCTINY_CLOCK_SHIFT: file },
    pass: (seconds) => truncateSync(file, statSync(file).size + seconds),
  };
}

/** Its clock starts ten seconds into a minute, so that no test meets a rotation by chance. */
export async function startRedis(t, program = process.env.REDIS_SERVER ?? 'redis-server') {
  const [port, clock] = [await freeTcpPort(), shiftedClock()];
  clock.pass((70 - new Date().getSeconds()) % 60);
  let child, exited;
  async function start() {
    const args = ['--bind', '127.0.0.1', '--port', String(port), '--save', ''];
    child = spawn(program, args, { cwd: temporaryFolder(), env: { ...process.env, ...clock.env } });
    exited = once(child, 'exit');
    for await (const line of createInterface(child.stdout)) if (/Ready to accept/.test(line)) break;
    child.stdout.resume();
  }
  const kill = () => (child.kill('SIGKILL'), exited);
  t.after(kill);
  await start();
  const command = async (...words) =>
    (await output('redis-cli', ['-p', String(port), ...words.map(String)])).trim();
  return {
    url: `redis://127.0.0.1:${port}`,
    start,
    kill,
    command,
    signal: (name) => child.kill(name),
    pass: clock.pass,
    minute: async () => Math.floor(parseInt(await command('TIME')) / 60),
  };
}

const REDIS_CLIENTS = {
  redis(t, url) {
    const client = createClient({ url, socket: { reconnectStrategy: 50 } }).on('error', () => {});
    client.connect().catch(() => {});
    t.after(() => client.destroy());
    return client;
  },
  ioredis(t, url) {
    const client = new Redis(url, { retryStrategy: () => 50 }).on('error', () => {});
    t.after(() => client.disconnect());
    return client;
  },
};

/** A server in this process, with the `warnings` that it has given. */
export async function startReplica(t, redis, { library = 'redis', prefix, ...options }) {
  const warnings = [];
  const cookieKeys = redisCookieKeys(REDIS_CLIENTS[library](t, redis.url), { prefix });
  const server = await serve({ cookieKeys, onError: (error) => warnings.push(error), ...options });
  t.after(() => server.close());
  return Object.assign(server, { warnings });
}

/** The ticket of a fresh exchange, and its key. */
export async function ticketFrom(server, serverKey) {
  const session = await connect(`udp://127.0.0.1:${server.port}`, { serverKey });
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
