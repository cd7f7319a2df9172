// What mctiny-rotate and mctiny-master --retire do, on any platform.
import { readFingerprint } from '../engine/operations/keys.js';
import { loadCore } from '../node/engines.js';
import { engineArgument, flagArgument } from '../shared/arguments.js';
import { copyOf } from '../shared/bytes.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import { engineOption, rotateOptions } from './option-names.js';
import { modeArgument, stateDirArgument } from './state.js';
import type { CookieKeyMode, EngineOption } from './types.js';
import { emitWarning } from './warnings.js';
import * as operations from '../engine/operations/server.js';

export interface RotateOptions extends EngineOption {
  /** Replace every key with an unrelated one, which ends all sessions, tickets and streams. */
  reseed?: boolean;
  /** Change where the keys are kept. This also reseeds. */
  cookieKeys?: CookieKeyMode;
}

/** Ages the cookie keys by a minute, or replaces them. Running servers follow within a second. */
export async function rotateCookieKeys(stateDir: string, given?: RotateOptions): Promise<void> {
  const directory = stateDirArgument(stateDir);
  const options = rotateOptions(given);
  const reseed = flagArgument('reseed', options.reseed, false);
  const mode = modeArgument(options.cookieKeys);
  const core = await loadCore(engineArgument(options.engine));
  const warning = await core.withSeedAsync((seed) => {
    const settings = { stateDir: directory, reseed, mode, seed, wallMs: Date.now() };
    return core.runOffThread(operations.rotateKeys(core, settings));
  });
  if (warning) emitWarning(new McTinyError('STATE_DIRECTORY', warning));
}

/** Erases an identity, unless it is the only one. Running servers drop it within a second. */
export async function retireIdentity(
  stateDir: string,
  fingerprint: string,
  options?: EngineOption,
): Promise<void> {
  const directory = stateDirArgument(stateDir);
  if (typeof fingerprint !== 'string') throw invalidArgument('fingerprint must be a string.');
  const core = await loadCore(engineArgument(engineOption(options).engine));
  const { status, fingerprint: hex } = readFingerprint(core, fingerprint);
  if (status) throw core.error(status, 'Cannot retire the identity');
  const name = copyOf(Buffer.from(hex, 'hex'));
  await core.runOffThread(operations.retireIdentity(core, directory, name));
}
