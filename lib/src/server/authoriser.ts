// Authorisation. The core proves who a client is; the `clients` option decides whether it may come in.
// Every request and opened ticket asks again, and open streams are watched.
import { resolve } from 'node:path';
import { clearInterval, setInterval } from '../shared/clock.js';
import { Semaphore } from '../shared/waiting.js';
import { type Admission, Listed, LookedUp, MAX_LOOKUPS, openSource } from './clients.js';
import type { Report } from './errors.js';
import type { ClientInfo } from './types.js';

/** Not `instanceof Promise`: an application may have replaced that class. */
export const isDecided = (answer: Admission | Promise<Admission>): answer is Admission =>
  typeof answer === 'string' || 'client' in answer;

const RECHECK_MS = 1000;
/** Streams outlast a database's hiccup, yet end within ten seconds once their lookups fail or hang. */
const MAX_UNANSWERED_ROUNDS = 7;

interface Watch {
  readonly client: ClientInfo;
  readonly onRefused: () => void;
  /** The round of the first lookup since the last one that was answered. */
  askedInRound?: number;
}

export class Authoriser {
  /** By fingerprint. */
  readonly #watches = new Map<string, Set<Watch>>();
  /** Fingerprints whose lookup is running, or waits for its turn. */
  readonly #rechecking = new Set<string>();
  readonly #lookups = new Semaphore(MAX_LOOKUPS.recheck);
  #round = 0;
  /** The first round since any lookup was answered. It covers the watches that wait for their turn. */
  #askingSinceRound: number | undefined;
  #timer: NodeJS.Timeout | undefined;

  /** Without a source, everyone is admitted. */
  private constructor(private readonly source?: Listed | LookedUp) {}

  /** `clients` is the option as the user gave it. A list that is bad from the start is an error. */
  static async open(clients: unknown, warn: Report): Promise<Authoriser> {
    return new Authoriser(clients === undefined ? undefined : await openSource(clients, warn));
  }

  /** What is wrong with the list: a bad entry, or a file that cannot be read. */
  get problem(): string | undefined {
    return this.source instanceof Listed ? this.source.problem : undefined;
  }

  /** False once a problem leaves nobody admitted. One typo must not take every replica out of service. */
  get isHealthy(): boolean {
    return !(this.source instanceof Listed && this.source.isEmpty && this.problem !== undefined);
  }

  /** `fingerprint` is undefined for a client without a key. Rejects if the user's function fails. */
  admit(fingerprint: string | undefined): Admission | Promise<Admission> {
    if (fingerprint === undefined) return this.source ? 'refused' : { client: undefined };
    return this.source?.admit(fingerprint) ?? { client: { fingerprint, name: undefined } };
  }

  /** Until `stop`, looks for changes: to notice a bad list, and for `watch`. */
  start(onLookupFailed: Report): void {
    const { source } = this;
    if (source instanceof Listed)
      this.#timer ??= setInterval(() => void this.#reread(source), source.pace.intervalMs).unref();
    if (source instanceof LookedUp)
      this.#timer ??= setInterval(() => {
        this.#startRound(source, onLookupFailed);
      }, RECHECK_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#watches.clear();
  }

  /**
   * Calls `onRefused` once if an admitted client is removed or renamed, or if its lookups keep
   * failing. Returns a function that cancels it.
   */
  watch(given: ClientInfo | undefined, onRefused: () => void): () => void {
    if (given === undefined || !this.source) return () => undefined;
    // A copy, since the application is handed the original.
    const watch = { client: { ...given }, onRefused };
    const { fingerprint } = watch.client;
    this.#watches.set(fingerprint, (this.#watches.get(fingerprint) ?? new Set()).add(watch));
    return () => {
      this.#forget(watch);
    };
  }

  #forget(watch: Watch): void {
    const { fingerprint } = watch.client;
    const watches = this.#watches.get(fingerprint);
    if (watches?.delete(watch) && watches.size === 0) this.#watches.delete(fingerprint);
  }

  #refuse(watch: Watch): void {
    this.#forget(watch);
    watch.onRefused();
  }

  async #reread(list: Listed): Promise<void> {
    await list.refresh();
    for (const watches of this.#watches.values())
      for (const watch of watches) if (!list.stillLists(watch.client)) this.#refuse(watch);
  }

  #startRound(source: LookedUp, onLookupFailed: Report): void {
    const round = ++this.#round;
    this.#askingSinceRound = this.#watches.size > 0 ? (this.#askingSinceRound ?? round) : undefined;
    const isOverdue = (since = round): boolean => round - since >= MAX_UNANSWERED_ROUNDS;
    const isDown = isOverdue(this.#askingSinceRound);
    if (isDown) this.#askingSinceRound = undefined;
    for (const [fingerprint, watches] of this.#watches) {
      for (const watch of watches) if (isDown || isOverdue(watch.askedInRound)) this.#refuse(watch);
      if (watches.size === 0 || this.#rechecking.has(fingerprint)) continue;
      this.#rechecking.add(fingerprint);
      void this.#lookups
        .run(() => this.#recheck(source, fingerprint))
        .catch(onLookupFailed)
        .finally(() => this.#rechecking.delete(fingerprint));
    }
  }

  async #recheck(source: LookedUp, fingerprint: string): Promise<void> {
    const watches = this.#watches.get(fingerprint);
    if (!watches) return;
    for (const watch of watches) watch.askedInRound ??= this.#round;
    const answer = await source.admit(fingerprint, 'recheck');
    if (answer === 'busy') return;
    this.#askingSinceRound = undefined;
    for (const watch of watches) {
      watch.askedInRound = undefined;
      if (answer === 'refused' || answer.client?.name !== watch.client.name) this.#refuse(watch);
    }
  }
}

const authorisersByPath = new Map<unknown, Authoriser>();
const authorisersByObject = new WeakMap<object, Authoriser>();

/** One authoriser for all the calls of `openTicket` that pass the same `clients`. */
export async function sharedAuthoriser(clients: unknown, warn: Report): Promise<Authoriser> {
  const key = typeof clients === 'string' && clients !== '' ? resolve(clients) : clients;
  const authorisers = (Object(key) === key ? authorisersByObject : authorisersByPath) as Map<
    unknown,
    Authoriser
  >;
  const opened = authorisers.get(key) ?? (await Authoriser.open(key, warn));
  // Calls that raced to open one must still share its bound.
  const authoriser = authorisers.get(key) ?? opened;
  authorisers.set(key, authoriser);
  return authoriser;
}
