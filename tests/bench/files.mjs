// Downloads from mctiny-server, beside Node's HTTPS and nginx with X25519MLKEM768, on loopback.
import { spawn } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { installCondaPackage } from '../../scripts/lib/tools.mjs';
import { closedPort } from '../support/ports.mjs';
import { startServer, temporaryFolder } from '../support/programs.mjs';
import { FILE, peer, publishedFile } from './file-scene.mjs';
import { row } from './statistics.mjs';

const NGINX_VERSION = '1.31.1';
const ROUNDS = 7;
const CROWD = 1000;
const HOST = '127.0.0.1';

async function startNginx({ folder, keyPath, certPath }) {
  const [prefix, port] = [temporaryFolder(), await closedPort()];
  const temporaries = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  for (const each of [folder, dirname(folder)]) chmodSync(each, 0o755);
  writeFileSync(
    join(prefix, 'nginx.conf'),
    `daemon off; master_process off; pid ${prefix}/pid; user nobody nogroup;
    events { worker_connections ${4 * CROWD}; }
    http {
      access_log off; ${temporaries.map((name) => `${name}_temp_path ${prefix};`).join(' ')}
      server {
        listen ${HOST}:${port} ssl; root ${folder};
        ssl_certificate ${certPath}; ssl_certificate_key ${keyPath};
        ssl_protocols TLSv1.3; ssl_ecdh_curve X25519MLKEM768;
      }
    }`,
  );
  const program = join(installCondaPackage('nginx', NGINX_VERSION), 'nginx');
  const args = ['-p', prefix, '-c', 'nginx.conf', '-e', join(prefix, 'log')];
  const child = spawn(program, args, { stdio: 'inherit' });
  await sleep(500);
  return { port, pid: child.pid, stop: () => child.kill() };
}

/** Each gives its process, and what a client needs. */
function servers(scene) {
  const secure = (server) => ({
    ...server,
    target: { urls: [`https://${HOST}:${server.port}`], certPath: scene.certPath },
  });
  const node = async (highWaterMark) =>
    secure(await peer({ role: 'https', host: HOST, ...scene, highWaterMark }));
  return {
    async ours() {
      const server = await startServer(scene.stateDir, { flags: ['--files', scene.store] });
      return { ...server, target: { urls: [server.url], publicKeyPath: scene.publicKeyPath } };
    },
    node: () => node(undefined),
    nodeWithLargeReads: () => node(2 ** 20),
    nginx: async () => secure(await startNginx(scene)),
  };
}

const cpuNs = (pid) =>
  readdirSync(`/proc/${pid}/task`)
    .map((task) =>
      Number(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8').split(' ')[0]),
    )
    .reduce((sum, each) => sum + each);

async function measureRates(scene) {
  const rivals = [];
  for (const [name, start] of Object.entries(servers(scene))) {
    const server = await start();
    const client = await peer({ role: 'whole', path: FILE, ...server.target });
    rivals.push({ name, server, client, rates: [], costs: [] });
  }
  for (let round = -1; round < ROUNDS; round++) {
    for (const { server, client, rates, costs } of rivals) {
      const before = cpuNs(server.pid);
      process.kill(client.pid, 'SIGUSR2');
      const { bytes, ms } = await client.nextLine();
      if (bytes !== scene.size) throw new Error(`${bytes} bytes came`);
      if (round >= 0)
        (rates.push(bytes / ms / 1000), costs.push((cpuNs(server.pid) - before) / bytes));
    }
  }
  await Promise.all(rivals.flatMap(({ server, client }) => [server.stop(), client.stop()]));
  const [ours, ...peers] = rivals;
  const rows = (measure, unit) =>
    Object.fromEntries(
      peers.map((each) => [each.name, { ...row(ours[measure], each[measure]), unit }]),
    );
  return { fileRate: rows('rates', 'MB/s'), fileServerCpu: rows('costs', 'ns/B') };
}

const residentMb = (pid) =>
  Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

/** What waits in the kernel's queues of the sockets on the server's port. */
function queuedMb(port) {
  const lines = ['tcp', 'udp'].flatMap((kind) =>
    readFileSync(`/proc/net/${kind}`, 'utf8').trim().split('\n').slice(1),
  );
  const queues = lines
    .map((line) => line.trim().split(/\s+/))
    .filter(([, local]) => parseInt(local.split(':')[1], 16) === port)
    .flatMap((fields) => fields[4].split(':'));
  return queues.reduce((sum, hex) => sum + parseInt(hex, 16), 0) / 2 ** 20;
}

async function measureCrowd(start) {
  const server = await start();
  const crowdOf = (size) => peer({ role: 'crowd', path: FILE, size, ...server.target });
  await (await crowdOf(1)).stop();
  const beforeMb = residentMb(server.pid);
  const crowd = await crowdOf(CROWD);
  const result = {
    beforeMb,
    growthMb: residentMb(server.pid) - beforeMb,
    socketsMb: queuedMb(server.port),
  };
  await Promise.all([crowd.stop(), server.stop()]);
  return result;
}

export async function measure() {
  const scene = await publishedFile(300e6);
  const rates = await measureRates(scene);
  const { ours, node, nginx } = servers(scene);
  const fileCrowd = {};
  for (const [name, start] of Object.entries({ mctiny: ours, node, nginx }))
    fileCrowd[name] = await measureCrowd(start);
  return { ...rates, fileCrowd };
}
