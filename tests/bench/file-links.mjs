// Downloads over emulated links, alone and beside HTTPS. Each link is a wire.c between network
// namespaces of this run's own, so it needs root, iproute2 and /dev/net/tun.
import { binary, output, run, start } from '../support/programs.mjs';
import { FILE, peerCommand, publishedFile, SMALL_FILE } from './file-scene.mjs';

const RTT_MS = 117;
const NEAR = `mctiny-${process.pid}-near`;
const ip = (command) => output('ip', command.split(' '));
const startIn = (namespace, ...command) => start('ip', ['netns', 'exec', namespace, ...command]);

/** Runs `use` with a server of each kind at the far end of each of `count` links. */
async function withLinks(scene, { count = 1, mbps = 100, loss = 0, tcp = 'cubic' }, use) {
  const [namespaces, programs, ours, theirs] = [[NEAR], [], [], []];
  const keep = async (starting) => programs[programs.push(await starting) - 1];
  try {
    await ip(`netns add ${NEAR}`);
    for (let i = 0; i < count; i++) {
      const [far, host, nearHost] = [
        `mctiny-${process.pid}-far${i}`,
        `192.0.2.${4 * i + 1}`,
        `192.0.2.${4 * i + 2}`,
      ];
      await ip(`netns add ${namespaces[namespaces.push(far) - 1]}`);
      const settings = [RTT_MS, mbps, loss].map(String);
      await keep(startIn(NEAR, binary('bench-wire'), `near${i}`, `far${i}`, ...settings));
      await ip(`-n ${NEAR} link set far${i} netns ${far}`);
      for (const [namespace, device, address] of [
        [NEAR, `near${i}`, nearHost],
        [far, `far${i}`, host],
      ]) {
        await ip(`-n ${namespace} address add ${address}/30 dev ${device}`);
        await ip(`-n ${namespace} link set ${device} txqueuelen 10000 up`);
      }
      await ip(`-n ${far} route add ${nearHost} dev far${i} congctl ${tcp}`);
      const flags = ['--json', '--exit-with-stdin', '--files', scene.store];
      const server = await keep(
        startIn(far, binary('mctiny-server'), scene.stateDir, host, '0', ...flags),
      );
      const https = await keep(startIn(far, ...peerCommand({ role: 'https', host, ...scene })));
      ours.push(`udp://${host}:${server.port}`);
      theirs.push(`https://${host}:${https.port}`);
    }
    return await use({
      ours: (replicas = 1) => ({
        urls: ours.slice(0, replicas),
        publicKeyPath: scene.publicKeyPath,
      }),
      https: { urls: theirs, certPath: scene.certPath },
    });
  } finally {
    await Promise.all(programs.map((program) => program.stop()));
    for (const namespace of namespaces) await run('ip', ['netns', 'delete', namespace]);
  }
}

/** The Mbit/s of files' bytes that each of the downloads gets, side by side. */
async function rates(targets, warmUpMs = 2500, ms = 5000) {
  const jobs = targets.map((target) => ({ role: 'steady', path: FILE, warmUpMs, ms, ...target }));
  const clients = await Promise.all(jobs.map((job) => startIn(NEAR, ...peerCommand(job))));
  const results = await Promise.all(clients.map((client) => client.nextLine()));
  await Promise.all(clients.map((client) => client.stop()));
  return results.map(({ mbps }) => mbps);
}

async function smallFileRoundTrips(target) {
  const client = await startIn(
    NEAR,
    ...peerCommand({ role: 'whole', path: SMALL_FILE, ...target }),
  );
  const samples = [];
  for (let i = 0; i < 5; i++) {
    process.kill(client.pid, 'SIGUSR2');
    samples.push((await client.nextLine()).ms / RTT_MS);
  }
  await client.stop();
  return { first: samples[0], median: samples.toSorted((a, b) => a - b)[2] };
}

const inTurn = async ({ ours, https }) => ({
  mctiny: (await rates([ours()]))[0],
  tcp: (await rates([https]))[0],
});

async function together({ ours, https }) {
  const [mctiny, tcp] = await rates([ours(), https], 10_000, 50_000);
  return { mctiny, tcp };
}

export async function measure() {
  if (process.getuid?.() !== 0 || (await run('ip', ['-V'])).status !== 0) {
    console.warn('file-links is not measured: it needs root and iproute2.');
    return { fileLinks: null };
  }
  // More than any link carries in a run.
  const scene = await publishedFile(750e6);
  return {
    // The link has 100 Mbit/s, so these are also percentages.
    fileLinkMbps: {
      clear: await withLinks(scene, {}, inTurn),
      lossy: await withLinks(scene, { loss: 0.02 }, inTurn),
      besideCubic: await withLinks(scene, {}, together),
      besideBbr: await withLinks(scene, { tcp: 'bbr' }, together),
    },
    fileReplicas: await withLinks(scene, { count: 2, mbps: 50 }, async ({ ours }) => {
      const [[one], [two]] = [await rates([ours(1)]), await rates([ours(2)])];
      return { one, two, ratio: two / one, smallFileRoundTrips: await smallFileRoundTrips(ours()) };
    }),
  };
}
