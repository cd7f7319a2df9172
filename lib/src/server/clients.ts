// Where an authoriser learns who a client is: from a list that it keeps reading, or from a function.
// No problem with a list repeats a value, which may be a secret key.
import { readFile, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { performance, setImmediate } from '../shared/clock.js';
import { invalidArgument, McTinyError, messageOf } from '../shared/errors.js';
import { kindOf } from '../shared/kinds.js';
import { sleep, within } from '../shared/waiting.js';
import { refuseSecretAsPath, type Report } from './errors.js';
import type { ClientInfo, ClientLookup } from './types.js';

interface ClientList {
  /** By fingerprint, from the good entries alone. */
  readonly names: ReadonlyMap<string, string>;
  /** A sentence on the first bad entry, or on why there is no list at all. */
  readonly problem: string | undefined;
}

/** Gives the list as it is now. Never rejects. */
type ReadList = () => Promise<ClientList>;

/** About 200,000 clients. */
const MAX_FILE_BYTES = 16 * 2 ** 20;
/** A file that was changed this recently may change again within one timestamp. */
const TIMESTAMP_STEP_MS = 200;
/** A network file system may hang, which must not keep an old list in force. */
const READ_TIMEOUT_MS = 10_000;
/** About a millisecond's work, after which the event loop gets a turn. */
const ENTRIES_PER_TURN = 500;

const FINGERPRINT = /^[\da-f]{64}$/;
/** What `echo >>` makes of a last line that has no newline: another line inside its name or comment. */
const LINE_IN_NAME = /(?:[\da-f]:?){64}\s/i;
const LINE_IN_COMMENT = /[\p{L}\p{N}.)](?:[\da-f]:?){64}\s+\S/iu;

const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

class ListBuilder {
  readonly #names = new Map<string, string>();
  /** Fingerprints with two names. Either may be the mistake, so neither applies. */
  readonly #contested = new Set<string>();
  #firstProblem: string | undefined;
  #problems = 0;

  /** Adds a client, or says what is wrong with it. */
  add(text: string, name: string): string | undefined {
    const fingerprint = FINGERPRINT.test(text) ? text : text.replace(/[\s:]/g, '').toLowerCase();
    if (fingerprint.includes('-secret-'))
      return 'is a secret key. `mctiny fingerprint` shows what belongs here';
    if (!FINGERPRINT.test(fingerprint)) return 'needs a fingerprint of 64 hexadecimal digits';
    if (name === '') return 'needs a name';
    if ((this.#names.get(fingerprint) ?? name) !== name) {
      this.#contested.add(fingerprint);
      return 'gives a second name to one fingerprint';
    }
    this.#names.set(fingerprint, name);
    return undefined;
  }

  note(problem: string): void {
    this.#firstProblem ??= problem;
    this.#problems++;
  }

  finish(): ClientList {
    for (const fingerprint of this.#contested) this.#names.delete(fingerprint);
    const others = this.#problems > 1 ? ` ${this.#problems} entries are bad in all.` : '';
    return { names: this.#names, problem: this.#firstProblem?.concat(others) };
  }
}

function unreadable(what: string, cause: unknown): ClientList {
  return { names: new Map(), problem: `Cannot read ${what}: ${messageOf(cause)}.` };
}

async function listFromObject(clients: Record<string, unknown>): Promise<ClientList> {
  const list = new ListBuilder();
  let count = 0;
  for (const name of Object.keys(clients)) {
    if (++count % ENTRIES_PER_TURN === 0) await nextTurn();
    // The application may have removed it during one of those turns.
    if (!Object.hasOwn(clients, name)) continue;
    const value = clients[name];
    for (const fingerprint of Array.isArray(value) ? (value as unknown[]) : [value]) {
      const problem = list.add(typeof fingerprint === 'string' ? fingerprint : '', name);
      if (problem) list.note(`clients[${JSON.stringify(name.slice(0, 23))}] ${problem}.`);
    }
  }
  return list.finish();
}

function clientObjectReader(clients: Record<string, unknown>): ReadList {
  return () => listFromObject(clients).catch((cause: unknown) => unreadable('clients', cause));
}

function addLine(list: ListBuilder, line: string): string | undefined {
  const commentAt = line.search(/(?<!\S)#|$/);
  const [fingerprint = '', ...words] = line.slice(0, commentAt).trim().split(/\s+/);
  const name = words.join(' ');
  if (/[\p{Cc}\ufffd]/u.test(fingerprint + name)) return 'is not UTF-8 text';
  if (LINE_IN_NAME.test(name) || LINE_IN_COMMENT.test(line.slice(commentAt)))
    return 'has a fingerprint in its middle, so a line break may be missing';
  if (name.includes('mctiny-client-secret-')) return 'has a secret key in its name';
  return fingerprint === '' ? undefined : list.add(fingerprint, name);
}

async function listFromText(text: string, path: string): Promise<ClientList> {
  const list = new ListBuilder();
  let number = 0;
  for (const [, line = ''] of text.matchAll(/([^\r\n]*)(?:\r\n?|\n|$)/g)) {
    if (++number % ENTRIES_PER_TURN === 0) await nextTurn();
    const problem = addLine(list, line);
    if (problem)
      list.note(
        `In the clients file ${path}, line ${number} ${problem}. Each line is "FINGERPRINT NAME".`,
      );
  }
  return list.finish();
}

/** It parses the file only after a change. */
function clientFileReader(path: string): ReadList {
  refuseSecretAsPath('clients', path);
  let last: { version: string; list: ClientList } | undefined;
  let reading: Promise<ClientList> | undefined;

  async function read(): Promise<ClientList> {
    const file = await stat(path);
    if (!file.isFile()) throw new Error('it is not a regular file');
    if (file.size > MAX_FILE_BYTES) throw new Error(`it has over ${MAX_FILE_BYTES} bytes`);
    const version = [file.dev, file.ino, file.size, file.mtimeMs, file.ctimeMs].join();
    if (version === last?.version) return last.list;
    const isSettled = Math.abs(Date.now() - file.ctimeMs) > TIMESTAMP_STEP_MS;
    const list = await listFromText(await readFile(path, 'utf8'), path);
    last = isSettled ? { version, list } : undefined;
    return list;
  }

  return () => {
    // A read that hangs holds one of Node's few threads, so no second one joins it.
    reading ??= read().finally(() => (reading = undefined));
    return within(READ_TIMEOUT_MS, reading).catch((cause: unknown) =>
      unreadable(`the clients file ${path}`, cause),
    );
  };
}

/** Undefined if the file has a problem, which a running server reports itself. */
export async function namesInClientFile(path: string): Promise<Set<string> | undefined> {
  const { names, problem } = await clientFileReader(path)();
  return problem === undefined ? new Set(names.values()) : undefined;
}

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
