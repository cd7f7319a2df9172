// Real Redis servers, alone, with Sentinel or as a Cluster, whose clocks the test moves.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { statSync, truncateSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createInterface } from 'node:readline';
import { Redis } from 'ioredis';
import { closedPort } from '../support/ports.mjs';
import { binary, temporaryFolder } from '../support/programs.mjs';
import { until } from '../support/until.mjs';

const HOST = '127.0.0.1';
const PROGRAM = process.env.REDIS_SERVER ?? 'redis-server';

/** A program started with `env` sees the time of day move on with each `pass`. */
function shiftedClock() {
  const file = join(temporaryFolder(), 'seconds');
  writeFileSync(file, '');
  return {
    env: { LD_PRELOAD: binary('shifted-clock.so'), MCTINY_CLOCK_SHIFT: file },
    pass: (seconds) => truncateSync(file, statSync(file).size + seconds),
  };
}

/** Redis's own defaults, but for `settings`. Its clock is an hour ahead, so that it can go back. */
export async function startRedis(t, { settings = [], flags = [], clock } = {}) {
  const port = await closedPort();
  if (!clock) (clock = shiftedClock()).pass(3600 + 60 - new Date().getSeconds());
  let child, exited, folder;
  async function start() {
    folder = temporaryFolder();
    writeFileSync(
      join(folder, 'redis.conf'),
      [`bind ${HOST}`, `port ${port}`, ...settings].join('\n'),
    );
    const env = { ...process.env, ...clock.env };
    child = spawn(PROGRAM, [join(folder, 'redis.conf'), ...flags], { cwd: folder, env });
    exited = once(child, 'exit');
    for await (const line of createInterface(child.stdout))
      if (/Ready to accept|\+monitor/.test(line)) return void child.stdout.resume();
    throw new Error(`${PROGRAM} did not start`);
  }
  const kill = () => (child.kill('SIGKILL'), exited);
  t.after(kill);
  await start();
  const own = new Redis(port, HOST, {
    retryStrategy: () => 100,
    enableReadyCheck: false,
    protocol: 2,
  });
  t.after(() => own.disconnect());
  const command = own.on('error', () => {}).call.bind(own);
  const seconds = async () => Number((await command('TIME'))[0]);
  return {
    port,
    url: `redis://${HOST}:${port}`,
    clock,
    folder: () => folder,
    start,
    kill,
    command,
    signal: (name) => child.kill(name),
    pass: clock.pass,
    /** Moves on to that second of a later minute. */
    passTo: async (minute, second) => clock.pass(60 * minute + second - (await seconds())),
    minute: async () => Math.floor((await seconds()) / 60),
  };
}

/** A primary, its replica, and a Sentinel. After `failOver`, `command` reaches the new primary. */
export async function startSentinel(t) {
  const primary = await startRedis(t, { settings: ['repl-diskless-sync-delay 0'] });
  const { clock } = primary;
  const standby = await startRedis(t, { clock, settings: [`replicaof ${HOST} ${primary.port}`] });
  await until(async () => /master_link_status:up/.test(await standby.command('INFO')));
  // A Sentinel whose clock jumps does nothing for 30 seconds.
  const sentinel = await startRedis(t, {
    clock: { env: {} },
    flags: ['--sentinel'],
    settings: [`sentinel monitor main ${HOST} ${primary.port} 1`],
  });
  const ask = (...words) => sentinel.command('SENTINEL', ...words, 'main');
  await until(async () => (await ask('REPLICAS')).flat().includes('ok'));
  const redis = {
    ...primary,
    sentinels: [{ host: HOST, port: sentinel.port }],
    async failOver() {
      // A Sentinel that has stalled waits 30 seconds too, which must not become an outage.
      await until(async () => {
        if (Number((await ask('GET-MASTER-ADDR-BY-NAME'))[1]) === standby.port) return true;
        await ask('FAILOVER').catch(({ message }) =>
          assert.match(message, /^(INPROG|NOGOODSLAVE)/),
        );
      });
      await primary.kill();
      Object.assign(redis, standby);
    },
  };
  return redis;
}

/** Two primaries, so that a command at the wrong one is redirected. */
export async function startCluster(t) {
  const nodes = [];
  for (const slots of [
    [0, 8191],
    [8192, 16_383],
  ]) {
    const bus = await closedPort();
    const settings = ['cluster-enabled yes', `cluster-port ${bus}`];
    const node = await startRedis(t, { settings, clock: nodes[0]?.clock });
    await node.command('CLUSTER', 'ADDSLOTSRANGE', ...slots);
    await nodes[0]?.command('CLUSTER', 'MEET', HOST, node.port, bus);
    nodes.push(node);
  }
  for (const node of nodes)
    await until(async () => /cluster_state:ok/.test(await node.command('CLUSTER', 'INFO')));
  const command = (...words) => Promise.any(nodes.map((node) => node.command(...words)));
  return { ...nodes[0], command, ports: nodes.map(({ port }) => port) };
}

/** A way to Redis on which each new connection is first held for `holdMs`. */
export async function startSlowDoor(t, redis, holdMs) {
  const sockets = [];
  const server = createServer(async (near) => {
    const far = connect(redis.port, HOST);
    for (const socket of [near, far]) sockets.push(socket.on('error', () => {}).setNoDelay());
    await sleep(holdMs);
    near.pipe(far).pipe(near);
  });
  t.after(() => (sockets.forEach((socket) => socket.destroy()), server.close()));
  await once(server.listen(0, HOST), 'listening');
  return { url: `redis://${HOST}:${server.address().port}` };
}

/** A way to Redis that can go silent. The connections of before then stay silent for good. */
export async function startPartition(t, redis) {
  const [sockets, live] = [[], new Set()];
  let isCut = false;
  let onTimeAsked;
  const server = createServer((near) => {
    const far = connect(redis.port, HOST);
    if (!isCut) live.add(near);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.push(from.on('error', () => {}).setNoDelay());
      from.on('data', (chunk) => live.has(near) && to.write(chunk));
    }
    near.on('data', (chunk) => /\ntime\r/i.test(chunk) && onTimeAsked?.(far));
    near.on('close', () => far.destroy());
  });
  t.after(() => (sockets.forEach((socket) => socket.destroy()), server.close()));
  await once(server.listen(0, HOST), 'listening');
  return {
    url: `redis://${HOST}:${server.address().port}`,
    cut: () => ((isCut = true), live.clear()),
    /** Resolves when the next answer to TIME has passed, `lateMs` late. */
    async delayTime(lateMs) {
      const far = await new Promise((resolve) => (onTimeAsked = resolve));
      far.pause();
      await sleep(lateMs);
      await once(far.resume(), 'data');
    },
    heal: () => (isCut = false),
  };
}
