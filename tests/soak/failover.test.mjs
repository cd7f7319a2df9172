// Three replicas on a real Redis, in trouble all the time, and clients that must hardly notice.
// Calls come at a fixed rate and waits are timed, so it needs a machine that is otherwise quiet.
// SOAK_SECONDS shortens the run, and SOAK_SEED chooses other calls and faults.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect as connectTcp } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, createClient } from 'mctiny';
import { startRedis } from '../redis/redis-servers.mjs';
import { exportedIdentity } from '../redis/support.mjs';
import { seededRandom } from '../support/network.mjs';
import { closedPort } from '../support/ports.mjs';
import { CLI, ROOT, start, temporaryFolder } from '../support/programs.mjs';
import { audit, checker, chunksOf } from './ledger.mjs';
import { startLink } from './link.mjs';

const SECONDS = Number(process.env.SOAK_SECONDS ?? 600);
const SEED = process.env.SOAK_SEED ?? '1';
const FAILOVER_MS = 2000;
/** Only so that a call that hangs is reported. */
const GIVE_UP_MS = 120_000;

const { identity, serverKey, publicKeyPath } = await exportedIdentity();
const epoch = performance.now();
const now = () => Math.round(performance.now() - epoch);

function chooser(name) {
  const random = seededRandom(`${SEED} ${name}`);
  return (least, most) => least + Math.floor(random() * (most - least + 1));
}

async function startReplica(t, number, redis, ledger) {
  const port = await closedPort();
  const args = [join(ROOT, 'tests/soak/replica.mjs'), number, port, ledger];
  const env = { ...process.env, MCTINY_IDENTITY: identity, REDIS_URL: redis.url };
  const launch = () => start(process.execPath, [...args, number ? 'native' : 'wasm'], { env });
  let running = await launch();
  t.after(() => running.stop('SIGKILL'));
  const link = await startLink(t, port);
  const restart = (signal) => async (ms) => {
    await running.stop(signal);
    await sleep(ms);
    running = await launch();
  };
  const between = (begin, end) => async (ms) => (begin(), await sleep(ms), end());
  const signal = (name) => () => process.kill(running.pid, name);
  return {
    address: `udp://127.0.0.1:${link.port}`,
    faults: {
      kill: restart('SIGKILL'),
      drain: restart('SIGTERM'),
      freeze: between(signal('SIGSTOP'), signal('SIGCONT')),
      slow: between(link.slow, link.mend),
      cut: between(link.cut, link.mend),
    },
  };
}

/** Each fault comes in turn, to a replica that has none. Two of these leave one replica healthy. */
async function makeTrouble(name, replicas, faults, isOver) {
  const choose = chooser(name);
  for (let turn = choose(0, 4); !isOver(); turn++) {
    await sleep(choose(1000, 5000));
    const healthy = [...replicas.keys()].filter(
      (i) => !faults.some(({ replica, to }) => replica === i && to === Infinity),
    );
    const replica = healthy[choose(0, 5) % healthy.length];
    const [kind, inflict] = Object.entries(replicas[replica].faults)[turn % 5];
    const fault = { kind, replica, from: now(), to: Infinity };
    faults.push(fault);
    await inflict(choose(2000, 12_000));
    fault.to = now();
  }
}

async function startTunnel(t, addresses) {
  const port = await closedPort();
  const args = [CLI, 'forward', publicKeyPath, ...addresses, '--listen', String(port)];
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'pipe'] });
  t.after(() => child.kill('SIGKILL'));
  await Promise.race([child.stdout, child.stderr].map((each) => once(each.resume(), 'data')));
  return port;
}

/** These give the answer's chunks, and throw unless it ends cleanly. */
async function* overFetch(client, { id, kind, path, up }, signal) {
  const body = kind === 'POST' ? Buffer.concat([...chunksOf(`${id} up`, up)]) : undefined;
  const response = await client.fetch(path, { method: body ? 'POST' : 'GET', body, signal });
  assert.equal(response.status, 200);
  yield* response.body;
}

async function* overTunnel(port, { id, path, up }, signal) {
  const socket = connectTcp({ port, host: '127.0.0.1', allowHalfOpen: true, signal });
  socket.write(
    `GET ${path} HTTP/1.1\r\nHost: soak\r\nConnection: upgrade\r\nUpgrade: bytes\r\n\r\n`,
  );
  socket.end(Buffer.concat([...chunksOf(`${id} up`, up)]));
  yield* socket.iterator({ destroyOnReturn: false });
}

/** The most bytes up and down, and the longest pause between calls. */
const KINDS = {
  GET: { up: 0, down: 4000, pauseMs: 200 },
  POST: { up: 100_000, down: 4000, pauseMs: 400 },
  download: { up: 0, down: 4_000_000, pauseMs: 3000 },
  tunnel: { up: 1_000_000, down: 1_000_000, pauseMs: 2000 },
};

async function makeCall(call, carry) {
  const check = checker(`${call.id} down`, call.down);
  try {
    for await (const chunk of carry(call, AbortSignal.timeout(GIVE_UP_MS))) {
      call.answeredAt ??= now();
      if (!check.add(chunk)) call.wrong = 'got a wrong byte';
      // A slow reader keeps a long transfer in flight for faults to hit.
      if (call.down > 100_000) await sleep(chunk.length / 2000);
    }
    if (!check.isWhole()) call.wrong ??= 'had a false clean end';
  } catch (error) {
    call.error = `${error.cause?.code ?? error.code} ${error.cause?.message ?? error.message}`;
  }
  call.endedAt = now();
}

/** It does not wait for one call before the next, so that a stalled call hides no others. */
async function keepCalling(name, kind, carry, calls, isOver) {
  const [choose, most, pending] = [chooser(name), KINDS[kind], []];
  while (!isOver()) {
    const [id, up, down] = [`${name}-${pending.length}`, choose(0, most.up), choose(1, most.down)];
    const call = { id, kind, up, down, path: `/${id}/${up}/${down}`, startedAt: now() };
    calls.push(call);
    pending.push(makeCall(call, carry));
    await sleep(choose(0, most.pauseMs));
  }
  await Promise.all(pending);
}

test('no wrong byte, false end, repeated POST, needless failure or long wait', async (t) => {
  const ledger = join(temporaryFolder(), 'ledger');
  writeFileSync(ledger, '');
  const redis = await startRedis(t);
  const replicas = await Promise.all([0, 1, 2].map((i) => startReplica(t, i, redis, ledger)));
  const addresses = replicas.map(({ address }) => address);
  const tunnel = await startTunnel(t, addresses);

  const before = now();
  (await connect(addresses[0], { serverKey, engine: 'wasm' })).close();
  const exchangeMs = now() - before;

  const [calls, faults, endsAt] = [[], [], now() + 1000 * SECONDS];
  const isOver = () => now() > endsAt;
  const callers = ['native', 'wasm'].flatMap((engine) => {
    const client = createClient(addresses, { serverKey, engine });
    t.after(() => client.close());
    const carry = (call, signal) => overFetch(client, call, signal);
    return ['GET', 'POST', 'download'].map((kind) => [`${engine}-${kind}`, kind, carry]);
  });
  callers.push(['tunnel', 'tunnel', (call, signal) => overTunnel(tunnel, call, signal)]);
  await Promise.all([
    ...callers.map((caller) => keepCalling(...caller, calls, isOver)),
    ...['first', 'second'].map((name) => makeTrouble(name, replicas, faults, isOver)),
  ]);

  const entries = readFileSync(ledger, 'utf8').trim().split('\n').map(JSON.parse);
  const findings = audit({ calls, entries, faults, longestWaitMs: FAILOVER_MS + exchangeMs });
  t.diagnostic(`seed ${SEED}: ${faults.length} faults; an exchange took ${exchangeMs} ms`);
  for (const kind of Object.keys(KINDS)) {
    const made = calls.filter((call) => call.kind === kind);
    const errors = made.flatMap(({ error }) => error ?? []);
    t.diagnostic(`${kind}: ${made.length} calls, of which ${errors.length} failed`);
    assert.ok(errors.length < made.length / 2, `most calls of ${kind} failed: ${errors.at(-1)}`);
  }
  assert.ok(
    findings.length === 0,
    `${findings.length} findings:\n${findings.slice(0, 40).join('\n')}`,
  );
});
