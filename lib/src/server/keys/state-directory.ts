// What mctiny-master and mctiny-rotate do to a state directory, on any platform.
import { resolve } from 'node:path';
import type { Job } from '../../engine/core.js';
import { readFingerprint } from '../../engine/keys.js';
import { KEY_MODES, StateDirectory } from '../../engine/state-directory.js';
import { loadCore } from '../../node/engines.js';
import { copyOf, fromHex, wipe } from '../../shared/bytes.js';
import { invalidArgument, McTinyError } from '../../shared/errors.js';
import {
  choice,
  engineName,
  flag,
  neverBlank,
  type OptionTable,
  readOptions,
} from '../../shared/options.js';
import { emitWarning, refuseSecretAsPath } from '../errors.js';
import type { EngineOption, Identity, IdentityOptions, RotateOptions } from '../types.js';
import { identityText } from './identity-text.js';

const ENGINE_OPTION = { engine: engineName } satisfies OptionTable<EngineOption>;
const IDENTITY_OPTIONS = {
  cookieKeys: neverBlank(choice(KEY_MODES)),
  engine: engineName,
} satisfies OptionTable<IdentityOptions>;
const ROTATE_OPTIONS = {
  reseed: neverBlank(flag(false)),
  ...IDENTITY_OPTIONS,
} satisfies OptionTable<RotateOptions>;

/** Absolute, so that a later change of the working directory does not move it. */
export function stateDirArgument(value: unknown): string {
  if (typeof value !== 'string' || value === '' || value.includes('\0'))
    throw invalidArgument('stateDir must be the path of a state directory.');
  refuseSecretAsPath('stateDir', value);
  return resolve(value);
}

/** Runs the job on another thread. */
export async function inDirectory<T>(
  stateDir: unknown,
  { engine }: EngineOption,
  job: (directory: StateDirectory) => Job<T>,
): Promise<T> {
  const path = stateDirArgument(stateDir);
  const core = await loadCore(engine);
  return core.withSeedAsync((seed) =>
    core.runOffThread(job(new StateDirectory(core, path, seed, Date.now()))),
  );
}

/** Creates a state directory with one hybrid identity, as `mctiny-master` does. It must not exist. */
export async function createIdentity(
  stateDir: string,
  options?: IdentityOptions,
): Promise<Identity> {
  const { cookieKeys = 'memory', engine } = readOptions(IDENTITY_OPTIONS, options);
  return inDirectory(stateDir, { engine }, (directory) => directory.makeIdentity(cookieKeys));
}

/** Adds an identity, as `mctiny-master --add` does. Running servers pick it up. */
export async function addIdentity(stateDir: string, options?: EngineOption): Promise<Identity> {
  return inDirectory(stateDir, readOptions(ENGINE_OPTION, options), (directory) =>
    directory.makeIdentity(),
  );
}

/** The identity that new clients should be given: the only one, or else the one added last. */
export async function currentIdentity(stateDir: string, options?: EngineOption): Promise<Identity> {
  return inDirectory(stateDir, readOptions(ENGINE_OPTION, options), (directory) =>
    directory.currentIdentity(),
  );
}

/** Erases an identity, unless it is the only one. Running servers drop it within a second. */
export async function retireIdentity(
  stateDir: string,
  fingerprint: string,
  options?: EngineOption,
): Promise<void> {
  await inDirectory(stateDir, readOptions(ENGINE_OPTION, options), (directory) => {
    if (typeof fingerprint !== 'string') throw invalidArgument('fingerprint must be a string.');
    const { status, fingerprint: hex } = readFingerprint(directory.core, fingerprint);
    if (status) throw directory.core.error(status, 'Cannot retire the identity');
    return directory.retireIdentity(copyOf(fromHex(hex)));
  });
}

/** Resolves to the directory's identities as secret text, one on each line. */
export async function exportIdentity(stateDir: string, options?: EngineOption): Promise<string> {
  const identities = await inDirectory(stateDir, readOptions(ENGINE_OPTION, options), (directory) =>
    directory.exportIdentities(),
  );
  const lines = identities.map(identityText);
  wipe(...identities);
  return lines.join('\n');
}

/** Ages the cookie keys by a minute, or replaces them. Running servers follow within a second. */
export async function rotateCookieKeys(stateDir: string, given?: RotateOptions): Promise<void> {
  const { reseed = false, cookieKeys, engine } = readOptions(ROTATE_OPTIONS, given);
  const warning = await inDirectory(stateDir, { engine }, (directory) =>
    directory.rotateKeys(reseed, cookieKeys),
  );
  if (warning) emitWarning(new McTinyError('STATE_DIRECTORY', warning));
}
