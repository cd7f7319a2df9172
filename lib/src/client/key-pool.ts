import { engineArgument, integerArgument } from '../shared/arguments.js';
import { invalidArgument, McTinyError } from '../shared/errors.js';
import type { EngineName } from '../shared/types.js';
import type { Platform } from './connect.js';
import { discard, type OneTimeKey } from './one-time-key.js';
import type { KeyPool, KeyPoolOptions } from './types.js';

const DEFAULT_SIZE = 2;
const MAX_SIZE = 1024;

interface Slot {
  key: Promise<OneTimeKey>;
  ready: boolean;
  taken: boolean;
  cancel: AbortController;
}

const closedError = (): McTinyError => new McTinyError('CLOSED', 'The key pool is closed.');

/** A queue of keys, made or in the making. Taking one orders the next. */
export class Pool implements KeyPool {
  readonly #engine: EngineName | undefined;
  readonly #platform: Platform;
  readonly #slots: Slot[];
  #closed = false;

  constructor(platform: Platform, options: KeyPoolOptions = {}) {
    const size = integerArgument('size', options.size ?? DEFAULT_SIZE, 1, MAX_SIZE);
    this.#engine = engineArgument(options.engine);
    this.#platform = platform;
    this.#slots = Array.from({ length: size }, () => this.#order());
  }

  /** For `connect`, which passes the key's ownership on. Static, to keep it off the public type. */
  static take(pool: unknown): Promise<OneTimeKey> {
    if (!(pool instanceof Pool)) throw invalidArgument('keyPool must be a KeyPool.');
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
    const key = this.#platform
      .loadCore(this.#engine)
      .then((core) => this.#platform.orderKey(core, cancel.signal, () => slot.taken));
    const slot: Slot = { key, ready: false, taken: false, cancel };
    // A failure is reported to whoever takes the key or waits for the pool.
    key.then(
      () => (slot.ready = true),
      () => undefined,
    );
    return slot;
  }
}
