// A stream between two processes: its speed beside TLS's, its first response, and its memory.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls, createSecureContext } from 'node:tls';
import { fileURLToPath } from 'node:url';
import createSodium from 'libsodium';
import { createClient, loadServerKey } from 'mctiny';
import { makeCertificate } from '../support/certificate.mjs';
import { makeIdentity } from '../support/programs.mjs';
import { ROUND_TRIP_MS, startSlowPath } from './slow-path.mjs';
import { alternate, column, measureParts, percentile, repeat, row } from './statistics.mjs';

const CHUNK = 65_536;
const CHUNKS = { native: 4096, wasm: 1024 };
const ROUNDS = 11;
const WARM_UP_ROUNDS = 4;
const IDLE_STREAMS = 5000;

const median = (samples) => percentile(samples, 0.5);
const medians = (rounds) =>
  Object.fromEntries(
    Object.keys(rounds[0]).map((name) => [name, median(rounds.map((round) => round[name]))]),
  );

async function startPeer({ stateDir, serverKey, key, cert }, engine) {
  const script = fileURLToPath(new URL('stream-peer.mjs', import.meta.url));
  const settings = JSON.stringify({ stateDir, engine, key: String(key), cert: String(cert) });
  const child = spawn(process.execPath, ['--expose-gc', script, settings], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);
  const { port, tlsPort } = await next();
  const client = createClient(`udp://127.0.0.1:${port}`, { serverKey, engine });
  return {
    port,
    tlsPort,
    client,
    usage: (line = '') => (child.stdin.write(`${line}\n`), next()),
    stop: () => (client.close(), child.stdin.end()),
  };
}

async function openTls(port, cert, options) {
  const socket = connectTls({ host: '127.0.0.1', port, ca: cert, ...options }).setNoDelay();
  await once(socket, 'secureConnect');
  return socket;
}

async function fetchChunks(socket, chunks) {
  let bytes = 0;
  socket.on('data', ({ length }) => (bytes += length));
  socket.write(new Uint8Array(Uint32Array.of(chunks).buffer));
  await once(socket, 'end');
  assert.equal(bytes, chunks * CHUNK + 1);
}

/** Gives MB per second of wall clock, and per second of both processes' CPU. */
async function download(peer, socket, chunks) {
  const cpuUs = async () =>
    (await peer.usage()).cpuUs + process.cpuUsage().user + process.cpuUsage().system;
  const [cpuBefore, startedAt] = [await cpuUs(), performance.now()];
  await fetchChunks(socket, chunks);
  const wallUs = (performance.now() - startedAt) * 1000;
  const bytes = chunks * CHUNK;
  return { perSecond: bytes / wallUs, perCpuSecond: bytes / ((await cpuUs()) - cpuBefore) };
}

async function measureBulk(peer, { cert }) {
  const probe = await openTls(peer.tlsPort, cert);
  assert.equal(probe.getEphemeralKeyInfo().name, 'X25519MLKEM768');
  assert.match(probe.getCipher().name, /^TLS_AES_\d+_GCM/);
  probe.destroy();
  const chaCha = { ciphers: 'TLS_CHACHA20_POLY1305_SHA256' };
  const [stream, tls, tlsChaCha] = await alternate(
    { rounds: ROUNDS, warmUp: WARM_UP_ROUNDS },
    async () => download(peer, await peer.client.openSocket(), CHUNKS.native),
    async () => download(peer, await openTls(peer.tlsPort, cert), CHUNKS.native),
    async () => download(peer, await openTls(peer.tlsPort, cert, chaCha), CHUNKS.native),
  );
  const rowOf = (theirs, name) => row(column(stream, name), column(theirs, name), 'MB/s');
  return {
    rate: rowOf(tls, 'perSecond'),
    perCore: rowOf(tls, 'perCpuSecond'),
    sameCipher: rowOf(tlsChaCha, 'perSecond'),
  };
}

/** From asking for a connection to the first byte of the answer. The client has its session. */
async function measureFirstReply(peer, { cert }) {
  async function millisecondsOf(open) {
    const startedAt = performance.now();
    const socket = await open();
    socket.write(Buffer.alloc(4));
    await once(socket, 'data');
    const elapsed = performance.now() - startedAt;
    await once(socket.resume(), 'close');
    return elapsed;
  }
  // Node would otherwise parse the certificate for each connection.
  const secureContext = createSecureContext({ ca: cert });
  const samples = await alternate(
    { rounds: 600, warmUp: 900 },
    () => millisecondsOf(() => peer.client.openSocket()),
    () => millisecondsOf(() => openTls(peer.tlsPort, cert, { secureContext })),
  );
  return row(...samples);
}

/** One end's work, in libsodium.js's own heap with no copy. */
async function bareSecretstream() {
  const sodium = await createSodium({ getRandomValue: () => 0 });
  sodium._sodium_init();
  const [state, zeros, out] = [64, CHUNK, CHUNK + 17].map((length) => sodium._malloc(length));
  sodium._crypto_secretstream_xchacha20poly1305_init_pull(state, zeros, zeros);
  return (chunks) => {
    const startedAt = performance.now();
    for (let i = 0; i < chunks; i++)
      sodium._crypto_secretstream_xchacha20poly1305_push(
        state,
        out,
        0,
        zeros,
        CHUNK,
        0,
        0,
        0,
        0,
        0,
      );
    return (chunks * CHUNK) / 1000 / (performance.now() - startedAt);
  };
}

async function measureWasm(peer) {
  const push = await bareSecretstream();
  const samples = await alternate(
    { rounds: ROUNDS, warmUp: WARM_UP_ROUNDS },
    async () => (await download(peer, await peer.client.openSocket(), CHUNKS.wasm)).perSecond,
    () => push(CHUNKS.wasm),
  );
  return row(...samples, 'MB/s');
}

async function measureFirstResponse(peer, { serverKey, cert }) {
  const [port, tlsPort] = await Promise.all([peer.port, peer.tlsPort].map(startSlowPath));
  const resume = await peer.client.save();
  async function roundTrips(open) {
    const startedAt = performance.now();
    const socket = (await open()).on('error', () => {});
    socket.write(Buffer.alloc(4));
    await once(socket, 'data');
    return (performance.now() - startedAt) / ROUND_TRIP_MS;
  }
  const rounds = await repeat(3, async () => {
    const client = createClient(`udp://127.0.0.1:${port}`, { serverKey, resume });
    const stream = await roundTrips(() => client.openSocket()).finally(() => client.close());
    return { stream, tls: await roundTrips(() => openTls(tlsPort, cert)) };
  });
  return medians(rounds);
}

/** The growth of a new server's resident memory. The kernel's sockets are not in it. */
async function measureIdle(peer) {
  await fetchChunks(await peer.client.openSocket(), 0);
  const before = await peer.usage('collect');
  const open = async () => (await peer.client.openSocket()).on('error', () => {});
  const startedAt = performance.now();
  await Promise.all(Array.from({ length: 50 }, () => repeat(IDLE_STREAMS / 50, open)));
  const openedPerSecond = IDLE_STREAMS / ((performance.now() - startedAt) / 1000);
  while ((await peer.usage()).open < IDLE_STREAMS) await sleep(10);
  const { rss } = await peer.usage('collect');
  return { kBEach: (rss - before.rss) / IDLE_STREAMS / 1000, openedPerSecond };
}

export async function measure({ only } = {}) {
  const { stateDir, publicKeyPath } = await makeIdentity();
  const keys = {
    stateDir,
    serverKey: await loadServerKey(publicKeyPath),
    ...(await makeCertificate()),
  };
  async function withPeer(engine, measureOn) {
    const peer = await startPeer(keys, engine);
    return measureOn(peer, keys).finally(peer.stop);
  }
  const parts = {
    stream: () => withPeer('native', measureBulk),
    streamFirstReply: () => withPeer('native', measureFirstReply),
    streamWasm: () => withPeer('wasm', measureWasm),
    streamRoundTrips: () => withPeer('native', measureFirstResponse),
    idleStreams: () => withPeer('native', measureIdle),
  };
  return measureParts(parts, only);
}
