import { connect, type ConnectOptions, type Stats } from '../index.js';
import { toHex } from '../shared/bytes.js';
import { type Command, parse } from './command.js';
import { progressBar } from './progress-bar.js';
import { readTarget, TARGET_OPTIONS } from './target.js';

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
    '--fingerprint HEX       refuse any other key; a KEY that is a URL needs it',
    '--client-key FILE       prove this key, made by `mctiny client-key`',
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
          JSON.stringify({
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
