// `forward`: the client's end of a tunnel, on local ports or on standard input and output.
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { devNull } from 'node:os';
import { finished } from 'node:stream/promises';
import { PublicClient } from '../client/public-client.js';
import { type Client, type ConnectOptions, createClient } from '../index.js';
import { ignore } from '../shared/waiting.js';
import { Forwarder, type Forwarding } from '../tunnel/forwarder.js';
import { formatPlace } from '../tunnel/places.js';
import { SessionCache } from '../tunnel/session-cache.js';
import { socketFor, Spares } from '../tunnel/spares.js';
import type { Splicer } from '../tunnel/splice.js';
import { type Command, FAILURE, stopRequested } from './command.js';
import { type Daemon, runDaemon } from './daemon.js';
import type { Log } from './log.js';
import { type Schema, Settings } from './settings.js';
import {
  CLIENT_HELP,
  CLIENT_KINDS,
  DAEMON_HELP,
  hostPortIn,
  readClient,
  serviceNameIn,
} from './tunnel-settings.js';

/** For the abort to leave, when a stalled reader of standard output would keep the process for ever. */
const FAREWELL_MS = 500;

const SCHEMA: Schema = {
  kinds: { ...CLIENT_KINDS, service: 'one', listen: 'named', json: 'flag' },
  positional: ['key', 'address'],
  live: ['service', 'listen'],
};

function readService(settings: Settings): string {
  const given = settings.get('service');
  return given ? serviceNameIn(given, given.text) : '';
}

function readForwardings(settings: Settings): Forwarding[] {
  const service = readService(settings);
  if (!settings.get('listen')) throw settings.error('There is no port to listen on.');
  const taken = new Set<string>();
  return settings.all('listen').map((given) => {
    if (service && given.name)
      throw given.error(`${given.label} names a service, and so does service.`);
    const local = hostPortIn(given);
    const key = local.port === 0 ? `0 ${given.name}` : formatPlace(local);
    if (taken.has(key)) throw given.error(`${given.label} has a port that is given twice.`);
    taken.add(key);
    return { local, service: given.name ? serviceNameIn(given) : service };
  });
}

/** Node never closes it, and its reader may be waiting for that before it ends its own output. */
async function closeStandardOutput(): Promise<void> {
  const { stdout } = process;
  if (stdout.isTTY) return;
  await new Promise<void>((resolve) => stdout.end(resolve));
  closeSync(stdout.fd);
  // So that no socket gets its number.
  openSync(devNull, 'w');
}

async function carryStandardIo(
  client: Client,
  service: string,
  cache?: SessionCache,
): Promise<void> {
  const { stdin, stdout } = process;
  // A person at a terminal expects to be done when the target is.
  const stream = socketFor(await PublicClient.openUnnamed(client), service, !stdin.isTTY);
  if (cache) client.save().then(cache.store.bind(cache), ignore);
  const failed = Promise.race([stdin, stdout].map((each) => once(each, 'error')));
  stdin.pipe(stream).pipe(stdout);
  const received = finished(stream, { writable: false }).then(closeStandardOutput);
  await Promise.race([
    Promise.all([received, finished(stream)]),
    failed.then(([error]) => Promise.reject(error as Error)),
  ]);
}

/** Without a client key, nothing would seal it. */
function cacheFor({ serverKey, clientKey }: ConnectOptions): SessionCache | undefined {
  const [first] = [serverKey].flat();
  if (!clientKey || !first || !('fingerprint' in first)) return undefined;
  return SessionCache.open(first.fingerprint, clientKey.fingerprint);
}

/** Resolves to the exit status, which is 0 only if every byte went both ways. */
async function forwardStandardIo(
  addresses: string[],
  options: ConnectOptions,
  service: string,
): Promise<number> {
  const cache = cacheFor(options);
  const client = createClient(addresses, { ...options, resume: cache?.load() });
  // ssh ends its ProxyCommand with a signal, which deserves no message.
  const stopped = stopRequested().then(() => {
    setTimeout(() => process.exit(FAILURE), FAREWELL_MS).unref();
    return FAILURE;
  });
  try {
    return await Promise.race([carryStandardIo(client, service, cache).then(() => 0), stopped]);
  } finally {
    process.stdin.destroy();
    client.close();
  }
}

function forwardPorts(
  [addresses, options]: [string[], ConnectOptions],
  log: Log,
  splicer: Splicer,
): Daemon<Forwarding[]> {
  const client = createClient(addresses, options);
  const spares = new Spares(client, log.problem, addresses.length > 1);
  const forwarder = new Forwarder(spares, splicer, (place, service) => {
    log.announce(
      { ...place, service: service || undefined },
      `Listening on ${formatPlace(place)}, for ${service || 'connections to forward'}. Ctrl-C stops it.`,
    );
  });
  return {
    async apply(forwardings) {
      await forwarder.configure(forwardings);
      spares.fill();
    },
    async close() {
      await forwarder.configure([]);
      client.close();
    },
  };
}

export const forward: Command = {
  synopsis: 'KEY ADDRESS...',
  summary: 'Carry local ports, or standard input and output, to mctiny expose',
  options: [
    '--service NAME           the service to ask for',
    '--listen [HOST:]PORT     on loopback without a HOST; default: standard input and output',
    '                         for several services, repeat it as NAME=[HOST:]PORT',
    ...CLIENT_HELP,
    ...DAEMON_HELP,
  ],
  async run(args) {
    const settings = await Settings.read(SCHEMA, args);
    const hasPorts = settings.get('listen') !== undefined;
    const service = readService(settings);
    const server = await readClient(settings);
    if (!hasPorts) return settings.onlyChecks ? 0 : forwardStandardIo(...server, service);
    return runDaemon(settings, {
      plan: readForwardings,
      start: (log, splicer) => forwardPorts(server, log, splicer),
    });
  },
};
