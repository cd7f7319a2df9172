// The example service as its manifests run it: three replicas on one Redis.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, createClient, generateClientKey } from 'mctiny';
import { until } from '../support/harness.mjs';
import { keyPool } from '../support/one-time-key.mjs';
import { inRotation, openProxy } from '../support/proxy.mjs';
import { closedPort } from '../support/ports.mjs';
import { ROOT, temporaryFolder } from '../support/programs.mjs';
import { startRedis } from './redis-servers.mjs';
import { exportedIdentity, settle } from './support.mjs';

const { identity, serverKey } = await exportedIdentity();
const clientKey = await generateClientKey();

/** A ConfigMap's volume: each file is a link through `..data`. */
function configMapVolume() {
  const volume = join(temporaryFolder(), 'volume');
  mkdirSync(join(volume, '..2027'), { recursive: true });
  writeFileSync(join(volume, '..2027/clients'), `${clientKey.fingerprint} billing\n`);
  symlinkSync('..2027', join(volume, '..data'));
  symlinkSync('..data/clients', join(volume, 'clients'));
  chmodSync(volume, 0o755);
  return volume;
}

/** The image is laid out in /mnt, since the clone may be in a home that no other user can enter. */
const CONTAINER = `set -e
  mount -t tmpfs image /mnt; cd /mnt; mkdir clone config node_modules; touch node
  mount --bind -o ro "$1" clone; mount --bind -o ro "$2" config; mount --bind -o ro "$3" node
  cp clone/examples/deploy/server.mjs clone/build/bin/shifted-clock.so .
  ln -s ../clone node_modules/mctiny; ln -s ../clone/node_modules/express ../clone/node_modules/redis node_modules
  truncate -s 1200 twenty-minutes
  mount -o remount,bind,ro /mnt; mount -o remount,bind,ro /
  shift 3; exec "$@" ./node server.mjs`;
const WRONG_CLOCK = ['LD_PRELOAD=/mnt/shifted-clock.so', 'MCTINY_CLOCK_SHIFT=/mnt/twenty-minutes'];
const CONFINEMENT =
  process.getuid() === 0
    ? [['--mount'], ['setpriv', '--reuid=1000', '--regid=1000', '--clear-groups', '--no-new-privs']]
    : [
        ['--mount', '--map-root-user'],
        ['setpriv', '--bounding-set=-all', '--no-new-privs'],
      ];

async function startPod(t, redis, port, settings) {
  const env = {
    PATH: process.env.PATH,
    MCTINY_IDENTITY: identity,
    REDIS_URL: redis.url,
    CLIENTS_FILE: '/mnt/config/clients',
    HOST: '127.0.0.1',
    PORT: port,
    MONITOR_PORT: 0,
  };
  const [namespace, user] = CONFINEMENT;
  const image = [ROOT, configMapVolume(), process.execPath];
  const command = ['sh', '-c', CONTAINER, 'sh', ...image, ...user, 'env', ...settings];
  const child = spawn('unshare', [...namespace, ...command], { env });
  const exited = once(child, 'exit');
  t.after(() => (child.kill('SIGKILL'), exited));
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  const died = exited.then(() => assert.fail(`it ended: ${log}`));
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), died]);
  const get = (path) => fetch(`http://127.0.0.1:${JSON.parse(line).monitorPort}${path}`);
  const metrics = async () => (await get('/metrics')).text();
  return {
    port,
    get,
    metric: async (name) => Number((await metrics()).split(`\nmctiny_${name} `)[1].split('\n')[0]),
    async drain() {
      child.kill('SIGTERM');
      assert.equal((await exited)[0], 0, log);
      assert.doesNotMatch(log, /clients|directory|identity/);
    },
  };
}

test('no call fails while each replica is drained and replaced in turn', async (t) => {
  const redis = await startRedis(t);
  const environments = [WRONG_CLOCK, [], []];
  const pods = await Promise.all(
    environments.map(async (env) => startPod(t, redis, await closedPort(), env)),
  );
  const dates = await Promise.all(
    pods.map(async (pod) => (await pod.get('/healthz')).headers.get('date')),
  );
  assert.equal(Math.round((Date.parse(dates[0]) - Date.parse(dates[1])) / 60_000), 20);

  // Each packet goes to the next replica, so this needs all three to agree.
  const ports = pods.map(({ port }) => port);
  const options = { serverKey, clientKey, keyPool, timeoutMs: 90_000 };
  const balancer = await openProxy(
    t,
    inRotation(() => ports),
  );
  (await connect(balancer.url, options)).close();
  for (const pod of pods) {
    assert.ok((await pod.metric('answered_total{phase="1"}')) >= 200, 'uneven spread');
    assert.equal(await pod.metric('dropped_total{reason="bad_cookie"}'), 0);
  }

  const url = ports.map((port) => `udp://127.0.0.1:${port}`);
  const client = createClient(url, options);
  t.after(() => client.close());
  const calls = {
    exchange: async () => ((await connect(url, options)).close(), sleep(300)),
    request: async () => assert.equal(Buffer.from(await client.request('ping')).toString(), 'ping'),
    fetch: async () => assert.equal((await (await client.fetch('/whoami')).json()).name, 'billing'),
  };
  const done = { exchange: 0, request: 0, fetch: 0 };
  const stop = AbortSignal.timeout(240_000);
  let rolling = true;
  const traffic = Object.keys(calls).map(async (kind) => {
    for (; rolling && !stop.aborted; await sleep(10)) await calls[kind]().then(() => done[kind]++);
  });

  async function roll() {
    for (const [i, pod] of pods.entries()) {
      await settle(redis, pods.length);
      redis.pass(60);
      await pod.drain();
      pods[i] = await startPod(t, redis, pod.port, environments[i]);
      const before = { ...done };
      for (const kind of Object.keys(done))
        await until(() => done[kind] > before[kind], `another ${kind}`);
    }
  }
  await Promise.all([roll().finally(() => (rolling = false)), ...traffic]);
  t.diagnostic(`all succeeded: ${JSON.stringify(done)}`);
});
