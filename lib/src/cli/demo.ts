// `demo` and `tour`: an exchange with a throwaway server, in a page or in the terminal.
import { timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Rig } from '../demo/rig.js';
import { supervise, type Supervised, superviseServer } from '../demo/supervised.js';
import { LOOPBACK } from '../demo/terms.js';
import { connect, createClient, loadServerKey, type Mode, type ServerKey } from '../index.js';
import { startProgram, throwawayState } from '../node/programs.js';
import { createIdentity, openTicket, publish } from '../server/index.js';
import { toHex } from '../shared/bytes.js';
import { type Command, numberOption, parse, stopSignal, UsageError } from './command.js';
import { describeStats, progressBar } from './connect.js';
import { serveDemoPage } from './demo-page.js';

const DEFAULT_PORT = 4430;
const OPTIONS = {
  port: { type: 'string', default: String(DEFAULT_PORT) },
  state: { type: 'string' },
} as const;

interface Relay {
  port: number;
  url: string;
}

/** The directory's first identity, made now if there is no directory. */
async function identityIn(stateDir: string): Promise<ServerKey> {
  if (!existsSync(stateDir)) await createIdentity(stateDir, { cookieKeys: 'directory' });
  const folder = join(stateDir, 'public');
  const [name] = existsSync(folder) ? readdirSync(folder).filter((n) => !n.startsWith('.')) : [];
  if (name) return loadServerKey(join(folder, name));
  throw new Error(
    `${stateDir} holds no identity. Give --state a state directory, or a path that does not exist yet.`,
  );
}

/** The page may reach only one relay. On the next port, an open page finds the next demo's too. */
function startRelay(pagePort: number, upstreams: string[]): Promise<Supervised<Relay>> {
  const flags = upstreams.flatMap((upstream) => ['--upstream', upstream]);
  const startOn = (port: number): Promise<Supervised<Relay>> =>
    supervise('mctiny-relay', (on) => ['--listen', `${LOOPBACK}:${on}`, ...flags], { port });
  return pagePort === 0 ? startOn(0) : startOn(pagePort + 1).catch(() => startOn(0));
}

/** Runs the server, the tour's rig, the relay and the page until `stopping` fires. */
async function runDemo(
  given: string | undefined,
  port: number,
  stopping: AbortSignal,
): Promise<void> {
  const throwaway = throwawayState().stateDir;
  const stateDir = resolve(given ?? throwaway);
  const parts: { stop(): Promise<void> }[] = [];
  try {
    const key = await identityIn(stateDir);
    const server = await superviseServer(stateDir);
    parts.push(server);
    const rig = await Rig.start(join(dirname(throwaway), 'tour'));
    parts.push(rig);
    const upstreams = [`${LOOPBACK}:${server.ready.port}`, `tour=${LOOPBACK}:${rig.port}`];
    const relay = await startRelay(port, upstreams);
    parts.push(relay);
    const page = await serveDemoPage({
      port,
      relay: relay.ready.url,
      serverKey: key.toBytes(),
      fingerprint: key.fingerprint,
      controls: { server, rig },
    });
    console.log(`Open ${page.url}`);
    console.log(
      `mctiny-server is on UDP port ${server.ready.port}, behind mctiny-relay. Ctrl-C stops both.`,
    );
    if (!stopping.aborted) await once(stopping, 'abort');
    page.close();
  } finally {
    await Promise.all(parts.map((part) => part.stop()));
  }
}

export const demo: Command = {
  synopsis: '[OPTIONS]',
  summary: 'Serve a page that runs an exchange and shows every packet',
  options: [
    `--port N     the page's port on ${LOOPBACK} (default ${DEFAULT_PORT}; 0 picks a free one)`,
    '--state DIR  the state directory to serve, made if missing (default: a throwaway one)',
  ],
  async run(args) {
    const { values } = parse(args, OPTIONS, 0);
    const port = numberOption('--port', values.port, 0, 65_535);
    if (!Number.isInteger(port)) throw new UsageError('--port must be a whole number.');
    const stopping = stopSignal();
    await runDemo(values.state, port, stopping);
    return 0;
  },
};

const HEADINGS: Record<Mode, string> = {
  mceliece: "The paper's exchange: a fresh 1 MB McEliece key in 971 packets",
  hybrid: 'The default: the same, with 4 more packets for ML-KEM-768 and X25519',
};

async function showExchange(
  address: string,
  serverKey: ServerKey,
  stateDir: string,
  mode: Mode,
): Promise<void> {
  console.log(`\n${HEADINGS[mode]}`);
  const session = await connect(address, {
    serverKey,
    mode,
    onProgress: progressBar(process.stdout),
  });
  const server = await openTicket(stateDir, session.ticket, { requireHybrid: mode === 'hybrid' });
  try {
    console.log(describeStats(session.stats));
    console.log(`Client's key check: ${toHex(session.exportKey('key check', 8))}`);
    console.log(`Server's key check: ${toHex(server.exportKey('key check', 8))} (from the ticket)`);
    if (!timingSafeEqual(session.key, server.key)) throw new Error('The keys differ.');
    console.log('Both sides hold the same key.');
  } finally {
    session.close();
    server.close();
  }
}

const GREETING = { name: 'hello.txt', text: 'Hello from a server that remembers nothing.' };

/** Resolves to a store beside the state directory. */
async function publishGreeting(stateDir: string): Promise<string> {
  const [source, store] = [join(dirname(stateDir), 'site'), join(dirname(stateDir), 'store')];
  mkdirSync(source);
  writeFileSync(join(source, GREETING.name), GREETING.text);
  await publish(source, store);
  return store;
}

async function showDownload(address: string, serverKey: ServerKey): Promise<void> {
  console.log('\nThe published file, from the same server');
  const client = createClient(address, { serverKey });
  try {
    const response = await client.download(`/${GREETING.name}`);
    const text = await response.text();
    if (text !== GREETING.text) throw new Error('The file that arrived is not the published one.');
    console.log(`Fetched /${GREETING.name}, and checked its SHA-256: ${text}`);
  } finally {
    client.close();
  }
}

export const tour: Command = {
  synopsis: '',
  summary: 'Show both exchanges and a download, against a throwaway server',
  options: [],
  async run(args) {
    parse(args, {}, 0);
    // Death by the signal itself would leave the state directory behind.
    process.on('SIGINT', () => process.exit(130));
    const { stateDir } = throwawayState();
    const { fingerprint, publicKeyPath } = await createIdentity(stateDir, {
      cookieKeys: 'directory',
    });
    console.log(`Created an identity with the fingerprint ${fingerprint}`);
    const store = await publishGreeting(stateDir);
    console.log(`Published /${GREETING.name}`);
    const serverArgs = [stateDir, '127.0.0.1', '0', '--json', '--files', store];
    const server = await startProgram<{ port: number }>('mctiny-server', serverArgs);
    try {
      const address = `udp://127.0.0.1:${server.ready.port}`;
      console.log(`Started mctiny-server on ${address}`);
      const serverKey = await loadServerKey(publicKeyPath, { fingerprint });
      await showExchange(address, serverKey, stateDir, 'mceliece');
      await showExchange(address, serverKey, stateDir, 'hybrid');
      await showDownload(address, serverKey);
    } finally {
      await server.stop();
    }
    console.log('\nStopped the server.');
    return 0;
  },
};
