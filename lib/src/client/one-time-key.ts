import type { Core } from '../engine/core.js';
import { decapsulate, generateKeyPair } from '../engine/operations/keys.js';
import { type Bytes, wipe } from '../shared/bytes.js';
import { performance } from '../shared/clock.js';

/** The secret key stays where it was made. Whoever holds this must call `wipe`. */
export interface OneTimeKey {
  publicKey: Bytes;
  keygenMs: number;
  /** The caller wipes the result. */
  decapsulate(ciphertext: Bytes): Promise<Bytes>;
  wipe(): void;
}

/** `signal` drops an order that has not started. One that `isAwaited` goes before the others. */
export type OrderKey = (
  core: Core,
  signal: AbortSignal,
  isAwaited?: () => boolean,
) => Promise<OneTimeKey>;

export async function generateOneTimeKey(core: Core): Promise<OneTimeKey> {
  const startedAt = performance.now();
  const { publicKey, secretKey } = await core.withSeedAsync((seed) =>
    core.runOffThread(generateKeyPair(core, seed)),
  );
  return {
    publicKey,
    keygenMs: performance.now() - startedAt,
    decapsulate: (ciphertext) => core.runOffThread(decapsulate(core, ciphertext, secretKey)),
    wipe() {
      wipe(secretKey);
    },
  };
}

/** Wipes a key whenever it arrives. */
export function discard(key: Promise<OneTimeKey>): void {
  key.then(
    (made) => {
      made.wipe();
    },
    () => undefined,
  );
}
