// Recent answers, for the client that resends a request because its answer was lost. They lie in
// flat arrays: as objects they would keep the collector busy, at a tenth of the server's rate.
import { type Answer, REFUSALS } from '../engine/operations/responder.js';
import { allocate, wipe } from '../shared/bytes.js';
import { type Id, IdTable } from './id-table.js';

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

/** In two halves: when the newer is full or old, the older is wiped and they change places. */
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
