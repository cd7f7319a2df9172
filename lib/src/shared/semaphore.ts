import { abortError } from './errors.js';
import { onAbort } from './waiting.js';

interface Waiter {
  start(): void;
  isUrgent(): boolean;
}

/** Lets `limit` tasks run at once. The others wait in order, urgent ones first. */
export class Semaphore {
  readonly #waiting = new Line<Waiter>();
  #running = 0;

  constructor(private readonly limit: number) {}

  get idle(): boolean {
    return this.#running === 0;
  }

  get hasRoom(): boolean {
    return this.#running < this.limit;
  }

  /** Each call that resolves needs one `release`. `signal` ends only the wait. */
  acquire(signal?: AbortSignal, isUrgent = () => true): Promise<void> {
    return new Promise((resolve, reject) => {
      if (signal?.aborted) throw abortError(signal);
      if (this.hasRoom) {
        this.#running++;
        resolve();
        return;
      }
      const forget = onAbort(signal, () => {
        this.#waiting.delete(waiter);
        if (signal) reject(abortError(signal));
      });
      const start = (): void => {
        this.#waiting.delete(waiter);
        forget();
        resolve();
      };
      const waiter = { start, isUrgent };
      this.#waiting.add(waiter);
    });
  }

  release(): void {
    const { first } = this.#waiting;
    const next = first?.isUrgent()
      ? first
      : ([...this.#waiting].find((each) => each.isUrgent()) ?? first);
    if (next) next.start();
    else this.#running--;
  }

  async run<T>(task: () => Promise<T>, signal?: AbortSignal, isUrgent?: () => boolean): Promise<T> {
    await this.acquire(signal, isUrgent);
    try {
      return await task();
    } finally {
      this.release();
    }
  }
}

/** First in, first out, and any member may leave early. */
export class Line<T> {
  readonly #members = new Set<T>();
  /** A new iterator would first pass over every deleted entry, which makes draining quadratic. */
  #rest: Iterator<T, undefined> | undefined;
  #first: T | undefined;

  get size(): number {
    return this.#members.size;
  }

  get first(): T | undefined {
    if (this.#members.size === 0) return undefined;
    this.#rest ??= this.#members.values();
    return (this.#first ??= this.#rest.next().value);
  }

  add(member: T): void {
    this.#members.add(member);
  }

  delete(member: T): void {
    this.#members.delete(member);
    if (member === this.#first) this.#first = undefined;
    if (this.#members.size === 0) this.#rest = undefined;
  }

  [Symbol.iterator](): Iterator<T> {
    return this.#members.values();
  }
}
