// Where an authoriser learns who a client is: from a list that it keeps reading, or from a function.
import { resolve } from 'node:path';
import { performance } from '../shared/clock.js';
import { invalidArgument, McTinyError, messageOf } from '../shared/errors.js';
import { kindOf } from '../shared/kinds.js';
import { sleep, within } from '../shared/waiting.js';
import {
  clientFileReader,
  type ClientList,
  clientObjectReader,
  type ReadList,
} from './client-list.js';
import type { Report } from './errors.js';
import type { ClientInfo, ClientLookup } from './types.js';

/** `'busy'`: too many lookups are pending, so the client should try again. */
export type Admission = { client: ClientInfo | undefined } | 'refused' | 'busy';

interface Pace {
  /** How often a running server reads the list. */
  intervalMs: number;
  /** How long a change must stand before it counts. */
  settlingMs: number;
}

/** While a file is saved it may be missing, empty or half written. A removal still takes under 2 s. */
const FILE_PACE: Pace = { intervalMs: 500, settlingMs: 900 };
const OBJECT_PACE: Pace = { intervalMs: 1000, settlingMs: 0 };
/** Callers wait for a reading only when it is this late. */
const OVERDUE_MS = 500;

const LOOKUP_TIMEOUT_MS = 10_000;
/** Asking again about watched clients has a room of its own, so that strangers cannot delay a removal. */
export const MAX_LOOKUPS = { entry: 256, recheck: 64 };
type Purpose = keyof typeof MAX_LOOKUPS;

function admission(fingerprint: string, name: string | undefined): Admission {
  return name === undefined ? 'refused' : { client: { fingerprint, name } };
}

interface Reading extends ClientList {
  readonly startedAt: number;
}

/**
 * It keeps every reading of the last `settlingMs`. Where they disagree about a client, its open
 * streams stay and its new calls wait.
 */
export class Listed {
  #earlier: Reading[] = [];
  #latest: Reading;
  #refreshing: Promise<void> | undefined;

  constructor(
    first: Reading,
    private readonly read: ReadList,
    readonly pace: Pace,
    private readonly warn: Report,
  ) {
    this.#latest = first;
  }

  get problem(): string | undefined {
    return this.#earlier.every(({ problem }) => problem) ? this.#latest.problem : undefined;
  }

  get isEmpty(): boolean {
    return this.#latest.names.size === 0;
  }

  admit(fingerprint: string): Admission | Promise<Admission> {
    const isOverdue =
      performance.now() - this.#latest.startedAt > this.pace.intervalMs + OVERDUE_MS;
    return isOverdue
      ? this.refresh().then(() => this.#decide(fingerprint))
      : this.#decide(fingerprint);
  }

  stillLists({ fingerprint, name }: ClientInfo): boolean {
    const lists = ({ names }: Reading): boolean => names.get(fingerprint) === name;
    return lists(this.#latest) || this.#earlier.some(lists);
  }

  refresh(): Promise<void> {
    return (this.#refreshing ??= this.#readAgain().finally(() => (this.#refreshing = undefined)));
  }

  #decide(fingerprint: string): Admission | Promise<Admission> {
    const name = this.#latest.names.get(fingerprint);
    const isSettled = this.#earlier.every(({ names }) => names.get(fingerprint) === name);
    return isSettled ? admission(fingerprint, name) : this.#decideOnceSettled(fingerprint);
  }

  async #decideOnceSettled(fingerprint: string): Promise<Admission> {
    await sleep(this.pace.settlingMs);
    await this.refresh();
    return admission(fingerprint, this.#latest.names.get(fingerprint));
  }

  async #readAgain(): Promise<void> {
    const startedAt = performance.now();
    const list = await this.read();
    const known = this.problem;
    const readings = [...this.#earlier, this.#latest];
    // A reading counts until the next one has stood for long enough.
    this.#earlier = readings.filter(
      (_, i) => startedAt - (readings[i + 1]?.startedAt ?? startedAt) < this.pace.settlingMs,
    );
    this.#latest = { ...list, startedAt };
    if (this.problem === undefined || this.problem === known) return;
    const outcome = this.isEmpty ? 'Nobody is admitted.' : 'Only the good entries apply.';
    this.warn(new McTinyError('BAD_CLIENT_LIST', `${this.problem} ${outcome}`));
  }
}

/** The application's function. Questions about one client share a call while it is pending. */
export class LookedUp {
  readonly #shared = new Map<string, Promise<Admission>>();
  /** Calls that have not settled, overdue ones included. */
  readonly #pending = { entry: 0, recheck: 0 };

  constructor(private readonly lookUp: ClientLookup) {}

  admit(fingerprint: string, purpose: Purpose = 'entry'): Promise<Admission> {
    let answer = this.#shared.get(fingerprint);
    if (answer) return answer;
    if (this.#pending[purpose] >= MAX_LOOKUPS[purpose]) return Promise.resolve('busy');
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

/** `clients` is the option as the user gave it. A list that is bad from the start is an error. */
export async function openSource(clients: unknown, warn: Report): Promise<Listed | LookedUp> {
  if (typeof clients === 'function') return new LookedUp(clients as ClientLookup);
  const isFile = typeof clients === 'string' && clients !== '';
  if (!isFile && kindOf(clients) !== 'Object')
    throw invalidArgument("clients must be { name: fingerprint }, a file's path or a function.");
  const read = isFile
    ? clientFileReader(resolve(clients))
    : clientObjectReader(clients as Record<string, unknown>);
  const startedAt = performance.now();
  const list = await read();
  if (list.problem !== undefined)
    throw isFile ? new McTinyError('BAD_CLIENT_LIST', list.problem) : invalidArgument(list.problem);
  return new Listed({ ...list, startedAt }, read, isFile ? FILE_PACE : OBJECT_PACE, warn);
}
