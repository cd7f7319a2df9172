// A TOML file, and the line on which each of its values stands.
import { readFile, stat } from 'node:fs/promises';
import type * as Toml from 'smol-toml' with { 'resolution-mode': 'import' };
import { refuseSecretAsPath } from '../server/errors.js';
import { clauseOf, invalidArgument, type McTinyError } from '../shared/errors.js';

const VERSION = 1;
const MAX_BYTES = 256 * 1024;
/** What word processors and web pages put in place of TOML's own characters. */
const LOOK_ALIKES: [RegExp, string][] = [
  [/[\u2018-\u201f]/, 'curly quotes'],
  [/[\xa0\u2000-\u200b\u202f\u3000]/, 'a space that is not a plain one'],
  [/\r(?!\n)/, 'a carriage return without a line feed'],
];

export type Table = Record<string, unknown>;

export const isTable = (value: unknown): value is Table =>
  typeof value === 'object' && !Array.isArray(value) && !(value instanceof Date);

function has(value: unknown, [key, ...rest]: readonly string[]): boolean {
  return (
    key === undefined || (isTable(value) && Object.hasOwn(value, key) && has(value[key], rest))
  );
}

async function readText(path: string): Promise<string> {
  try {
    const file = await stat(path);
    if (!file.isFile()) throw new Error('it is not a regular file');
    if (file.size > MAX_BYTES) throw new Error(`it has over ${MAX_BYTES} bytes`);
    return new TextDecoder().decode(await readFile(path));
  } catch (error) {
    throw invalidArgument(`Cannot read ${path}: ${clauseOf(error)}.`);
  }
}

export class ConfigurationFile {
  readonly settings: Table;
  readonly #lines: string[];

  private constructor(
    readonly path: string,
    text: string,
    private readonly toml: typeof Toml,
  ) {
    this.#lines = text.split(/(?<=\n)/);
    const undecodable = this.#lines.findIndex((line) => /[\0\ufffd]/.test(line));
    if (undecodable >= 0) throw this.#errorOn(undecodable + 1, 'This is not UTF-8 text.');
    const { version = VERSION, ...settings } = this.#parse(text);
    if (version !== VERSION && version !== String(VERSION))
      throw this.errorAt(['version'], `This release reads only version = ${VERSION}.`);
    this.settings = settings;
  }

  static async read(path: string): Promise<ConfigurationFile> {
    refuseSecretAsPath('--config', path);
    return new ConfigurationFile(path, await readText(path), await import('smol-toml'));
  }

  /** The parser keeps no positions, so this looks for the shortest start of the file that has `keys`. */
  errorAt(keys: readonly string[], problem: string): McTinyError {
    let [low, high] = [1, this.#lines.length];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (has(this.#parseAtLeast(middle), keys)) high = middle;
      else low = middle + 1;
    }
    return this.#errorOn(low, problem);
  }

  #errorOn(line: number, problem: string): McTinyError {
    return invalidArgument(`In ${this.path}, line ${line}: ${problem}`);
  }

  #parse(text: string): Table {
    try {
      return this.toml.parse(text);
    } catch (error) {
      if (!(error instanceof this.toml.TomlError)) throw error;
      // The rest of the message quotes the file, which may be a secret key given by mistake.
      const problem = error.message.replace(/\n[^]*/, '');
      const found = LOOK_ALIKES.find(([form]) => form.test(this.#lines[error.line - 1] ?? ''));
      throw this.#errorOn(error.line, `${problem}.${found ? ` The line has ${found[1]}.` : ''}`);
    }
  }

  /** It goes on to the end of a value that takes several lines. */
  #parseAtLeast(count: number): Table {
    for (let end = count; end < this.#lines.length; end++) {
      if (/^[^#]*,\s*$/.test(this.#lines[end - 1] ?? '')) continue;
      try {
        return this.toml.parse(this.#lines.slice(0, end).join(''));
      } catch {
        // The value goes on.
      }
    }
    return this.toml.parse(this.#lines.join(''));
  }
}
