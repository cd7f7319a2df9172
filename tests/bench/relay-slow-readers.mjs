// The relay's resident memory with clients that write and never read. The upstream echoes, which is
// the worst case: no McTiny reply is larger than its query. Needs Linux, for /proc.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { startRelay } from '../support/programs.mjs';

const DATAGRAM_BYTES = 1232;
const MAX_OFFERED_BYTES = 32 * 2 ** 20; // for each client
const DEADLINE_MS = 60_000;
const STILL_MS = 1000;

const frame = Buffer.alloc(2 + DATAGRAM_BYTES);
frame.writeUInt16BE(DATAGRAM_BYTES);
const message = Buffer.concat(Array(50).fill(frame));

const mebibytes = (bytes) => Math.round((bytes / 2 ** 20) * 10) / 10;

async function residentBytes(pid) {
  const status = await readFile(`/proc/${pid}/status`, 'utf8');
  return Number(/^VmRSS:\s+(\d+) kB/m.exec(status)[1]) * 1024;
}

async function relayedBytes(url) {
  const metrics = await (await fetch(new URL('metrics', url))).text();
  return Number(/^mctiny_relay_upstream_sent_bytes_total\S* (\d+)/m.exec(metrics)[1]);
}

async function open(url, sockets) {
  const socket = new WebSocket(url.replace('http', 'ws'));
  sockets.push(socket);
  await once(socket, 'open');
  return socket;
}

function writeWithoutReading(socket) {
  let offered = 0;
  const writeNext = (error) => {
    if (error || offered >= MAX_OFFERED_BYTES) return;
    offered += message.length;
    socket.send(message, (error) => setImmediate(writeNext, error));
  };
  socket.pause();
  writeNext();
}

/** Samples the relay until it has stopped taking data. */
async function watchUntilStill(pid, url) {
  const deadline = performance.now() + DEADLINE_MS;
  let peak = 0;
  let relayed = 0;
  let movedAt = performance.now();
  while (performance.now() - movedAt < STILL_MS) {
    if (performance.now() > deadline) throw new Error('the relay never pushed back');
    await sleep(100);
    peak = Math.max(peak, await residentBytes(pid));
    const now = await relayedBytes(url);
    if (now !== relayed) [relayed, movedAt] = [now, performance.now()];
  }
  return { peak, relayed };
}

export async function measure({ clients = 200 } = {}) {
  const upstream = createSocket('udp4');
  upstream.on('message', (datagram, peer) => upstream.send(datagram, peer.port, peer.address));
  await once(upstream.bind(0, '127.0.0.1'), 'listening');
  let relay;
  const sockets = [];
  try {
    relay = await startRelay(upstream.address().port);
    const { url } = relay;
    const before = await residentBytes(relay.pid);
    for (let i = 0; i < clients; i++) await open(url, sockets);
    sockets.forEach(writeWithoutReading);
    const { peak, relayed } = await watchUntilStill(relay.pid, url);

    // A client that does read must still be served.
    const reader = await open(url, sockets);
    reader.send(frame);
    await once(reader, 'message', { signal: AbortSignal.timeout(5000) });

    return {
      clients,
      residentBeforeMiB: mebibytes(before),
      residentDuringMiB: mebibytes(peak),
      residentPerClientKiB: Math.round((peak - before) / clients / 1024),
      onOfferMiB: mebibytes(clients * MAX_OFFERED_BYTES),
      relayedBeforePushBackMiB: mebibytes(relayed),
    };
  } finally {
    for (const socket of sockets) socket.terminate();
    await relay?.stop();
    upstream.close();
  }
}
