// Requests' ids, each with a few integers or none. Millions of them in a Map would take several
// times the memory, and stall the collector.
import type { IncomingRequest } from '../engine/operations/responder.js';
import { randomBytes } from '../shared/bytes.js';

export type Id = Readonly<IncomingRequest['id']>;

const ID_WORDS = 4;
const FIRST_SLOTS = 256;
/** With these, an id without values takes between 20 and 30 bytes. */
const MAX_LOAD = 0.8;
const GROWTH = 1.5;

/** Open addressing. A free slot is zeros, so the id that is zeros counts as always present. */
export class IdTable {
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
