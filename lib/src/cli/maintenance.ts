import { KEY_MODES } from '../engine/state-directory.js';
import { exportIdentity, type IdentityOptions, rotateCookieKeys } from '../server/index.js';
import { type Command, parse, UsageError } from './command.js';

export const MODE_FLAG = { 'cookie-keys': { type: 'string' } } as const;

export function modeOption(values: { 'cookie-keys'?: string }): IdentityOptions {
  const given = values['cookie-keys'];
  const cookieKeys = KEY_MODES.find((mode) => mode === given);
  if (cookieKeys) return { cookieKeys };
  if (given === undefined) return {};
  throw new UsageError('--cookie-keys must be memory, directory or ratchet.');
}

export const exportCommand: Command = {
  synopsis: 'DIR',
  summary: "Print a directory's identities as secret text, for serve({ identity })",
  options: [],
  async run(args) {
    const { positionals } = parse(args, {}, 1);
    console.log(await exportIdentity(positionals[0] ?? ''));
    return 0;
  },
};

export const rotate: Command = {
  synopsis: 'DIR',
  summary: "Age a directory's cookie keys by a minute",
  options: [
    '--reseed            replace them all, which ends every session, ticket and stream',
    '--cookie-keys MODE  keep them in memory, in the directory or as a ratchet, and reseed',
  ],
  async run(args) {
    const { values, positionals } = parse(args, { reseed: { type: 'boolean' }, ...MODE_FLAG }, 1);
    const { reseed = false } = values;
    await rotateCookieKeys(positionals[0] ?? '', { reseed, ...modeOption(values) });
    return 0;
  },
};
