// What an exchange and a request cost the servers, and memory. Linux only: it reads /proc.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Core, generateKeyPair, loadWasmEngine } from '../support/internals.mjs';
import { ROOT } from '../../scripts/lib/shell.mjs';
import { binary, output, start, temporaryFolder } from '../support/programs.mjs';
import { inTurn, releaseRoot } from '../support/release.mjs';
import { VirtualClient, World } from '../support/virtual.mjs';
import { row } from './statistics.mjs';

const EXCHANGES = 100;
const SERVICE = join(ROOT, 'tests/bench/service-process.mjs');
const QUIET = { stdio: ['pipe', 'pipe', 'ignore'] };
const REQUESTER = join(ROOT, 'tests/bench/request-process.mjs');

async function measureResponder() {
  const rounds = (await output(binary('bench-responder'), [])).trim().split('\n');
  const column = (index) => rounds.map((line) => line.split(' ')[index] / 1000);
  return { responder: row(column(1), column(2)), responderUnbatched: row(column(0), column(2)) };
}

/** Of all threads, system calls included. */
function cpuMs(pid) {
  const nanoseconds = readdirSync(`/proc/${pid}/task`).map((task) =>
    Number(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8').split(' ')[0]),
  );
  return nanoseconds.reduce((sum, each) => sum + each) / 1e6;
}

/** Each release keeps its cookie keys in its own way, so each server gets a copy of the directory. */
function copyOf({ stateDir }) {
  const copy = join(temporaryFolder(), 'state');
  execFileSync('cp', ['-a', stateDir, copy]);
  return copy;
}

const startProgram = (root, identity, flags = []) =>
  start(
    join(root, 'build/bin/mctiny-server'),
    [copyOf(identity), '127.0.0.1', '0', '--json', '--exit-with-stdin', ...flags],
    QUIET,
  );

const startService = (root, identity, mode = 'default') =>
  start(process.execPath, [SERVICE, root, copyOf(identity), mode], QUIET);

/** Runs `load` on a new server, and gives its result with the server's CPU time and peak memory. */
async function under(starting, load) {
  const { pid, port, stop } = await starting;
  try {
    const before = cpuMs(pid);
    const result = await load(port);
    const [, peakKiB] = readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/);
    return { result, cpuMs: cpuMs(pid) - before, peakMB: (peakKiB * 1024) / 1e6 };
  } finally {
    await stop();
  }
}

async function measureExchanges(identity, rounds) {
  let serverResidentMB = 0;
  async function cost(starting, clients, manner) {
    const count = Math.max(EXCHANGES, clients);
    const { cpuMs: total, peakMB } = await under(starting, (port) =>
      output(
        binary('bench-load'),
        [identity.publicKeyPath, port, clients, count, manner].map(String),
      ),
    );
    return { ms: total / count, peakMB };
  }
  async function programRow(clients, manner) {
    const sample = async (root) => {
      const flags = manner === 'plain' ? ['--no-offload'] : [];
      const { ms, peakMB } = await cost(startProgram(root, identity, flags), clients, manner);
      if (root === ROOT) serverResidentMB = Math.max(serverResidentMB, peakMB);
      return ms;
    };
    return row(...(await inTurn(rounds, sample)));
  }

  const serverCpu = {};
  for (const clients of [1, 10, 100]) serverCpu[clients] = await programRow(clients, 'offload');
  const serverCpuPlain = await programRow(10, 'plain');
  const [service, program] = [[], []];
  for (let round = 0; round < rounds; round++) {
    service.push((await cost(startService(ROOT, identity), 10, 'offload')).ms);
    program.push((await cost(startProgram(ROOT, identity), 10, 'offload')).ms);
  }
  return { serverCpu, serverCpuPlain, serveCpu: row(service, program), serverResidentMB };
}

/** A release's own client and serve(), in two processes. */
async function askMany(root, identity, mode, ...counts) {
  const { result, cpuMs: total } = await under(startService(root, identity, mode), (port) =>
    output(process.execPath, [REQUESTER, root, port, identity.publicKeyPath, ...counts]),
  );
  const { perSecond, clientCpuUs, sent } = JSON.parse(result);
  return { perSecond, clientCpuUs, serverCpuUs: (1000 * total) / sent };
}

async function measureRequests(identity, rounds) {
  const steadily = (root, mode) => askMany(root, identity, mode, 15_000, 64);
  const atOnce = async (count) =>
    ((await askMany(ROOT, identity, 'default', count, count)).clientCpuUs * count) / 1000;
  const sides = await inTurn(rounds, steadily);
  const [once, replayable, many, few] = [[], [], [], []];
  for (let round = 0; round < rounds; round++) {
    once.push((await steadily(ROOT)).perSecond);
    replayable.push((await steadily(ROOT, 'replayable')).perSecond);
    many.push(await atOnce(65_000));
    few.push(await atOnce(6500));
  }
  const rowOf = (name, unit) => ({
    ...row(...sides.map((side) => side.map((each) => each[name]))),
    unit,
  });
  return {
    requests: rowOf('perSecond', 'a second'),
    runOnce: { ...row(once, replayable), unit: 'a second' },
    queuedRequestsCpu: row(many, few),
    requestCpu: { server: rowOf('serverCpuUs', 'µs'), client: rowOf('clientCpuUs', 'µs') },
  };
}

/** One instance makes a key, runs the client and decapsulates. The server's side runs natively. */
async function measureWasmHeap() {
  const world = await World.create('native');
  const core = new Core(await loadWasmEngine());
  const oneTimeKey = core.withSeed((seed) => core.run(generateKeyPair(core, seed)));
  const client = new VirtualClient({ ...world, core, oneTimeKey }, { mode: 'hybrid' });
  world.run(client);
  client.finish();
  return core.engine.heaps().reduce((sum, heap) => sum + heap.length, 0) / 2 ** 20;
}

export async function measure({ rounds = 9 } = {}) {
  // Today's code opens the last release's directory, and not the other way round.
  const stateDir = join(temporaryFolder(), 'state');
  const master = join(releaseRoot(), 'build/bin/mctiny-master');
  const identity = { stateDir, ...JSON.parse(await output(master, ['--json', stateDir])) };
  const { serverResidentMB, ...exchanges } = await measureExchanges(identity, rounds);
  return {
    ...(await measureResponder()),
    ...exchanges,
    ...(await measureRequests(identity, rounds)),
    memory: { wasmHeapsMiB: await measureWasmHeap(), serverResidentMB },
  };
}
