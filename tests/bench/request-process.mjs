// node request-process.mjs PORT KEY MODE COUNT AT_ONCE: sends requests of 1 kB, and prints their cost.
import assert from 'node:assert/strict';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, loadServerKey } from 'mctiny';

const WARM_UP = 5000;
const [port, keyPath, mode, ...numbers] = process.argv.slice(2);
const [count, atOnce] = numbers.map(Number);

/** No cryptography and no resending: loopback keeps the order, and has room for 64. */
async function connectBare() {
  const socket = createSocket('udp4');
  const waiting = [];
  socket.on('message', (reply) => waiting.shift()(reply)).connect(Number(port), '127.0.0.1');
  await once(socket, 'connect');
  return {
    request: (datagram) => new Promise((resolve) => (waiting.push(resolve), socket.send(datagram))),
    close: () => socket.close(),
  };
}

const serverKey = await loadServerKey(keyPath);
const session = await (mode === 'bare'
  ? connectBare()
  : connect(`udp://127.0.0.1:${port}`, { serverKey, engine: 'native' }));
const payload = new Uint8Array(1024);

async function ask(total, lanes) {
  let started = 0;
  async function lane() {
    while (started++ < total) assert.equal((await session.request(payload)).length, payload.length);
  }
  await Promise.all(Array.from({ length: lanes }, lane));
}

await ask(WARM_UP, 64);
const [startedAt, before] = [performance.now(), process.cpuUsage()];
await ask(count, atOnce);
const { user, system } = process.cpuUsage(before);
const perSecond = (1000 * count) / (performance.now() - startedAt);
console.log(
  JSON.stringify({ perSecond, clientCpuUs: (user + system) / count, sent: WARM_UP + count }),
);
session.close();
