// Authorisation. The core proves who a client is; the `clients` option decides whether it may come in.
// Tickets renew for ever, so every request, stream and opened ticket asks again.
import { resolve } from 'node:path';
import { clearInterval, performance, setInterval } from '../clock.js';
import { invalidArgument, McTinyError, messageOf } from '../errors.js';
import { clientFileReader, type ClientList, listFromObject } from './client-list.js';
import { within } from './time.js';
import type { ClientInfo, ClientLookup } from './types.js';

/** `'busy'`: too many lookups are pending, so the client should try again. */
export type Admission = { client: ClientInfo | undefined } | 'refused' | 'busy';

/** Not `instanceof Promise`: an application may have replaced that class. */
export const isDecided = (answer: Admission | Promise<Admission>): answer is Admission =>
  typeof answer === 'string' || 'client' in answer;

type Report = (error: unknown) => void;

/** With the time that a file takes to settle, this keeps a removal under two seconds. */
const RECHECK_MS = 1000;
const MAX_PENDING_LOOKUPS = 256;
const LOOKUP_TIMEOUT_MS = 10_000;
/** Asking again about watched clients has a room of its own, so that strangers cannot delay a removal. */
const MAX_RECHECKS = 64;

type Purpose = 'entry' | 'recheck';
const LOOKUP_LIMITS = { entry: MAX_PENDING_LOOKUPS, recheck: MAX_RECHECKS };

interface Directory {
  admit(fingerprint: string, purpose: Purpose): Admission | Promise<Admission>;
  /** Takes in any change to a list. Never rejects. */
  refresh?(): Promise<void>;
}

function admission(fingerprint: string, name: string | undefined): Admission {
  return name === undefined ? 'refused' : { client: { fingerprint, name } };
}

/** A list that is read again when it is a second old. One that turns bad leaves the last in force. */
class Listed implements Directory {
  #readAt = performance.now();
  #reading: Promise<void> | undefined;
  #problem: string | undefined;

  constructor(
    private list: ClientList,
    private readonly read: () => Promise<ClientList>,
    private readonly warn: Report,
  ) {}

  admit(fingerprint: string): Admission | Promise<Admission> {
    const lookUp = (): Admission => admission(fingerprint, this.list.get(fingerprint));
    return performance.now() - this.#readAt > RECHECK_MS ? this.refresh().then(lookUp) : lookUp();
  }

  refresh(): Promise<void> {
    return (this.#reading ??= this.#readAgain().finally(() => (this.#reading = undefined)));
  }

  async #readAgain(): Promise<void> {
    const startedAt = performance.now();
    try {
      this.list = await this.read();
      this.#problem = undefined;
    } catch (error) {
      const { message: problem } = error as Error;
      if (problem !== this.#problem)
        this.warn(
          new McTinyError('BAD_CLIENT_LIST', `${problem} The last good list stays in force.`),
        );
      this.#problem = problem;
    }
    this.#readAt = startedAt;
  }
}

/** The application's function. Questions about one client share a call while it is pending. */
class LookedUp implements Directory {
  readonly #shared = new Map<string, Promise<Admission>>();
  /** Calls that have not settled, overdue ones included. */
  readonly #pending = { entry: 0, recheck: 0 };

  constructor(private readonly lookUp: ClientLookup) {}

  admit(fingerprint: string, purpose: Purpose): Promise<Admission> {
    let answer = this.#shared.get(fingerprint);
    if (answer) return answer;
    if (this.#pending[purpose] >= LOOKUP_LIMITS[purpose]) return Promise.resolve('busy');
    answer = this.#askInTime(fingerprint, purpose).finally(() => this.#shared.delete(fingerprint));
    this.#shared.set(fingerprint, answer);
    return answer;
  }

  async #askInTime(fingerprint: string, purpose: Purpose): Promise<Admission> {
    try {
      return admission(
        fingerprint,
        await within(LOOKUP_TIMEOUT_MS, this.#ask(fingerprint, purpose)),
      );
    } catch (cause) {
      const message = `The clients function failed: ${messageOf(cause)}.`;
      throw new McTinyError('HANDLER_FAILED', message, { cause });
    }
  }

  async #ask(fingerprint: string, purpose: Purpose): Promise<string | undefined> {
    this.#pending[purpose]++;
    try {
      const name: unknown = await this.lookUp(fingerprint);
      if (!name) return undefined;
      if (typeof name === 'string') return name;
      throw new Error(`it must give a name or undefined, not this ${typeof name}`);
    } finally {
      this.#pending[purpose]--;
    }
  }
}

const EVERYONE: Directory = {
  admit: (fingerprint) => ({ client: { fingerprint, name: undefined } }),
};

function readerOf(clients: unknown): () => Promise<ClientList> {
  if (typeof clients === 'string' && clients !== '') return clientFileReader(resolve(clients));
  if (Object.prototype.toString.call(clients) === '[object Object]')
    return () => Promise.resolve(clients as object).then(listFromObject);
  throw invalidArgument("clients must be { name: fingerprint }, a file's path or a function.");
}

async function directoryOf(clients: unknown, warn: Report): Promise<Directory> {
  if (clients === undefined) return EVERYONE;
  if (typeof clients === 'function') return new LookedUp(clients as ClientLookup);
  const read = readerOf(clients);
  return new Listed(await read(), read, warn);
}

export class Gate {
  /** What to call when a client is no longer admitted, by its fingerprint. */
  readonly #watchers = new Map<string, Set<() => void>>();
  readonly #dueForRecheck = new Set<string>();
  readonly #rechecking = new Set<string>();
  #timer: NodeJS.Timeout | undefined;

  private constructor(private readonly directory: Directory) {}

  /** `clients` is the option as the user gave it. A list that is bad from the start is an error. */
  static async open(clients: unknown, warn: Report): Promise<Gate> {
    return new Gate(await directoryOf(clients, warn));
  }

  /** `fingerprint` is undefined for a client without a key. Rejects if the user's function fails. */
  admit(fingerprint: string | undefined): Admission | Promise<Admission> {
    if (fingerprint !== undefined) return this.directory.admit(fingerprint, 'entry');
    return this.directory === EVERYONE ? { client: undefined } : 'refused';
  }

  /** Until `stop`, looks for changes every second: to warn of a bad list, and for `watch`. */
  start(onLookupFailed: Report): void {
    if (this.directory === EVERYONE) return;
    this.#timer ??= setInterval(() => void this.#tick(onLookupFailed), RECHECK_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#watchers.clear();
    this.#dueForRecheck.clear();
  }

  /** Calls `onRefused` once if an admitted client is removed. Returns a function that cancels it. */
  watch(fingerprint: string | undefined, onRefused: () => void): () => void {
    if (fingerprint === undefined) return () => undefined;
    const watchers = this.#watchers.get(fingerprint) ?? new Set();
    const watcher = (): void => {
      onRefused();
    };
    this.#watchers.set(fingerprint, watchers.add(watcher));
    return () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.#watchers.delete(fingerprint);
    };
  }

  async #tick(onLookupFailed: Report): Promise<void> {
    await this.directory.refresh?.();
    for (const fingerprint of this.#watchers.keys())
      if (!this.#rechecking.has(fingerprint)) this.#dueForRecheck.add(fingerprint);
    this.#startRechecks(onLookupFailed);
  }

  /** A lookup that fails removes nobody. */
  #startRechecks(onLookupFailed: Report): void {
    for (const fingerprint of this.#dueForRecheck) {
      if (this.#rechecking.size === MAX_RECHECKS) return;
      this.#dueForRecheck.delete(fingerprint);
      this.#rechecking.add(fingerprint);
      void this.#recheck(fingerprint)
        .catch(onLookupFailed)
        .finally(() => {
          this.#rechecking.delete(fingerprint);
          this.#startRechecks(onLookupFailed);
        });
    }
  }

  async #recheck(fingerprint: string): Promise<void> {
    if ((await this.directory.admit(fingerprint, 'recheck')) !== 'refused') return;
    const watchers = this.#watchers.get(fingerprint) ?? new Set();
    this.#watchers.delete(fingerprint);
    for (const watcher of watchers) {
      watchers.delete(watcher);
      watcher();
    }
  }
}

const gatesByPath = new Map<unknown, Gate>();
const gatesByObject = new WeakMap<object, Gate>();

/** One gate for all the calls of `openTicket` that pass the same `clients`. */
export async function sharedGate(clients: unknown, warn: Report): Promise<Gate> {
  const key = typeof clients === 'string' && clients !== '' ? resolve(clients) : clients;
  const gates = (Object(key) === key ? gatesByObject : gatesByPath) as Map<unknown, Gate>;
  const opened = gates.get(key) ?? (await Gate.open(key, warn));
  // Calls that raced to open one must still share its bound.
  const gate = gates.get(key) ?? opened;
  gates.set(key, gate);
  return gate;
}
