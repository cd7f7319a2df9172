// Keeps the time for native/host/calendar.c, and keeps it equal to the store, if there is one.
import { type Bytes, wipe } from '../bytes.js';
import { clearTimeout, performance, setTimeout } from '../clock.js';
import type { Core } from '../engine/core.js';
import type { Block } from '../engine/engine.js';
import * as operations from '../engine/operations/calendar.js';
import { McTinyError, messageOf } from '../errors.js';
import type { KeyStoreFault, KeyStoreStats } from './deployment-types.js';
import type { RedisStore } from './redis.js';
import { readIdentities } from './identity-text.js';
import { steadyMs, within } from './time.js';

/**
 * Replicas read the store at the same instants of its clock. So when it fails, they have all seen
 * the same keys, and ratchet from the same one.
 */
const TICK_MS = 2000;
const TICK_LAG_MS = 20;
/** A slower reply says too little about the store's clock. */
const PATIENCE_MS = 1500;
const START_PATIENCE_MS = 10_000;

const CONSEQUENCES: Record<KeyStoreFault, string> = {
  unreachable: 'Until it is back, keys are ratcheted in memory, so a leaked one does not heal.',
  rewound: 'Until it is put right or the replicas restart, keys are ratcheted in memory.',
  emptied: 'This replica has written its own back.',
  altered:
    'Someone changed it, or a service with another identity has the same prefix. It is not used.',
};

export interface CalendarEvents {
  /** Copies the keys. */
  supply(identities: Uint8Array, ring: Uint8Array): Promise<void>;
  warn(warning: McTinyError): void;
  fail(error: unknown): void;
}

function noKeyOpens(): McTinyError {
  const message = `Redis holds no cookie key that this identity opens. ${CONSEQUENCES.altered}`;
  return new McTinyError('KEY_STORE', message, { reason: 'ALTERED' });
}

export class Calendar {
  readonly #keys: Block;
  /** An array of `struct mctiny_identity`. */
  readonly #identities: Bytes;
  readonly #leadMs: number;
  readonly #faults: KeyStoreStats['faults'] = {
    unreachable: 0,
    emptied: 0,
    altered: 0,
    rewound: 0,
  };
  #events: CalendarEvents | undefined;
  #offsetMs = Date.now() - steadyMs();
  #sealing: { minute: number; since: number } | undefined;
  #stored: number[] = [];
  /** The latest time that a ring was made for. */
  #latestMs = 0;
  #trouble: KeyStoreFault | undefined;
  #syncingSince: number | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #closed = false;

  /** `identity` is the option as the user gave it. Always close the calendar. */
  constructor(
    private readonly core: Core,
    identity: unknown,
    private readonly store: RedisStore | undefined,
  ) {
    this.#keys = core.engine.allocate(core.sizes.calendar);
    try {
      this.#identities = readIdentities(core, identity);
    } catch (error) {
      this.#keys.free();
      throw error;
    }
    this.#leadMs = store ? core.sizes.sharedKeyLeadMs : 0;
  }

  get cookieKeyAgeMs(): number {
    return steadyMs() - (this.#sealing?.since ?? steadyMs());
  }

  get storeStats(): KeyStoreStats | undefined {
    return this.store && { ok: this.#trouble === undefined, faults: { ...this.#faults } };
  }

  /** A replica must not start on keys of its own, which would fail other replicas' clients. */
  async load(): Promise<void> {
    const { store } = this;
    if (!store) return;
    const syncOnce = async (): Promise<void> => {
      // The first command may have waited for a connection.
      while (!this.#closed && !(await this.#sync(store)));
    };
    try {
      await within(START_PATIENCE_MS, syncOnce(), { held: true });
    } catch (cause) {
      const message = `Cannot get the cookie keys from Redis: ${messageOf(cause)}.`;
      throw new McTinyError('KEY_STORE', message, { cause, reason: 'UNREACHABLE' });
    }
  }

  async start(events: CalendarEvents): Promise<void> {
    this.#events = events;
    await this.#publish();
    this.#awaitTick();
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#keys.free();
    wipe(this.#identities);
  }

  #nowMs(): number {
    return steadyMs() + this.#offsetMs;
  }

  #minuteAt(ms: number): number {
    return Math.floor(ms / this.core.sizes.minuteMs);
  }

  #awaitTick(): void {
    const tick = (): void => {
      this.#awaitTick();
      Promise.all([this.#publish(), this.#poll()]).catch((error: unknown) => {
        if (!this.#closed) this.#events?.fail(error);
      });
    };
    if (!this.#closed)
      this.#timer = setTimeout(tick, TICK_MS - (this.#nowMs() % TICK_MS) + TICK_LAG_MS);
  }

  async #publish(): Promise<void> {
    if (this.#closed) return;
    const { core } = this;
    const now = this.#nowMs();
    const ring = core.buffer('ring');
    this.#latestMs = Math.max(this.#latestMs, now);
    try {
      const makeRing = (): boolean =>
        operations.calendarRing(core, ring, this.#keys, now, this.#leadMs);
      if (!this.store || !makeRing()) {
        if (this.store && !this.#sealing) throw noKeyOpens();
        // For a replica this is the last resort: keys of its own, rather than old ones never erased.
        operations.calendarInvent(core, this.#keys, this.#minuteAt(now));
        makeRing();
      }
      this.#noteSealing(now - this.#leadMs);
      await this.#events?.supply(this.#identities, ring);
    } finally {
      wipe(ring);
    }
  }

  #noteSealing(ms: number): void {
    const minute = this.#minuteAt(ms);
    if (minute > (this.#sealing?.minute ?? 0))
      this.#sealing = { minute, since: steadyMs() - (ms % this.core.sizes.minuteMs) };
  }

  /** One round at a time: behind a paused store, more would only pile up. */
  async #poll(): Promise<void> {
    if (!this.store) return;
    if (this.#syncingSince !== undefined) {
      if (performance.now() - this.#syncingSince > PATIENCE_MS)
        this.#report('unreachable', 'Redis does not answer.');
      return;
    }
    this.#syncingSince = performance.now();
    try {
      await this.#sync(this.store);
    } catch (error) {
      this.#report('unreachable', `Redis failed: ${messageOf(error)}.`);
    } finally {
      this.#syncingSince = undefined;
    }
    await this.#publish();
  }

  /** False if the store was too slow to tell the time by. */
  async #sync(store: RedisStore): Promise<boolean> {
    const { core } = this;
    const { ringSlots, minuteMs } = core.sizes;
    const askedAt = performance.now();
    const now = await store.nowMs();
    if (performance.now() - askedAt > PATIENCE_MS) return false;
    // Replayed replies would otherwise bring back keys that were erased.
    if (now < this.#latestMs - minuteMs) {
      this.#report('rewound', "Redis's clock has gone back.");
      return true;
    }
    const offsetMs = now - steadyMs();

    const next = this.#minuteAt(now) + 1;
    const minutes = Array.from({ length: ringSlots + 1 }, (_, i) => next - ringSlots + i);
    let values = await store.read(minutes);
    if (this.#closed) return true;
    const missing = minutes.filter((_, i) => !values[i]);
    const offers = missing
      .filter(
        (minute) =>
          minute >= this.#minuteAt(now - this.#leadMs) ||
          operations.calendarHolds(core, this.#keys, minute),
      )
      .map((minute) => {
        const value = operations.calendarOffer(core, this.#keys, this.#identities, minute);
        return store.offer(minute, value, (minute + ringSlots) * minuteMs);
      });
    if (offers.length > 0) values = await Promise.all(offers).then(() => store.read(minutes));

    // The oldest key may have expired just now.
    const emptied = missing.some(
      (minute) => minute > next - ringSlots && this.#stored.includes(minute),
    );
    this.#adopt(minutes, values, offsetMs, emptied);
    return true;
  }

  #adopt(
    minutes: number[],
    values: (Uint8Array | undefined)[],
    offsetMs: number,
    emptied: boolean,
  ): void {
    if (this.#closed) return;
    this.#offsetMs = offsetMs;
    this.#stored = minutes.filter((_, i) => values[i]);
    const refused = minutes.filter((minute, i) => {
      const value = values[i];
      return (
        value && !operations.calendarAccept(this.core, this.#keys, this.#identities, minute, value)
      );
    });
    if (refused.length > 0)
      this.#report('altered', `The cookie key in Redis for minute ${refused[0]} does not open.`);
    else if (emptied) this.#report('emptied', 'Redis has lost its cookie keys.');
    else this.#trouble = undefined;
  }

  /** Once, when the trouble starts. */
  #report(fault: KeyStoreFault, sentence: string): void {
    if (this.#closed || !this.#events || fault === this.#trouble) return;
    this.#trouble = fault;
    this.#faults[fault]++;
    const message = `${sentence} ${CONSEQUENCES[fault]}`;
    this.#events.warn(new McTinyError('KEY_STORE', message, { reason: fault.toUpperCase() }));
  }
}
