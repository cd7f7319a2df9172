import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { devNull } from 'node:os';
import { finished } from 'node:stream/promises';
import { type Client, createClient } from '../index.js';
import { loadCore } from '../node/engines.js';
import { setTimeout } from '../shared/clock.js';
import { messageOf } from '../shared/errors.js';
import { type Command, FAILURE, parse } from './command.js';
import { Splicer } from './splice.js';
import { stopRequested } from './stopping.js';
import { readTarget, TARGET_OPTIONS } from './target.js';
import { announce, errorLog, formatHostPort, type HostPort, hostPortOption } from './tunnel.js';

/** For the abort to leave, when a stalled reader of standard output would keep the process for ever. */
const FAREWELL_MS = 500;

const OPTIONS = {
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
    '--client-key FILE     the key that names this client, from mctiny client-key',
    '--fingerprint HEX     refuse any other key; a KEY that is a URL needs it',
    '--timeout SECONDS     for connecting, default 30',
    '--json                print one JSON object when it listens',
  ],
  async run(args) {
    const { values, positionals } = parse(args, OPTIONS, 2, Infinity);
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
