// Back-to-back exchanges beside a TCP download, through a 10 Mbit/s tbf on a router between two hosts.
// The three are network namespaces of this run's own, so it needs root and iproute2.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { binary, makeIdentity, output, ROOT, run, start } from '../support/programs.mjs';

const LINK_BYTES_PER_SECOND = 10e6 / 8;
const SECONDS = 8;
const TCP_ALGORITHMS = ['cubic', 'bbr'];
const QUEUE_MS = [20, 50, 200];
const TCP = join(ROOT, 'tests/bench/tcp-download.mjs');
const [NEAR, ROUTER, FAR] = ['near', 'router', 'far'].map(
  (name) => `mctiny-${process.pid}-${name}`,
);
const [NEAR_ADDRESS, FAR_ADDRESS] = ['192.0.2.1', '198.51.100.1'];

const gatewayOf = (address) => address.replace(/1$/, '2');
const ip = (command) => output('ip', command.split(' '));
const inside = (namespace, ...command) => ['ip', ['netns', 'exec', namespace, ...command]];

async function createHosts() {
  for (const namespace of [NEAR, ROUTER, FAR]) await ip(`netns add ${namespace}`);
  for (const [host, address, port] of [
    [NEAR, NEAR_ADDRESS, 'near'],
    [FAR, FAR_ADDRESS, 'far'],
  ]) {
    const gateway = gatewayOf(address);
    await ip(`-n ${host} link add wire type veth peer name ${port} netns ${ROUTER}`);
    await ip(`-n ${host} address add ${address}/24 dev wire`);
    await ip(`-n ${ROUTER} address add ${gateway}/24 dev ${port}`);
    await ip(`-n ${host} link set wire up`);
    await ip(`-n ${ROUTER} link set ${port} up`);
    await ip(`-n ${host} route add default via ${gateway}`);
  }
  await output(...inside(ROUTER, 'sh', '-c', 'echo 1 > /proc/sys/net/ipv4/ip_forward'));
}

/** The far host downloads from the near one, so that both flows fill the same queue. */
async function share(queueMs, publicKeyPath, serverPort) {
  const tbf = `qdisc replace dev far root tbf rate 10mbit burst 16kb latency ${queueMs}ms`;
  await output(...inside(ROUTER, 'tc', ...tbf.split(' ')));
  const source = await start(...inside(NEAR, process.execPath, TCP, 'serve', NEAR_ADDRESS));
  const download = await start(
    ...inside(FAR, process.execPath, TCP, 'fetch', NEAR_ADDRESS, String(source.port)),
  );
  try {
    const startedAt = performance.now();
    let exchanged = 0;
    while (performance.now() - startedAt < SECONDS * 1000) {
      const client = inside(
        NEAR,
        binary('mctiny-client'),
        publicKeyPath,
        FAR_ADDRESS,
        String(serverPort),
        '--json',
      );
      const stats = JSON.parse(await output(...client));
      exchanged += (stats.bytesSent * stats.packetsReceived) / stats.packetsSent;
    }
    const capacity = (LINK_BYTES_PER_SECOND * (performance.now() - startedAt)) / 1000;
    process.kill(download.pid, 'SIGUSR2');
    return {
      mctinyPercent: (100 * exchanged) / capacity,
      tcpPercent: (100 * (await download.nextLine()).bytes) / capacity,
    };
  } finally {
    await Promise.all([download.stop(), source.stop()]);
  }
}

export async function measure() {
  if (process.getuid?.() !== 0 || (await run('tc', ['-V'])).status !== 0) {
    console.warn('fairness is not measured: it needs root and iproute2.');
    return { fairness: null };
  }
  const { stateDir, publicKeyPath } = await makeIdentity();
  const available = readFileSync('/proc/sys/net/ipv4/tcp_available_congestion_control', 'utf8');
  const fairness = {};
  let server;
  try {
    await createHosts();
    server = await start(
      ...inside(
        FAR,
        binary('mctiny-server'),
        stateDir,
        FAR_ADDRESS,
        '0',
        '--json',
        '--exit-with-stdin',
      ),
    );
    for (const tcp of TCP_ALGORITHMS.filter((name) => available.includes(name))) {
      await ip(`-n ${NEAR} route replace default via ${gatewayOf(NEAR_ADDRESS)} congctl ${tcp}`);
      for (const queueMs of QUEUE_MS) {
        fairness[`${tcp}Queue${queueMs}ms`] = await share(queueMs, publicKeyPath, server.port);
      }
    }
  } finally {
    await server?.stop();
    for (const namespace of [NEAR, ROUTER, FAR]) await run('ip', ['netns', 'delete', namespace]);
  }
  return { fairness };
}
