// What a run-once server remembers: the requests that it has run or refused, and recent answers.
import { type Answer, type IncomingRequest, REFUSALS } from '../engine/service.js';
import { allocate, randomBytes, wipe } from '../shared/bytes.js';

type Id = Readonly<IncomingRequest['id']>;

const ID_WORDS = 4;
const FIRST_SLOTS = 256;
/** With these, an id without values takes between 20 and 30 bytes. */
const MAX_LOAD = 0.8;
const GROWTH = 1.5;

/**
 * Requests' ids, each with a few integers or none. Millions of them in a Map would take several
 * times the memory, and stall the collector. A free slot is zeros, so that id counts as present.
 */
class IdTable {
  size = 0;
  readonly #slotWords: number;
  #slots = FIRST_SLOTS;
  #words: Int32Array;
  /** Secret, since a client knows its ids before it sends them, and could pick those that collide. */
  readonly #factors = new Int32Array(randomBytes(4 * ID_WORDS).buffer).map((factor) => factor | 1);

  constructor(valuesPerId = 0) {
    this.#slotWords = ID_WORDS + valuesPerId;
    this.#words = new Int32Array(this.#slotWords * this.#slots);
  }

  /** The id's values, if it is present. */
  get([a, b, c, d]: Id): Int32Array | undefined {
    const at = this.#find(a, b, c, d);
    if (!this.#holds(at, a, b, c, d)) return undefined;
    return this.#words.subarray(at + ID_WORDS, at + this.#slotWords);
  }

  /** The id must be new. */
  add(id: Id, values: readonly number[] = []): void {
    if (this.size++ >= MAX_LOAD * this.#slots) this.#grow();
    let at = this.#find(id[0], id[1], id[2], id[3]);
    for (const word of id) this.#words[at++] = word;
    for (const word of values) this.#words[at++] = word;
  }

  #grow(): void {
    const old = this.#words;
    const slots = Math.ceil(GROWTH * this.#slots);
    [this.#words, this.#slots] = [new Int32Array(this.#slotWords * slots), slots];
    for (let at = 0; at < old.length; at += this.#slotWords) {
      const to = this.#find(old[at] ?? 0, old[at + 1] ?? 0, old[at + 2] ?? 0, old[at + 3] ?? 0);
      for (let i = 0; i < this.#slotWords; i++) this.#words[to + i] = old[at + i] ?? 0;
    }
  }

  /** Where the id is, or else where it would go. */
  #find(a: number, b: number, c: number, d: number): number {
    const { 0: p = 0, 1: q = 0, 2: r = 0, 3: s = 0 } = this.#factors;
    const hash = (Math.imul(a, p) + Math.imul(b, q) + Math.imul(c, r) + Math.imul(d, s)) >>> 0;
    let at = this.#slotWords * Math.floor((hash / 2 ** 32) * this.#slots);
    while (!this.#holds(at, a, b, c, d) && !this.#holds(at, 0, 0, 0, 0))
      at = (at + this.#slotWords) % this.#words.length;
    return at;
  }

  #holds(at: number, a: number, b: number, c: number, d: number): boolean {
    const words = this.#words;
    return (
      words[at] === (a | 0) &&
      words[at + 1] === (b | 0) &&
      words[at + 2] === (c | 0) &&
      words[at + 3] === (d | 0)
    );
  }
}

/** A client's fingerprint, an anonymous session's tag, or `STRANGERS`. */
export type Owner = string | number;

/** Everyone whom `clients` does not admit, together. However many they are, they crowd out nobody. */
export const STRANGERS = 'strangers';
const STRANGERS_SHARE = 1 / 16;

type Entry = Pick<IncomingRequest, 'id' | 'keyMinute'>;

interface Bucket {
  ids: IdTable;
  counts: Map<Owner, number>;
}

function addTo(counts: Map<Owner, number>, owner: Owner, amount: number): void {
  const count = (counts.get(owner) ?? 0) + amount;
  if (count > 0) counts.set(owner, count);
  else counts.delete(owner);
}

/**
 * An id stays for as long as a copy of its request can be opened, which is until the cookie key of
 * its ticket dies. Nothing else removes one.
 */
export class RequestTable {
  size = 0;
  /** By the minute of their cookie key. */
  readonly #buckets = new Map<number, Bucket>();
  readonly #counts = new Map<Owner, number>();
  #minute = -Infinity;

  constructor(
    readonly limit: number,
    private readonly keyMinutes: number,
  ) {}

  has({ id, keyMinute }: Entry): boolean {
    return this.#buckets.get(keyMinute)?.ids.get(id) !== undefined;
  }

  /** The id must be new. Unless it is added, its request must be neither run nor answered. */
  add(
    { id, keyMinute }: Entry,
    owner: Owner,
  ): 'added' | 'KEY_EXPIRED' | 'TABLE_FULL' | 'SHARE_FULL' {
    // A copy that was opened just before its key died may get here after its bucket has gone.
    if (this.#isDead(keyMinute)) return 'KEY_EXPIRED';
    const free = this.limit - this.size;
    if (free === 0) return 'TABLE_FULL';
    // Nobody holds more than is free, so each busy client leaves room for the next.
    const share = owner === STRANGERS ? Math.min(free, STRANGERS_SHARE * this.limit) : free;
    if ((this.#counts.get(owner) ?? 0) >= share) return 'SHARE_FULL';

    let bucket = this.#buckets.get(keyMinute);
    if (!bucket) this.#buckets.set(keyMinute, (bucket = { ids: new IdTable(), counts: new Map() }));
    bucket.ids.add(id);
    addTo(bucket.counts, owner, 1);
    addTo(this.#counts, owner, 1);
    this.size++;
    return 'added';
  }

  /** Drops the buckets whose keys are dead at the server's `minute`. It never goes back. */
  advance(minute: number): void {
    if (minute <= this.#minute) return;
    this.#minute = minute;
    for (const [keyMinute, { ids, counts }] of this.#buckets) {
      if (!this.#isDead(keyMinute)) continue;
      this.#buckets.delete(keyMinute);
      this.size -= ids.size;
      for (const [owner, count] of counts) addTo(this.#counts, owner, -count);
    }
  }

  #isDead(keyMinute: number): boolean {
    return this.#minute >= keyMinute + this.keyMinutes;
  }
}

/** At 5,000 requests a second, each half holds the longest answers of over two seconds. */
const HALF_BYTES = 16 * 2 ** 20;
/** The least that an answer takes. It bounds the number of ids. */
const MIN_ANSWER_BYTES = 256;
/** So no answer stays in memory for as long as a cookie key does. */
const HALF_MINUTES = 3;

/** An id's values are where its answer starts and ends, or else the index of its refusal. */
const VALUES = 2;
const REFUSED = -1;

class Half {
  #places = new IdTable(VALUES);
  #bytes: Uint8Array | undefined;
  #used = 0;

  get(id: Id): Answer | undefined {
    const [start, end] = this.#places.get(id) ?? [];
    if (start === undefined) return undefined;
    return end === REFUSED ? REFUSALS[start] : this.#bytes?.subarray(start, end);
  }

  /** False if there is no room. */
  add(id: Id, answer: Answer): boolean {
    const start = this.#used;
    const end = start + (typeof answer === 'string' ? 0 : answer.length);
    if (end > HALF_BYTES) return false;
    this.#used = Math.max(end, start + MIN_ANSWER_BYTES);
    if (typeof answer === 'string') this.#places.add(id, [REFUSALS.indexOf(answer), REFUSED]);
    else {
      (this.#bytes ??= allocate(HALF_BYTES)).set(answer, start);
      this.#places.add(id, [start, end]);
    }
    return true;
  }

  clear(): void {
    if (this.#bytes) wipe(this.#bytes.subarray(0, this.#used));
    [this.#places, this.#used] = [new IdTable(VALUES), 0];
  }
}

/**
 * Recent answers, for the client that resends a request because its answer was lost. They lie in
 * flat arrays: as objects they would keep the collector busy, at a tenth of the server's rate.
 * When the newer half is full or old, the older is wiped and they change places.
 */
export class AnswerCache {
  #newer = new Half();
  #older = new Half();
  #turnedAt = -Infinity;

  /** The bytes are the cache's own, and last until its next change. */
  get(id: Id): Answer | undefined {
    return this.#newer.get(id) ?? this.#older.get(id);
  }

  /** Takes a copy. The id must be new. */
  add(id: Id, answer: Answer): void {
    while (!this.#newer.add(id, answer)) this.#turnOver();
  }

  advance(minute: number): void {
    const age = minute - this.#turnedAt;
    if (age < HALF_MINUTES) return;
    this.#turnOver();
    if (age >= 2 * HALF_MINUTES) this.#turnOver();
    this.#turnedAt = minute;
  }

  #turnOver(): void {
    this.#older.clear();
    [this.#older, this.#newer] = [this.#newer, this.#older];
  }
}
