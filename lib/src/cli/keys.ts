import { open, rm } from 'node:fs/promises';
import { KEY_MODES } from '../engine/state-directory.js';
import { generateClientKey, loadClientKey, loadServerKey } from '../index.js';
import {
  addIdentity,
  createIdentity,
  currentIdentity,
  exportIdentity,
  type IdentityOptions,
  retireIdentity,
  rotateCookieKeys,
} from '../server/index.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import { type Command, parse, UsageError } from './command.js';

export const keygen: Command = {
  synopsis: 'DIR',
  summary: 'Create a state directory with a new server identity',
  options: [
    '--cookie-keys MODE    memory (default), directory for one host, or ratchet for replicas',
    '--add                 add an identity to an existing directory',
    '--retire FINGERPRINT  erase one instead',
    '--json                print one JSON object',
  ],
  async run(args) {
    const { values, positionals } = parse(
      args,
      {
        add: { type: 'boolean' },
        retire: { type: 'string' },
        json: { type: 'boolean' },
        ...MODE_FLAG,
      },
      1,
    );
    const mode = modeOption(values);
    if (mode.cookieKeys && (values.add || values.retire !== undefined))
      throw new UsageError(
        '--cookie-keys is for a new DIR. `mctiny rotate` changes it afterwards.',
      );
    if (values.retire !== undefined) {
      if (values.add) throw new UsageError('Use --add or --retire, not both.');
      await retireIdentity(positionals[0] ?? '', values.retire);
      return 0;
    }
    const identity = await (values.add ? addIdentity : createIdentity)(positionals[0] ?? '', mode);
    if (values.json) console.log(JSON.stringify(identity));
    else
      console.log(`Public key:  ${identity.publicKeyPath}\nFingerprint: ${identity.fingerprint}`);
    return 0;
  },
};

export const publicKey: Command = {
  synopsis: 'DIR',
  summary: "Print the public key of a directory's newest identity, for clients",
  options: ['--json  print its fingerprint and path instead'],
  async run(args) {
    const { values, positionals } = parse(args, { json: { type: 'boolean' } }, 1);
    const identity = await currentIdentity(positionals[0] ?? '');
    const key = await loadServerKey(identity.publicKeyPath, { fingerprint: identity.fingerprint });
    process.stdout.write(values.json ? `${JSON.stringify(identity)}\n` : key.toText());
    return 0;
  },
};

async function createSecretFile(path: string, text: string): Promise<void> {
  const file = await open(path, 'wx', 0o600).catch((cause: unknown) => {
    const exists = (cause as NodeJS.ErrnoException).code === 'EEXIST';
    const reason = exists
      ? 'it exists. `mctiny fingerprint` shows the fingerprint of a key'
      : messageOf(cause);
    throw new Error(`Cannot create ${path}: ${reason}.`);
  });
  try {
    await file.writeFile(text);
    await file.sync();
  } catch (error) {
    await rm(path);
    throw error;
  } finally {
    await file.close();
  }
}

export const clientKey: Command = {
  synopsis: 'FILE',
  summary: 'Create a secret client key in a new file, and print its fingerprint',
  options: [],
  async run(args) {
    const { positionals } = parse(args, {}, 1);
    const key = await generateClientKey();
    await createSecretFile(positionals[0] ?? '', `${key.toText()}\n`);
    console.log(key.fingerprint);
    return 0;
  },
};

/** The server's kind comes first, because a pipe can be read only once. */
async function loadEitherKey(source: string): Promise<{ fingerprint: string }> {
  try {
    return await loadServerKey(source);
  } catch (asServerKey) {
    if (!(asServerKey instanceof McTinyError) || asServerKey.code !== 'BAD_SERVER_KEY')
      throw asServerKey;
    return loadClientKey(source).catch((asClientKey: unknown) => {
      const { reason = '' } = asClientKey as McTinyError;
      const isDamaged = ['TRUNCATED', 'DAMAGED', 'UNKNOWN_VERSION'].includes(reason);
      throw isDamaged ? asClientKey : asServerKey;
    });
  }
}

export const fingerprint: Command = {
  synopsis: 'KEY',
  summary: "Print the fingerprint of a server's public key, or of a client key",
  options: ['--armor  print the key as armoured text instead'],
  async run(args) {
    const { values, positionals } = parse(args, { armor: { type: 'boolean' } }, 1);
    const [source = ''] = positionals;
    if (values.armor) process.stdout.write((await loadServerKey(source)).toText());
    else console.log((await loadEitherKey(source)).fingerprint);
    return 0;
  },
};

const MODE_FLAG = { 'cookie-keys': { type: 'string' } } as const;

function modeOption(values: { 'cookie-keys'?: string }): IdentityOptions {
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
