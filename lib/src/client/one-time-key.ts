import { type Bytes, wipe } from '../bytes.js';
import type { Core } from '../engine/core.js';
import type { EngineName } from '../types.js';

/** Whoever holds one must wipe `secretKey`. Only the engine that made it can read that. */
export interface OneTimeKey {
  engine: EngineName;
  publicKey: Bytes;
  secretKey: Bytes;
  keygenMs: number;
}

export async function generateOneTimeKey(core: Core, signal: AbortSignal): Promise<OneTimeKey> {
  const publicKey = core.buffer('publicKey');
  const secretKey = core.buffer('secretKey');
  const workspace = { scratch: core.sizes.workspace };
  const seed = core.seed();
  const startedAt = performance.now();
  try {
    await core.callOffThread(
      'generate_one_time_key',
      [publicKey, secretKey, workspace, seed],
      signal,
    );
  } finally {
    wipe(seed);
  }
  return {
    engine: core.engine.name,
    publicKey,
    secretKey,
    keygenMs: performance.now() - startedAt,
  };
}

/** Wipes a key whenever it arrives. */
export function discard(key: Promise<OneTimeKey>): void {
  key.then(
    ({ secretKey }) => {
      wipe(secretKey);
    },
    () => undefined,
  );
}
