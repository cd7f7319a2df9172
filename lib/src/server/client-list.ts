// The two ways to write a list of clients down. No problem repeats a value: it may be a secret key.
import { readFile, stat } from 'node:fs/promises';
import { setImmediate } from '../shared/clock.js';
import { messageOf } from '../shared/errors.js';
import { within } from '../shared/waiting.js';
import { refuseSecretAsPath } from './errors.js';

export interface ClientList {
  /** By fingerprint, from the good entries alone. */
  readonly names: ReadonlyMap<string, string>;
  /** A sentence on the first bad entry, or on why there is no list at all. */
  readonly problem: string | undefined;
}

/** Gives the list as it is now. Never rejects. */
export type ReadList = () => Promise<ClientList>;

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

export function clientObjectReader(clients: Record<string, unknown>): ReadList {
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
export function clientFileReader(path: string): ReadList {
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
