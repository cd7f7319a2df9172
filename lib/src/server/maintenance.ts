// What mctiny-rotate and mctiny-master --retire do, on any platform.
import { engineArgument, flagArgument } from '../arguments.js';
import { copyOf } from '../bytes.js';
import { readFingerprint } from '../engine/operations/keys.js';
import * as operations from '../engine/operations/server.js';
import { invalidArgument } from '../errors.js';
import { loadCore } from '../node/engines.js';
import { engineOption, rotateOptions } from './option-names.js';
import { stateDirArgument } from './state.js';
import type { EngineOption } from './types.js';

export interface RotateOptions extends EngineOption {
  /** Replace every key with an unrelated one, which ends all sessions and tickets. */
  reseed?: boolean;
}

/** Replaces the oldest cookie key. Running servers follow within a second. */
export async function rotateCookieKeys(stateDir: string, options?: RotateOptions): Promise<void> {
  const directory = stateDirArgument(stateDir);
  const reseed = flagArgument('reseed', rotateOptions(options).reseed, false);
  const core = await loadCore(engineArgument(options?.engine));
  await core.withSeedAsync((seed) => {
    const settings = { stateDir: directory, reseed, seed, wallMs: Date.now() };
    return core.runOffThread(operations.rotateRing(core, settings));
  });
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
