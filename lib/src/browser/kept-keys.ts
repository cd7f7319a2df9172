// One-time keys whose secret half, and its seed, never leave the worker that made them.
import { generateOneTimeKey, type OneTimeKey } from '../client/one-time-key.js';
import type { Core } from '../engine/core.js';
import { type Bytes, copyOf } from '../shared/bytes.js';
import { McTinyError } from '../shared/errors.js';
import type { Rpc } from '../shared/rpc.js';

export type PublicHalf = Pick<OneTimeKey, 'publicKey' | 'keygenMs'>;

export interface KeyMethods {
  makeKey(id: number): Promise<PublicHalf>;
  decapsulate(id: number, ciphertext: Bytes): Promise<Bytes>;
  wipeKey(id: number): void;
}

/** The worker's end. */
export function keyMethods(core: () => Promise<Core>): KeyMethods {
  const keys = new Map<number, OneTimeKey>();
  return {
    async makeKey(id) {
      const key = await generateOneTimeKey(await core());
      keys.set(id, key);
      return { publicKey: key.publicKey, keygenMs: key.keygenMs };
    },
    decapsulate(id, ciphertext) {
      const key = keys.get(id);
      if (!key) throw new McTinyError('CLOSED', 'The one-time key was wiped.');
      return key.decapsulate(ciphertext);
    },
    wipeKey(id) {
      keys.get(id)?.wipe();
      keys.delete(id);
    },
  };
}

let nextId = 0;

/** The page's end. */
export async function makeKeyIn(
  worker: Pick<Rpc<KeyMethods>, 'call' | 'notify'>,
): Promise<OneTimeKey> {
  const id = nextId++;
  return {
    ...(await worker.call('makeKey', id)),
    decapsulate: (ciphertext) => worker.call('decapsulate', id, copyOf(ciphertext)),
    wipe() {
      worker.notify('wipeKey', id);
    },
  };
}
