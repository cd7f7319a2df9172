// The two ways to write a list of clients down. Neither error repeats a value: it may be a secret key.
import { readFile, stat } from 'node:fs/promises';
import { setTimeout } from '../clock.js';
import { invalidArgument, McTinyError, messageOf } from '../errors.js';
import { refuseSecretAsPath } from './secret-text.js';

/** Names, by fingerprint. */
export type ClientList = ReadonlyMap<string, string>;

/** About 200,000 clients. */
const MAX_FILE_BYTES = 16 * 2 ** 20;
/** A file that was changed this recently may be half written, or change again within one timestamp. */
const SETTLING_MS = 200;

/** Adds a client, or says what is wrong with it. */
function add(list: Map<string, string>, text: string, name: string): string | undefined {
  const fingerprint = text.replace(/[\s:]/g, '').toLowerCase();
  if (fingerprint.includes('-secret-'))
    return 'is a secret key. `mctiny fingerprint` shows what belongs here';
  if (!/^[\da-f]{64}$/.test(fingerprint)) return 'needs a fingerprint of 64 hexadecimal digits';
  if (name === '') return 'needs a name';
  if ((list.get(fingerprint) ?? name) !== name) return 'gives a second name to one fingerprint';
  list.set(fingerprint, name);
  return undefined;
}

export function listFromObject(clients: object): ClientList {
  const list = new Map<string, string>();
  for (const [name, value] of Object.entries(clients)) {
    for (const fingerprint of [value].flat() as unknown[]) {
      const problem = add(list, typeof fingerprint === 'string' ? fingerprint : '', name);
      if (problem)
        throw invalidArgument(`clients[${JSON.stringify(name.slice(0, 23))}] ${problem}.`);
    }
  }
  return list;
}

function listFromText(text: string): ClientList {
  const list = new Map<string, string>();
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    const [fingerprint = '', ...words] = line
      .replace(/(^|\s)#.*/s, '')
      .trim()
      .split(/\s+/);
    if (fingerprint === '') continue;
    const name = words.join(' ');
    const isText = !/[\p{Cc}\ufffd]/u.test(fingerprint + name);
    const problem = isText ? add(list, fingerprint, name) : 'is not UTF-8 text';
    if (problem) throw new Error(`line ${index + 1} ${problem}. Each line is "FINGERPRINT NAME"`);
  }
  return list;
}

/** Returns a function that gives the file's present list, and parses it only after a change. */
export function clientFileReader(path: string): () => Promise<ClientList> {
  refuseSecretAsPath('clients', path);
  let last: { version: string; list: Promise<ClientList> } | undefined;

  async function inspect(): Promise<{ version: string; isSettled: boolean }> {
    const file = await stat(path);
    if (!file.isFile()) throw new Error('it is not a regular file');
    if (file.size > MAX_FILE_BYTES) throw new Error(`it has over ${MAX_FILE_BYTES} bytes`);
    return {
      version: [file.dev, file.ino, file.size, file.mtimeMs, file.ctimeMs].join(),
      isSettled: Math.abs(Date.now() - file.ctimeMs) > SETTLING_MS,
    };
  }

  async function read(): Promise<ClientList> {
    const { version, isSettled } = await inspect();
    if (version === last?.version) return last.list;
    if (!isSettled) await new Promise((resolve) => setTimeout(resolve, SETTLING_MS));
    const list = readFile(path, 'utf8').then((text) => {
      // A failure to read may pass, and is not remembered. A failure to parse is.
      last = { version, list };
      return listFromText(text);
    });
    return list;
  }

  return () =>
    read().catch((cause: unknown) => {
      const message = `Cannot use the clients file ${path}: ${messageOf(cause)}.`;
      throw new McTinyError('BAD_CLIENT_LIST', message, { cause });
    });
}
