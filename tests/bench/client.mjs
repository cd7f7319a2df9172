// What connect costs a Node process, alone and in a crowd. Every sample is a process of its own.
import { join } from 'node:path';
import { makeIdentity, output, ROOT, startServer } from '../support/programs.mjs';
import { alternate, measureParts, row } from './statistics.mjs';

const SCRIPT = join(ROOT, 'tests/bench/client-process.mjs');

export async function measure({ rounds = 7, crowd = 1000, only } = {}) {
  const { stateDir, publicKeyPath } = await makeIdentity();
  const server = await startServer(stateDir);

  async function cost({ engine = 'native', count, atOnce = 1, warmUp = 0 }) {
    const args = [server.url, publicKeyPath, engine, count, atOnce, warmUp].map(String);
    return JSON.parse(await output(process.execPath, [SCRIPT, ...args], { timeout: 600_000 }));
  }

  async function connectCpu() {
    const on = (engine) => async () => (await cost({ engine, count: 25, warmUp: 15 })).cpuMs;
    return row(...(await alternate({ rounds }, on('wasm'), on('native'))));
  }

  async function connectCrowd() {
    const few = await cost({ count: crowd / 2, atOnce: 4 });
    const { perSecond, peakMB } = await cost({ count: crowd, atOnce: crowd });
    return { peakMB, perSecond, fourAtOnce: few.perSecond, ratio: perSecond / few.perSecond };
  }

  async function wasmBurst() {
    const burst = async (count) => (await cost({ engine: 'wasm', count, atOnce: count })).cpuMs;
    const [small, large] = [await burst(crowd / 40), await burst(crowd / 4)];
    return { smallCpuMs: small, largeCpuMs: large, ratio: large / small };
  }

  return measureParts({ connectCpu, connectCrowd, wasmBurst }, only).finally(() => server.stop());
}
