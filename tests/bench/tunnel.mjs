// `forward` and `expose` beside `ssh -L` and sshd of OpenSSH 10, to one target. It reads Linux's /proc.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { installCondaPackage } from '../../scripts/lib/tools.mjs';
import { closedPort } from '../support/ports.mjs';
import { CLI, makeIdentity, output, start, temporaryFolder } from '../support/programs.mjs';
import { openProxy } from '../support/proxy.mjs';
import { makeClientKey } from '../tunnel/client-key.mjs';
import { ROUND_TRIP_MS, startSlowPath } from './slow-path.mjs';
import { alternate, column, measureParts, repeat, row } from './statistics.mjs';

const OPENSSH_VERSION = '10.5p1';
const KEY_EXCHANGE = 'mlkem768x25519-sha256';
const CHUNK = Buffer.alloc(65_536);
const READ_BUFFER = Buffer.alloc(2 ** 20);
const BULK_CHUNKS = 4096;
const CONNECTIONS = 300;
const LOOPBACK = '127.0.0.1';

/** It reads a count, sends that many chunks and one byte more, and closes. */
async function startTarget() {
  const server = createServer({ noDelay: true }, (socket) => {
    socket.on('error', () => {});
    socket.once('data', async (request) => {
      for (let left = request.readUInt32LE(); left > 0; left--)
        if (!socket.write(CHUNK)) await once(socket, 'drain');
      socket.end('.');
    });
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return server.unref().address().port;
}

/** Resolves to the milliseconds until the first byte. */
async function fetchChunks({ port }, chunks) {
  const startedAt = performance.now();
  let [bytes, firstMs] = [0];
  const callback = (length) => {
    firstMs ??= performance.now() - startedAt;
    bytes += length;
  };
  const socket = connect({
    port,
    host: LOOPBACK,
    noDelay: true,
    onread: { buffer: READ_BUFFER, callback },
  });
  socket.write(new Uint8Array(Uint32Array.of(chunks).buffer));
  await once(socket, 'close');
  assert.equal(bytes, chunks * CHUNK.length + 1);
  return firstMs;
}

const inProc = (...parts) => readFileSync(join('/proc', ...parts.map(String)), 'utf8');

/** Of every thread of these processes, and of their descendants. */
function cpuMsOf(pids) {
  let sum = 0;
  for (const pid of pids) {
    for (const task of readdirSync(`/proc/${pid}/task`)) {
      sum += parseInt(inProc(pid, 'task', task, 'schedstat')) / 1e6;
      sum += cpuMsOf(inProc(pid, 'task', task, 'children').match(/\d+/g) ?? []);
    }
  }
  return sum;
}

/** `via` gives the port by which the client reaches the server's. */
async function startOurs(target, via) {
  const [{ stateDir, publicKeyPath }, { keyPath, clientsPath }] = await Promise.all([
    makeIdentity(),
    makeClientKey(),
  ]);
  const mctiny = (...args) =>
    start(process.execPath, [CLI, ...args, '--listen', '0', '--json'], {
      stdio: ['ignore', 'pipe', 'ignore'],
    });
  const expose = await mctiny(
    'expose',
    stateDir,
    '--clients',
    clientsPath,
    '--service',
    `db=${target}`,
    '--allow',
    'db=*',
  );
  const port = await via(expose.port);
  const cleanUps = [];
  const after = (cleanUp) => cleanUps.push(cleanUp);
  if (port !== expose.port) await openProxy({ after }, expose.port, { port });
  const forward = await mctiny(
    'forward',
    publicKeyPath,
    `${LOOPBACK}:${port}`,
    '--client-key',
    keyPath,
    '--service',
    'db',
  );
  async function stop() {
    await forward.stop();
    await expose.stop();
    for (const cleanUp of cleanUps) cleanUp();
  }
  return { port: forward.port, pids: [forward.pid, expose.pid], stop };
}

async function startOpenSsh(target, via, ...flags) {
  const bin = installCondaPackage('openssh', OPENSSH_VERSION);
  const key = join(temporaryFolder(), 'key');
  await output(join(bin, 'ssh-keygen'), ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
  async function startUntil(words, program, args, settings) {
    // As root, sshd would need a user and a folder of its own.
    const user =
      process.getuid() === 0 ? ['unshare', '--user', '--map-user=65534', '--map-group=65534'] : [];
    const [first, ...rest] = [
      ...user,
      join(bin, program),
      ...args,
      ...settings.map((each) => `-o${each}`),
    ];
    const child = spawn(first, rest, { stdio: ['ignore', 'ignore', 'pipe'] });
    const lines = [];
    for await (const line of createInterface(child.stderr))
      if (lines.push(line) && line.includes(words)) break;
    assert.ok(lines.at(-1)?.includes(words), lines.join('\n'));
    child.stderr.resume();
    return child;
  }
  const [sshdPort, port] = [await closedPort(), await closedPort()];
  const sshd = await startUntil(
    'listening',
    'sshd',
    ['-D', '-e', '-f', '/dev/null', '-h', key],
    [
      `ListenAddress=${LOOPBACK}:${sshdPort}`,
      `AuthorizedKeysFile=${key}.pub`,
      ...['StrictModes=no', 'PasswordAuthentication=no', 'PidFile=none'],
    ],
  );
  const forwarding = ['-N', '-L', `${LOOPBACK}:${port}:${LOOPBACK}:${target}`];
  const login = ['-F', 'none', '-i', key, '-p', String(await via(sshdPort)), ...flags, LOOPBACK];
  const ssh = await startUntil(
    'forwarding',
    'ssh',
    [...forwarding, ...login],
    [
      `KexAlgorithms=${KEY_EXCHANGE}`,
      ...['StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null', 'BatchMode=yes'],
      ...['PermitLocalCommand=yes', 'LocalCommand=echo forwarding >&2'],
    ],
  ).catch((error) => (sshd.kill(), Promise.reject(error)));
  return { port, pids: [ssh.pid, sshd.pid], stop: () => (ssh.kill(), sshd.kill()) };
}

/** Gives the samples of ours, and then of OpenSSH's. */
async function compare(plan, sample, { via = (port) => port, flags = [] } = {}) {
  const target = await startTarget();
  const tunnels = [await startOpenSsh(target, via, ...flags)];
  try {
    tunnels.unshift(await startOurs(target, via));
    return await alternate(plan, ...tunnels.map((tunnel) => () => sample(tunnel)));
  } finally {
    await Promise.all(tunnels.map(({ stop }) => stop()));
  }
}

async function tunnelRoundTrips() {
  async function sample(tunnel) {
    const firstMs = await fetchChunks(tunnel, 0);
    await sleep(ROUND_TRIP_MS);
    return firstMs / ROUND_TRIP_MS;
  }
  return row(...(await compare({ rounds: 7, warmUp: 1 }, sample, { via: startSlowPath })), 'trips');
}

async function tunnelConnectionCpu() {
  async function sample(tunnel) {
    const before = cpuMsOf(tunnel.pids);
    await repeat(CONNECTIONS, () => fetchChunks(tunnel, 0));
    // The last spare is still being replaced.
    await sleep(50);
    return (cpuMsOf(tunnel.pids) - before) / CONNECTIONS;
  }
  return row(...(await compare({ rounds: 7, warmUp: 5 }, sample)));
}

async function measureBulk(...flags) {
  async function sample(tunnel) {
    const [before, startedAt] = [cpuMsOf(tunnel.pids), performance.now()];
    await fetchChunks(tunnel, BULK_CHUNKS);
    const kB = (BULK_CHUNKS * CHUNK.length) / 1000;
    return {
      rate: kB / (performance.now() - startedAt),
      perCore: kB / (cpuMsOf(tunnel.pids) - before),
    };
  }
  const samples = await compare({ rounds: 5, warmUp: 1 }, sample, { flags });
  const rowOf = (name) => row(...samples.map((each) => column(each, name)), 'MB/s');
  return { rate: rowOf('rate'), perCore: rowOf('perCore') };
}

export const measure = ({ only }) =>
  measureParts(
    {
      tunnelRoundTrips,
      tunnelConnectionCpu,
      tunnelBulk: () => measureBulk(),
      tunnelBulkAes: () => measureBulk('-c', 'aes256-gcm@openssh.com'),
    },
    only,
  );
