// What an exchange and a request cost the servers, and memory. Linux only: it reads /proc.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Core, generateKeyPair, loadWasmEngine } from '../support/internals.mjs';
import { ROOT } from '../../scripts/lib/shell.mjs';
import { binary, makeIdentity, output, start } from '../support/programs.mjs';
import { VirtualClient, World } from '../support/virtual.mjs';
import { alternate, column, measureParts, percentile, row } from './statistics.mjs';

const EXCHANGES = 100;
const SERVICE = join(ROOT, 'tests/bench/service-process.mjs');
const QUIET = { stdio: ['pipe', 'pipe', 'ignore'] };
const REQUESTER = join(ROOT, 'tests/bench/request-process.mjs');

async function measureResponder() {
  const rounds = (await output(binary('bench-responder'), [])).trim().split('\n');
  const [alone, batched, floor] = [0, 1, 2].map((i) =>
    rounds.map((line) => line.split(' ')[i] / 1000),
  );
  return { batched: row(batched, floor), unbatched: row(alone, floor) };
}

/** 971 of libsodium's boxes each way. */
async function floorMs() {
  const lines = (await output(binary('bench-responder'), ['floor'])).trim().split('\n');
  return percentile(lines.map(Number), 0.5) / 1000;
}

/** Of all threads, system calls included. */
function cpuMs(pid) {
  const nanoseconds = readdirSync(`/proc/${pid}/task`).map((task) =>
    Number(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8').split(' ')[0]),
  );
  return nanoseconds.reduce((sum, each) => sum + each) / 1e6;
}

const startProgram = ({ stateDir }, ...flags) =>
  start(
    binary('mctiny-server'),
    [stateDir, '127.0.0.1', '0', '--json', '--exit-with-stdin', ...flags],
    QUIET,
  );

const startService = ({ stateDir }, mode = 'default') =>
  start(process.execPath, [SERVICE, stateDir, mode], QUIET);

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

async function exchangeCost(starting, { publicKeyPath }, clients, manner = 'offload') {
  const { cpuMs: total, peakMB } = await under(starting, (port) =>
    output(binary('bench-load'), [publicKeyPath, port, clients, EXCHANGES, manner].map(String)),
  );
  return { ms: total / EXCHANGES, peakMB };
}

async function measureExchanges(identity, rounds) {
  const loads = {
    1: () => exchangeCost(startProgram(identity), identity, 1),
    10: () => exchangeCost(startProgram(identity), identity, 10),
    100: () => exchangeCost(startProgram(identity), identity, 100),
    plain: () => exchangeCost(startProgram(identity, '--no-offload'), identity, 10, 'plain'),
    serve: () => exchangeCost(startService(identity), identity, 10),
  };
  const rows = {};
  for (const [name, load] of Object.entries(loads)) {
    const [costs, floor] = await alternate({ rounds }, load, floorMs);
    rows[name] = row(column(costs, 'ms'), floor);
  }
  return rows;
}

/** A client and a server, in two processes. */
async function askMany(identity, mode, ...counts) {
  const { result, cpuMs: total } = await under(startService(identity, mode), (port) =>
    output(process.execPath, [REQUESTER, port, identity.publicKeyPath, mode, ...counts]),
  );
  const { perSecond, clientCpuUs, sent } = JSON.parse(result);
  return { perSecond, clientCpuUs, serverCpuUs: (1000 * total) / sent };
}

async function measureRequests(identity) {
  const steadily = (mode) => () => askMany(identity, mode, 15_000, 64);
  const [once, replayable, bare] = await alternate(
    { rounds: 3 },
    ...['default', 'replayable', 'bare'].map(steadily),
  );
  const rowOf = (ours, name, unit) => row(column(ours, name), column(bare, name), unit);
  return {
    runOnce: rowOf(once, 'perSecond', 'a second'),
    replayable: rowOf(replayable, 'perSecond', 'a second'),
    serverCpu: rowOf(once, 'serverCpuUs', 'µs'),
    clientCpu: rowOf(once, 'clientCpuUs', 'µs'),
  };
}

/** The cost of a long queue should grow no faster than its length. */
async function measureQueue(identity) {
  const atOnce = (count) => async () =>
    ((await askMany(identity, 'default', count, count)).clientCpuUs * count) / 1000;
  return row(...(await alternate({ rounds: 3 }, atOnce(65_000), atOnce(6500))));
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

export async function measure({ rounds = 11, only } = {}) {
  const identity = await makeIdentity();
  const parts = {
    responder: measureResponder,
    serverCpu: () => measureExchanges(identity, rounds),
    requests: () => measureRequests(identity),
    queuedRequestsCpu: () => measureQueue(identity),
    memory: async () => ({
      wasmHeapsMiB: await measureWasmHeap(),
      serverResidentMB: (await exchangeCost(startProgram(identity), identity, 100)).peakMB,
    }),
  };
  return measureParts(parts, only);
}
