// node client-process.mjs URL KEY ENGINE COUNT AT_ONCE WARM_UP: connects, and prints the cost.
import { connect, loadServerKey } from 'mctiny';

const [url, keyPath, engine, ...numbers] = process.argv.slice(2);
const [count, atOnce, warmUp] = numbers.map(Number);
const options = { serverKey: await loadServerKey(keyPath), engine, timeoutMs: 300_000 };

async function connectMany(total) {
  let started = 0;
  async function lane() {
    while (started++ < total) (await connect(url, options)).close();
  }
  await Promise.all(Array.from({ length: atOnce }, lane));
}

await connectMany(warmUp);
const [startedAt, before] = [performance.now(), process.cpuUsage()];
await connectMany(count);
const { user, system } = process.cpuUsage(before);
console.log(
  JSON.stringify({
    cpuMs: (user + system) / 1000 / count,
    perSecond: (1000 * count) / (performance.now() - startedAt),
    peakMB: (process.resourceUsage().maxRSS * 1024) / 1e6,
  }),
);
