// `expose` and `forward`: the two ends of a tunnel.
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { type AddressInfo, connect as connectTcp, createServer, isIPv6 } from 'node:net';
import { devNull } from 'node:os';
import { finished } from 'node:stream/promises';
import { type Client, createClient } from '../index.js';
import { loadCore } from '../node/engines.js';
import { serve } from '../server/index.js';
import { setTimeout } from '../shared/clock.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import { Splicer } from '../tunnel/splice.js';
import { type Command, FAILURE, parse, stopRequested, UsageError } from './command.js';
import { readTarget, TARGET_OPTIONS } from './connect.js';

interface HostPort {
  host: string;
  port: number;
}

/** A port alone is on loopback. */
function hostPortOption(name: string, text: string, leastPort: number): HostPort {
  const [, bracketed, plain, digits] = /^(?:\[(.+)\]:|([^\s:/]+):)?(\d+)$/.exec(text.trim()) ?? [];
  const port = Number(digits);
  if (port >= leastPort && port <= 65_535) return { host: bracketed ?? plain ?? '127.0.0.1', port };
  throw new UsageError(
    `${name} must be PORT, HOST:PORT or [IPV6]:PORT, not ${JSON.stringify(text)}.`,
  );
}

function formatHostPort({ host, port }: HostPort): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

function announce(place: HostPort, json: boolean | undefined, purpose: string): void {
  const { host, port } = place;
  if (json) console.log(JSON.stringify({ host, port }));
  else console.log(`Listening on ${formatHostPort(place)}, ${purpose}. Ctrl-C stops it.`);
}

/** At most one line a second, since clients decide how often things fail. */
function errorLog(command: string): (error: unknown) => void {
  let loggedAt = -Infinity;
  return (error) => {
    // The other end hung up, or this command is stopping.
    const routine =
      error instanceof McTinyError && (error.reason === 'ABORTED' || error.code === 'CLOSED');
    if (routine || performance.now() - loggedAt < 1000) return;
    loggedAt = performance.now();
    console.error(`mctiny ${command}: ${messageOf(error)}`);
  };
}

const DEFAULT_LISTENER = '127.0.0.1:4433';
const EXPOSE_OPTIONS = {
  listen: { type: 'string', default: DEFAULT_LISTENER },
  clients: { type: 'string' },
  anyone: { type: 'boolean' },
  json: { type: 'boolean' },
} as const;

export const expose: Command = {
  synopsis: 'DIR [HOST:]PORT',
  summary: 'Forward streams to one TCP server',
  options: [
    '--clients FILE        who may connect; changes take effect within seconds',
    "--anyone              or admit everyone who has the server's public key",
    `--listen [HOST:]PORT  for UDP and TCP (default ${DEFAULT_LISTENER}; 0 picks a free port)`,
    '--json                print one JSON object when it listens',
  ],
  async run(args) {
    const { values, positionals } = parse(args, EXPOSE_OPTIONS, 2);
    const [stateDir = '', targetText = ''] = positionals;
    const target = hostPortOption('The target', targetText, 1);
    if ((values.clients === undefined) === !values.anyone) {
      throw new UsageError('Say who may connect: either --clients FILE or --anyone.');
    }
    const log = errorLog('expose');
    const splicer = new Splicer(await loadCore(), log);
    const stopping = stopRequested();
    const server = await serve({
      stateDir,
      ...hostPortOption('--listen', values.listen, 0),
      ...(values.clients === undefined ? {} : { clients: values.clients }),
      onError: log,
      onStream(stream) {
        const tcp = connectTcp({ ...target, allowHalfOpen: true });
        tcp.on('error', (error) => {
          log(`${formatHostPort(target)}: ${messageOf(error)}`);
        });
        splicer.splice(tcp, stream);
      },
    });
    announce(server, values.json, `for ${formatHostPort(target)}`);
    await stopping;
    await server.close();
    splicer.resetAll();
    return 0;
  },
};

/** For the abort to leave, when a stalled reader of standard output would keep the process for ever. */
const FAREWELL_MS = 500;

const FORWARD_OPTIONS = {
  ...TARGET_OPTIONS,
  listen: { type: 'string' },
  json: { type: 'boolean' },
} as const;

/** Node never closes it, and its reader may be waiting for that before it ends its own output. */
async function closeStandardOutput(): Promise<void> {
  const { stdout } = process;
  if (stdout.isTTY) return;
  await new Promise<void>((resolve) => stdout.end(resolve));
  closeSync(stdout.fd);
  // So that no socket gets its number.
  openSync(devNull, 'w');
}

async function carryStandardIo(client: Client): Promise<void> {
  const { stdin, stdout } = process;
  // A person at a terminal expects to be done when the target is.
  const stream = await client.openSocket({ allowHalfOpen: !stdin.isTTY });
  const failed = Promise.race([stdin, stdout].map((each) => once(each, 'error')));
  stdin.pipe(stream).pipe(stdout);
  const received = finished(stream, { writable: false }).then(closeStandardOutput);
  await Promise.race([
    Promise.all([received, finished(stream)]),
    failed.then(([error]) => Promise.reject(error as Error)),
  ]);
}

/** Resolves to the exit status, which is 0 only if every byte went both ways. */
async function forwardStandardIo(client: Client): Promise<number> {
  // ssh ends its ProxyCommand with a signal, which deserves no message.
  const stopped = stopRequested().then(() => {
    setTimeout(() => process.exit(FAILURE), FAREWELL_MS).unref();
    return FAILURE;
  });
  try {
    return await Promise.race([carryStandardIo(client).then(() => 0), stopped]);
  } finally {
    process.stdin.destroy();
  }
}

async function forwardPort(client: Client, local: HostPort, json?: boolean): Promise<void> {
  const log = errorLog('forward');
  const splicer = new Splicer(await loadCore(), log);
  const stopping = stopRequested();
  const listener = createServer({ allowHalfOpen: true }, (tcp) => {
    splicer.splice(tcp, client.openSocket({ allowHalfOpen: true }));
  });
  await once(listener.listen(local), 'listening').catch((error: unknown) => {
    throw new Error(`Cannot listen on ${formatHostPort(local)}: ${messageOf(error)}.`);
  });
  listener.on('error', log);
  const { address: host, port } = listener.address() as AddressInfo;
  announce({ host, port }, json, 'for connections to forward');
  await stopping;
  listener.close();
  splicer.resetAll();
}

export const forward: Command = {
  synopsis: 'KEY ADDRESS...',
  summary: 'Carry a local port, or standard input and output, to mctiny expose',
  options: [
    '--listen [HOST:]PORT  on loopback without a HOST; default: standard input and output',
    '--proxy URL           an HTTP proxy for a wss: address; default HTTPS_PROXY',
    '--fallback-key FILE   trust this key too, if the server lacks KEY',
    '--client-key FILE     the key that names this client, from mctiny client-key',
    '--fingerprint HEX     refuse any other key; a KEY that is a URL needs it',
    '--timeout SECONDS     for connecting, default 30',
    '--json                print one JSON object when it listens',
  ],
  async run(args) {
    const { values, positionals } = parse(args, FORWARD_OPTIONS, 2, Infinity);
    const { listen } = values;
    const local = listen === undefined ? undefined : hostPortOption('--listen', listen, 0);
    const client = createClient(...(await readTarget(positionals, values)));
    try {
      if (!local) return await forwardStandardIo(client);
      await forwardPort(client, local, values.json);
      return 0;
    } finally {
      client.close();
    }
  },
};
