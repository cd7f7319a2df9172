import { isIPv6 } from 'node:net';
import type { Progress } from '../client/types.js';
import {
  connect,
  type ConnectOptions,
  loadClientKey,
  loadServerKey,
  normalizeAddress,
  type Stats,
} from '../index.js';
import { toHex } from '../shared/bytes.js';
import { printableJson } from '../shared/printable.js';
import { type Command, numberOption, parse } from './command.js';

export const MAX_TIMEOUT_SECONDS = 86_400;

/** The server and the keys, as `connect` and `forward` both take them. */
export const TARGET_OPTIONS = {
  fingerprint: { type: 'string' },
  'fallback-key': { type: 'string', multiple: true },
  proxy: { type: 'string' },
  'client-key': { type: 'string' },
  timeout: { type: 'string', default: '30' },
} as const;

/** As ssh's `%h:4433` gives it. An address needs a port, so the last number can only be that. */
function withBrackets(word: string): string {
  const [, host = '', port] = /^(.*):(\d+)$/.exec(word) ?? [];
  return isIPv6(host) ? `[${host}]:${port}` : word;
}

/** Takes URLs, HOST:PORT, and HOST PORT as `mctiny-client` does. */
export function toAddresses([...words]: string[]): string[] {
  const addresses: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const port = /^\d+$/.test(words[0] ?? '') ? words.splice(0, 1) : [];
    const joined = [word, ...port].join(word.includes('://') ? ':' : ' ');
    addresses.push(normalizeAddress(withBrackets(joined)));
  }
  return addresses;
}

export async function readTarget(
  [keySource = '', ...words]: string[],
  values: {
    fingerprint?: string;
    'fallback-key'?: string[];
    proxy?: string;
    'client-key'?: string;
    timeout: string;
  },
): Promise<[addresses: string[], options: ConnectOptions]> {
  const { fingerprint, 'client-key': keyPath, proxy, timeout } = values;
  const timeoutMs = 1000 * numberOption('--timeout', timeout, 0.001, MAX_TIMEOUT_SECONDS);
  const addresses = toAddresses(words);
  const serverKey = await loadServerKey(
    keySource,
    fingerprint === undefined ? { proxy } : { fingerprint, proxy },
  );
  const fallbacks = values['fallback-key'] ?? [];
  const others = await Promise.all(fallbacks.map((source) => loadServerKey(source)));
  const caller = keyPath === undefined ? {} : { clientKey: await loadClientKey(keyPath) };
  return [addresses, { serverKey: [serverKey, ...others], ...caller, proxy, timeoutMs }];
}

const WIDTH = 32;

/** Redraws one line on a terminal. Elsewhere it prints only the finished bar. */
export function progressBar(stream: NodeJS.WriteStream): (progress: Progress) => void {
  return ({ answered, total, keyReady }) => {
    const done = answered === total;
    if (!stream.isTTY && !done) return;
    const bar = '#'.repeat(Math.floor((WIDTH * answered) / total)).padEnd(WIDTH, '-');
    const line = `[${bar}] ${answered}/${total} packets${keyReady ? '' : ', making a key'}`;
    stream.write((stream.isTTY ? `\r\x1b[K${line}` : line) + (done ? '\n' : ''));
  };
}

const OPTIONS = {
  ...TARGET_OPTIONS,
  mode: { type: 'string' },
  engine: { type: 'string' },
  request: { type: 'string' },
  json: { type: 'boolean' },
  'print-key': { type: 'boolean' },
} as const;

export function describeStats(stats: Stats): string {
  const count = (value: number): string => Math.round(value).toLocaleString('en');
  return (
    `${count(stats.packetsSent)} packets and ${count(stats.bytesSent)} bytes sent (${stats.retransmissions} resent), ` +
    `${count(stats.bytesReceived)} bytes received, in ${count(stats.totalMs)} ms, ` +
    `of which ${count(stats.keygenMs)} ms made the key`
  );
}

export const connectCommand: Command = {
  synopsis: 'KEY ADDRESS...',
  summary: 'Run one exchange with a server (HOST:PORT) or through a relay (its URL)',
  options: [
    '--mode hybrid|mceliece  default hybrid',
    '--fingerprint HEX       KEY must have it; a KEY that is a URL needs it',
    '--fallback-key FILE     trust this key too, if the server lacks KEY',
    '--client-key FILE       prove this key, made by `mctiny client-key`',
    '--proxy URL             an HTTP proxy for a wss: address; default HTTPS_PROXY',
    '--engine native|wasm    default: native where it loads',
    '--timeout SECONDS       default 30',
    '--request TEXT          then send one encrypted request, and print the reply',
    "--json                  print one JSON object with the exchange's figures",
    '--print-key             also print the session key, which is a secret',
  ],
  async run(args) {
    const { values, positionals } = parse(args, OPTIONS, 2, Infinity);
    const [addresses, options] = await readTarget(positionals, values);
    const session = await connect(addresses, {
      ...options,
      mode: values.mode as ConnectOptions['mode'],
      engine: values.engine as ConnectOptions['engine'],
      onProgress: process.stderr.isTTY ? progressBar(process.stderr) : undefined,
    });
    try {
      const key = values['print-key'] ? toHex(session.key) : undefined;
      const answer =
        values.request === undefined
          ? undefined
          : await session.request(values.request, { timeoutMs: options.timeoutMs });
      const reply = answer && new TextDecoder().decode(answer);
      if (values.json) {
        console.log(
          printableJson({
            ...session.stats,
            mode: session.mode,
            ticket: toHex(session.ticket),
            reply,
            key,
          }),
        );
        return 0;
      }
      console.log(`Agreed on a key in ${session.mode} mode: ${describeStats(session.stats)}.`);
      if (key) console.log(`Key: ${key}`);
      // The reply is the server's text, and must not steer the terminal.
      if (reply !== undefined) console.log(reply.replace(/[^\P{Cc}\n\t]/gu, '\ufffd'));
      return 0;
    } finally {
      session.close();
    }
  },
};
