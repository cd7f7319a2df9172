import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { finished } from 'node:stream/promises';
import { messageOf } from '../errors.js';
import { type Client, createClient } from '../index.js';
import { type Command, FAILURE, parse } from './command.js';
import { stopRequested } from './stopping.js';
import { readTarget, TARGET_OPTIONS } from './target.js';
import {
  announce,
  errorLog,
  formatHostPort,
  type HostPort,
  hostPortOption,
  reset,
  splice,
} from './tunnel.js';

const OPTIONS = {
  ...TARGET_OPTIONS,
  listen: { type: 'string' },
  json: { type: 'boolean' },
} as const;

/** Resolves to the exit status. */
async function forwardStandardIo(client: Client): Promise<number> {
  const stream = await client.openSocket();
  const abort = (error: Error): void => void stream.destroy(error);
  process.stdout.on('error', abort);
  process.stdin.on('error', abort).pipe(stream).pipe(process.stdout);
  try {
    // ssh ends its ProxyCommand with a signal, which deserves no message.
    return await Promise.race([
      finished(stream).then(() => 0),
      stopRequested().then(() => FAILURE),
    ]);
  } finally {
    process.stdin.destroy();
  }
}

async function forwardPort(client: Client, local: HostPort, json?: boolean): Promise<void> {
  const log = errorLog('forward');
  const open = new Set<Socket>();
  const stopping = stopRequested();
  const listener = createServer({ allowHalfOpen: true }, (tcp) => {
    open.add(tcp);
    tcp.on('close', () => open.delete(tcp)).on('error', () => undefined);
    client.openSocket({ allowHalfOpen: true }).then(
      (stream) => {
        splice(tcp, stream, log);
      },
      (error: unknown) => {
        log(error);
        reset(tcp);
      },
    );
  });
  await once(listener.listen(local), 'listening').catch((error: unknown) => {
    throw new Error(`Cannot listen on ${formatHostPort(local)}: ${messageOf(error)}.`);
  });
  listener.on('error', log);
  const { address: host, port } = listener.address() as AddressInfo;
  announce({ host, port }, json, 'for connections to forward');
  await stopping;
  listener.close();
  open.forEach(reset);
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
