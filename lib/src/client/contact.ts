// When a session last heard from its server, and whether the server has fallen silent since.
import { performance } from '../shared/clock.js';

/** A cookie key is erased eight minutes after it first seals a ticket. */
const TICKET_LIFETIME_MS = 8 * 60_000;
/** A server ends a session at about 70 minutes, by a clock that counts whole minutes. */
const SESSION_LIFETIME_MS = 68 * 60_000;
/** No server restarts faster than this, and a caller that acts on each reply is never so slow. */
const QUIET_MS = 10;

export class Contact {
  #silent = false;
  #heardAt = performance.now();
  #heardOn = Date.now();
  #watchers: ((silent: boolean | undefined) => void)[] = [];
  #closed = false;
  #unheard: boolean;
  readonly #startedOn: number;

  /** A resumed session gives the date of its exchange, and has not heard its server yet. */
  constructor(startedOn?: number) {
    this.#unheard = startedOn !== undefined;
    this.#startedOn = startedOn ?? Date.now();
  }

  /** Whether the server could have restarted since it was last heard. */
  get quiet(): boolean {
    return this.#unheard || performance.now() - this.#heardAt > QUIET_MS;
  }

  get silent(): boolean {
    return this.#silent;
  }

  get expired(): boolean {
    return performance.now() - this.#heardAt > TICKET_LIFETIME_MS;
  }

  /** Only the calendar counts the time that a machine sleeps, but it can also be set. */
  get mayHaveExpired(): boolean {
    const now = Date.now();
    return now - this.#heardOn > TICKET_LIFETIME_MS || now - this.#startedOn > SESSION_LIFETIME_MS;
  }

  heard(): void {
    this.#unheard = false;
    this.#heardAt = performance.now();
    this.#heardOn = Date.now();
    this.#set(false);
  }

  lost(): void {
    this.#set(true);
  }

  /** Resolves to `silent` once that differs from `known`, or to nothing once closed. */
  change(known: boolean): Promise<boolean | undefined> {
    if (this.#closed) return Promise.resolve(undefined);
    if (this.#silent !== known) return Promise.resolve(this.#silent);
    return new Promise((resolve) => this.#watchers.push(resolve));
  }

  close(): void {
    this.#closed = true;
    for (const tell of this.#watchers.splice(0)) tell(undefined);
  }

  #set(silent: boolean): void {
    if (silent === this.#silent) return;
    this.#silent = silent;
    for (const tell of this.#watchers.splice(0)) tell(silent);
  }
}
