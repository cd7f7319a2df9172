import { type ConnectSettings, connectSettings } from '../client/settings.js';
import { serverKeysArgument } from '../client/server-key.js';
import { loadCore } from '../node/engines.js';
import { hasCode } from '../shared/errors.js';
import { optional, serviceName } from '../shared/options.js';
import { printable, printableJson } from '../shared/printable.js';
import { nameOf } from '../transport/route.js';
import { Checkup, failed, type Finding } from './checkup.js';
import { type Command, FAILURE, parse, UsageError } from './command.js';
import { readTarget, TARGET_OPTIONS } from './connect.js';

const OPTIONS = {
  ...TARGET_OPTIONS,
  timeout: { type: 'string', default: '10' },
  mode: { type: 'string' },
  service: { type: 'string' },
  request: { type: 'string' },
  'no-streams': { type: 'boolean' },
  json: { type: 'boolean' },
} as const;

const KEY_REMEDY =
  "`mctiny public-key DIR` prints a server's key, and `mctiny client-key FILE` makes a client's.";

function lineOf({ check, result, text, remedy }: Finding): string {
  const mark = result === 'failed' ? 'FAILED' : result;
  // An error may quote a relay, whose words must not steer the terminal.
  const line = `${mark.padEnd(9)}${check.padEnd(18)}${printable(text)}`;
  return remedy === undefined ? line : `${line}\n${' '.repeat(9)}${'remedy'.padEnd(18)}${remedy}`;
}

export const doctor: Command = {
  synopsis: 'KEY ADDRESS...',
  summary: 'Check each step on the way to a server, and name the first that fails',
  options: [
    '--client-key FILE       the key that names this client',
    '--service NAME          the service to open; default: the one without a name',
    "--request TEXT          also send this request, which runs the server's handler",
    '--no-streams            the server takes only requests',
    '--fingerprint HEX       KEY must have it; a KEY that is a URL needs it',
    '--fallback-key FILE     trust this key too, if the server lacks KEY',
    '--proxy URL             an HTTP proxy for a wss: address; default HTTPS_PROXY',
    '--mode hybrid|mceliece  default hybrid',
    '--timeout SECONDS       how long a step may stay silent; default 10',
    '--json                  print one JSON object for each step',
  ],
  async run(args) {
    const { values, positionals } = parse(args, OPTIONS, 2, Infinity);
    const service = optional(serviceName)(values.service, '--service');
    const streams = !values['no-streams'];
    if (service !== undefined && !streams) throw new UsageError('--service needs a stream.');
    const print = (finding: Finding, address?: string): void => {
      console.log(values.json ? printableJson({ address, ...finding }) : lineOf(finding));
    };

    let settings: ConnectSettings;
    let clientFingerprint: string | undefined;
    try {
      const [addresses, options] = await readTarget(positionals, values);
      settings = connectSettings(addresses, { ...options, mode: values.mode });
      clientFingerprint = options.clientKey?.fingerprint;
      const keys = serverKeysArgument(await loadCore(), settings);
      print({ check: 'key', result: 'ok', text: keys.map((key) => key.fingerprint).join(' or ') });
    } catch (error) {
      if (error instanceof UsageError || hasCode(error, 'INVALID_ARGUMENT')) throw error;
      print(failed('key', error, KEY_REMEDY));
      return FAILURE;
    }

    // One at a time: in a race, an address that works would hide one that does not.
    const wishes = { service, request: values.request, streams, clientFingerprint };
    let status = 0;
    for (const address of settings.addresses) {
      const serverName = nameOf(address);
      if (!values.json && settings.addresses.length > 1) console.log(`\n${serverName}`);
      const checkup = new Checkup(
        address,
        { ...settings, addresses: [address], serverName },
        wishes,
      );
      for await (const finding of checkup.findings()) {
        print(finding, serverName);
        if (finding.result !== 'failed') continue;
        status = FAILURE;
        break;
      }
    }
    return status;
  },
};
