// A tunnel command's settings. Each comes from the command line or from the configuration file, under
// the same name, and a complaint about one says where it stands.
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { refuseSecretAsPath } from '../server/errors.js';
import { invalidArgument, messageOf } from '../shared/errors.js';
import { noSuch } from '../shared/options.js';
import { parse, UsageError } from './command.js';
import { ConfigurationFile, isTable } from './configuration-file.js';

/** On the command line, `named` is NAME=VALUE and `lists` is NAME=A,B. In the file, both are tables. */
type Kind = 'flag' | 'one' | 'many' | 'named' | 'lists';

export interface Schema {
  kinds: Readonly<Record<string, Kind>>;
  /** Those that have no flag, in their order. */
  positional: readonly string[];
  /** Those that a reload can change. */
  live: readonly string[];
}

/** One flag, or one key of the file. */
export class Given {
  constructor(
    /** How its user would call it: `--service db` or `service.db`. */
    readonly label: string,
    /** The NAME of NAME=VALUE, or else `''`. */
    readonly name: string,
    readonly texts: string[],
    /** Gives the error for a sentence about it. */
    readonly error: (sentence: string) => Error,
    private readonly folder?: string,
  ) {}

  get text(): string {
    return this.texts[0] ?? '';
  }

  /** In the file, a relative path starts at the file's folder, and no shell has expanded `~`. */
  path(text = this.text): string {
    if (this.folder === undefined || text.includes('://')) return text;
    this.check(refuseSecretAsPath.bind(undefined, this.label, text));
    return resolve(this.folder, text.replace(/^~(?=[/\\])/, homedir));
  }

  check<T>(read: () => T): T {
    try {
      return read();
    } catch (error) {
      throw this.error(messageOf(error));
    }
  }
}

const usageError = (sentence: string): Error => new UsageError(sentence);

function fromFlag(setting: string, kind: Kind, texts: string[]): Given[] {
  const flag = `--${setting}`;
  if (kind !== 'named' && kind !== 'lists') return [new Given(flag, '', texts, usageError)];
  return texts.map((text) => {
    const [, name = '', value = ''] = /^(?:([^=]+)=)?(.*)$/s.exec(text) ?? [];
    const values = kind === 'lists' ? value.split(',').map((each) => each.trim()) : [value];
    const label = `${flag} ${name}`.trim();
    if (values.includes('')) throw usageError(`${label} has an empty value.`);
    return new Given(label, name, values, usageError);
  });
}

function fromFile(file: ConfigurationFile, keys: string[], kind: Kind, value: unknown): Given[] {
  const [, name] = keys;
  if (isTable(value) && name === undefined && (kind === 'named' || kind === 'lists'))
    return Object.entries(value).flatMap(([key, each]) =>
      fromFile(file, [...keys, key], kind, each),
    );
  const label = keys.join('.');
  const error = (sentence: string): Error => file.errorAt(keys, sentence);
  if (name === '') throw error(`${keys.join('')} has an empty name.`);
  if (kind === 'flag') {
    if (typeof value !== 'boolean') throw error(`${label} must be true or false, without quotes.`);
    return value ? [new Given(label, '', [], error)] : [];
  }
  const takesList = kind === 'many' || kind === 'lists';
  const values: unknown[] = takesList && Array.isArray(value) ? value : [value];
  if (values.some((each) => typeof each !== 'string' && typeof each !== 'number'))
    throw error(`${label} must be ${takesList ? 'a list of texts' : 'one text or number'}.`);
  const texts = values.map((each) => String(each).trim());
  if (texts.includes('')) throw error(`${label} has an empty value.`);
  // It would be one name, and match nobody. In a list, a name may have a comma.
  if (kind === 'lists' && typeof value === 'string' && value.includes(','))
    throw error(`${label} must be a list, such as ["alice", "bob"].`);
  return [new Given(label, name ?? '', texts, error, dirname(file.path))];
}

export class Settings {
  readonly #given = new Map<string, Given[]>();
  /** Of the configuration file. */
  readonly path: string | undefined;
  /** Whether to stop once the settings have been read. */
  readonly onlyChecks: boolean;

  private constructor(
    private readonly schema: Schema,
    private readonly args: string[],
  ) {
    const { kinds, positional } = schema;
    const flags = Object.entries(kinds).filter(([name]) => !positional.includes(name));
    const options = flags.map(([name, kind]) => {
      const type = kind === 'flag' ? 'boolean' : 'string';
      return [name, { type, multiple: kind !== 'one' }] as const;
    });
    const own = { config: { type: 'string' }, check: { type: 'boolean' } } as const;
    const takesRest = kinds[positional.at(-1) ?? ''] === 'many';
    const most = takesRest ? Infinity : positional.length;
    const parsed = parse(args, { ...Object.fromEntries(options), ...own }, 0, most);
    const values: Record<string, unknown> = parsed.values;
    for (const [name, kind] of flags) {
      if (name in values)
        this.#given.set(name, fromFlag(name, kind, [values[name]].flat().map(String)));
    }
    for (const name of positional) {
      const texts = parsed.positionals.splice(0, kinds[name] === 'many' ? Infinity : 1);
      if (texts.length > 0)
        this.#given.set(name, [new Given(`The ${name}`, '', texts, usageError)]);
    }
    this.path = parsed.values.config;
    this.onlyChecks = parsed.values.check ?? false;
  }

  static async read(schema: Schema, args: string[]): Promise<Settings> {
    const settings = new Settings(schema, args);
    if (settings.path !== undefined) settings.#add(await ConfigurationFile.read(settings.path));
    return settings;
  }

  reread(): Promise<Settings> {
    return Settings.read(this.schema, this.args);
  }

  all(name: string): Given[] {
    return this.#given.get(name) ?? [];
  }

  get(name: string): Given | undefined {
    return this.all(name)[0];
  }

  required(name: string): Given {
    const given = this.get(name);
    if (given && given.texts.length > 0) return given;
    if (this.path === undefined) throw usageError('An argument is missing.');
    throw this.error(`The setting ${name} is missing. It belongs above the first [table].`);
  }

  /** For a fault of the whole. */
  error(sentence: string): Error {
    if (this.path === undefined) return usageError(sentence);
    return invalidArgument(`In ${this.path}: ${sentence}`);
  }

  /** The settings that differ in `next`, and that no reload can change. */
  needingRestart(next: Settings): string[] {
    const { kinds, live } = this.schema;
    const spell = (settings: Settings, name: string): string =>
      JSON.stringify(settings.all(name).map(({ texts }) => texts));
    return Object.keys(kinds).filter(
      (name) => !live.includes(name) && spell(this, name) !== spell(next, name),
    );
  }

  #add(file: ConfigurationFile): void {
    const { kinds } = this.schema;
    for (const [name, value] of Object.entries(file.settings)) {
      const kind = Object.hasOwn(kinds, name) ? kinds[name] : undefined;
      if (!kind) throw file.errorAt([name], noSuch('setting', name, Object.keys(kinds)));
      if (this.#given.has(name))
        throw file.errorAt([name], `${name} is on the command line too. Give it in one place.`);
      this.#given.set(name, fromFile(file, [name], kind, value));
    }
  }
}
