// node replica.mjs NUMBER PORT LEDGER ENGINE: a replica that writes down all that reaches it.
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { redisCookieKeys, serve } from 'mctiny/server';
import { checker, chunksOf } from './ledger.mjs';

const [number, port, ledger, engine] = process.argv.slice(2);
/** At once, since the process may be killed at any moment. */
const record = (entry) =>
  appendFileSync(ledger, `${JSON.stringify({ replica: Number(number), ...entry })}\n`);

/** The path is /ID/BYTES UP/BYTES DOWN. Gives what checks and records the upload. */
function arrive(request) {
  const [, id, up, down] = request.url.split('/');
  const check = checker(`${id} up`, Number(up));
  record({ id, event: 'arrived' });
  return {
    id,
    down: Number(down),
    onData: (chunk) => check.add(chunk) || record({ id, event: 'wrong byte' }),
    onEnd: () => record({ id, event: check.isWhole() ? 'whole' : 'false end' }),
  };
}

const http = createServer((request, response) => {
  const { id, down, onData, onEnd } = arrive(request);
  request.on('data', onData).on('end', async () => {
    onEnd();
    if (request.method === 'POST') await sleep(50);
    pipeline(Readable.from(chunksOf(`${id} down`, down)), response).catch(() => {});
  });
});

// A tunnel has no framing of its own, so only the stream's end tells whole from cut short.
http.on('upgrade', (request, socket, head) => {
  const { id, down, onData, onEnd } = arrive(request);
  onData(head);
  socket
    .on('data', onData)
    .on('end', onEnd)
    .on('error', () => {});
  // As over TCP, the caller learns that its upload arrived only from an end that comes after it.
  const sent = pipeline(Readable.from(chunksOf(`${id} down`, down)), socket, { end: false });
  Promise.all([sent, once(socket, 'end')]).then(
    () => socket.end(),
    () => socket.destroy(),
  );
});

const server = await serve({
  identity: process.env.MCTINY_IDENTITY,
  cookieKeys: redisCookieKeys(new Redis(process.env.REDIS_URL)),
  engine,
  port: Number(port),
  onStream: (socket) => http.emit('connection', socket),
  onError: (error) => error.code === 'KEY_STORE' && record({ event: 'alarm', why: error.message }),
});
console.log(JSON.stringify({ port: server.port }));

process.stdin.resume().on('end', () => process.exit());
process.once('SIGTERM', async () => {
  await server.close({ drainMs: 5000 });
  process.exit();
});
