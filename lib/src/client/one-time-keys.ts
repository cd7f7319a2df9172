import type { Core } from '../engine/core.js';
import { decapsulate, generateKeyPair } from '../engine/keys.js';
import { type Bytes, wipe } from '../shared/bytes.js';
import { performance } from '../shared/clock.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import type { KeyPool } from './types.js';

type OrderForPool = (signal: AbortSignal, isAwaited: () => boolean) => Promise<OneTimeKey>;

interface Slot {
  key: Promise<OneTimeKey>;
  ready: boolean;
  taken: boolean;
  cancel: AbortController;
}

const closedError = (): McTinyError => new McTinyError('CLOSED', 'The key pool is closed.');

/** A queue of keys, made or in the making. Taking one orders the next. */
export class OneTimeKeyPool implements KeyPool {
  readonly #orderKey: OrderForPool;
  readonly #slots: Slot[];
  #closed = false;

  constructor(size: number, orderKey: OrderForPool) {
    this.#orderKey = orderKey;
    this.#slots = Array.from({ length: size }, () => this.#order());
  }

  /** For `connect`, which passes the key's ownership on. Static, to keep it off the public type. */
  static take(pool: unknown): Promise<OneTimeKey> {
    if (!(pool instanceof OneTimeKeyPool)) throw invalidArgument('keyPool must be a KeyPool.');
    const slot = pool.#slots.shift();
    if (!slot) throw closedError();
    slot.taken = true;
    pool.#slots.push(pool.#order());
    return slot.key;
  }

  get available(): number {
    return this.#slots.filter((slot) => slot.ready).length;
  }

  async ready(): Promise<void> {
    try {
      while (this.available < this.#slots.length)
        await Promise.all(this.#slots.map(({ key }) => key));
    } catch (error) {
      if (!this.#closed) throw error;
    }
    if (this.#closed) throw closedError();
  }

  close(): void {
    this.#closed = true;
    for (const slot of this.#slots.splice(0)) {
      slot.cancel.abort();
      discard(slot.key);
    }
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #order(): Slot {
    const cancel = new AbortController();
    const key = this.#orderKey(cancel.signal, () => slot.taken);
    const slot: Slot = { key, ready: false, taken: false, cancel };
    // A failure is reported to whoever takes the key or waits for the pool.
    key.then(
      () => (slot.ready = true),
      () => undefined,
    );
    return slot;
  }
}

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
