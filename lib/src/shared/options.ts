// An option that is ignored may be a defence that is off, so every doubt about one is an error.
import { invalidArgument, type McTinyError } from './errors.js';
import { kindOf } from './kinds.js';
import type { EngineName } from './types.js';

/** Gives an option's value, with its default. `isGiven` tells `{ name: undefined }` from `{}`. */
export type Check<T> = (value: unknown, name: string, isGiven?: boolean) => T;

/** One function's options. `satisfies OptionTable<T>` fails to compile until each has its check. */
export type OptionTable<T> = Record<keyof T, Check<unknown>>;

export type Checked<Table> = {
  [Name in keyof Table]: Table[Name] extends Check<infer T> ? T : never;
};

export const DEFAULT_TIMEOUT_MS = 30_000;
/** Timers treat anything longer as zero. */
export const MAX_TIMEOUT_MS = 2 ** 31 - 1;
/** Enough to recognise a name, and too little for a secret that stands in the place of one. */
const SHOWN_LETTERS = 23;

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const replaced = (row[j] ?? 0) + Number(a[i] !== b[j]);
      next.push(Math.min(replaced, (row[j + 1] ?? 0) + 1, (next[j] ?? 0) + 1));
    }
    row = next;
  }
  return row[b.length] ?? 0;
}

/** The name that is a slip or two away, or that differs only by a word at one end. */
function nearest(given: string, names: readonly string[]): string | undefined {
  const plain = (name: string): string => name.toLowerCase().replace(/[_-]/g, '');
  const a = plain(given);
  const near = names.flatMap((name) => {
    const b = plain(name);
    const [distance, short] = [editDistance(a, b), Math.min(a.length, b.length) < 6];
    const isNear = short ? distance <= 1 : distance <= 2 || a.includes(b) || b.includes(a);
    return isNear ? [{ name, distance }] : [];
  });
  return near.sort((x, y) => x.distance - y.distance)[0]?.name;
}

/** `null` means no options, as `undefined` does. `parent` names the option that holds nested ones. */
export function readOptions<Table extends Record<string, Check<unknown>>>(
  table: Table,
  given: unknown,
  parent?: string,
): Checked<Table> {
  const options = (given ?? {}) as Record<string, unknown>;
  // A promise or a map has no entries, and would pass for no options at all.
  if (kindOf(options) !== 'Object')
    throw invalidArgument(`${parent ?? 'The options'} must be an object.`);
  for (const name of Object.keys(options))
    if (!Object.hasOwn(table, name))
      throw invalidArgument(noSuch('option', name, Object.keys(table), parent));
  const checked: Record<string, unknown> = {};
  for (const [name, check] of Object.entries(table))
    checked[name] = check(options[name], parent ? `${parent}.${name}` : name, name in options);
  return checked as Checked<Table>;
}

export function noSuch(kind: string, name: string, known: string[], parent?: string): string {
  const start = name.slice(0, SHOWN_LETTERS);
  const meant = nearest(start, known);
  const hint = meant ? `Did you mean ${meant}?` : `The ${kind}s are ${known.join(', ')}.`;
  const place = parent ? ` in ${parent}` : '';
  return `There is no ${kind} ${JSON.stringify(start)}${place}. ${hint}`;
}

function shown(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.slice(0, 80));
  return typeof value === 'number' ? String(value) : typeof value;
}

const mustBe = (name: string, wanted: string, value: unknown): McTinyError =>
  invalidArgument(`${name} must be ${wanted}, not ${shown(value)}.`);

/** For an option that is checked where it is used, such as a key that needs the core. */
export const checkedLater: Check<unknown> = (value) => value;

export function optional<T>(check: Check<T>): Check<T | undefined> {
  return (value, name) => (value === undefined ? undefined : check(value, name));
}

/** Leaving such an option out is weaker than giving it, so a variable that is not set must not. */
export function neverBlank<T>(check: Check<T>): Check<T | undefined> {
  return (value, name, isGiven) => {
    if (value !== undefined && value !== null) return check(value, name);
    if (!isGiven) return undefined;
    throw invalidArgument(`${name} is ${String(value)}. Give it a value, or leave it out.`);
  };
}

export function choice<const T extends string>(choices: readonly T[], otherwise?: T): Check<T> {
  return (value = otherwise, name) => {
    if (choices.includes(value as T)) return value as T;
    throw mustBe(name, choices.map((each) => `'${each}'`).join(' or '), value);
  };
}

export function flag(otherwise: boolean): Check<boolean> {
  return (value = otherwise, name) => {
    if (typeof value === 'boolean') return value;
    throw mustBe(name, 'true or false', value);
  };
}

export function number(min: number, max: number, otherwise?: number): Check<number> {
  return (given, name) => {
    const value = given ?? otherwise;
    if (typeof value === 'number' && value >= min && value <= max) return value;
    throw mustBe(name, `a number from ${min} to ${max}`, value);
  };
}

export function integer(min: number, max: number, otherwise?: number): Check<number> {
  return (given, name) => {
    const value = number(min, max, otherwise)(given, name);
    if (Number.isInteger(value)) return value;
    throw mustBe(name, 'a whole number', value);
  };
}

export function timeout(otherwise = DEFAULT_TIMEOUT_MS): Check<number> {
  const check = number(1, MAX_TIMEOUT_MS, otherwise);
  return (value, name) => (value === Infinity ? MAX_TIMEOUT_MS : check(value, name));
}

export function list<T>(checkEach: Check<T>): Check<T[]> {
  return (value = [], name) => {
    if (Array.isArray(value)) return value.map((each) => checkEach(each, name));
    throw mustBe(name, 'a list', value);
  };
}

export function callback<T>(): Check<T | undefined> {
  return (value, name) => {
    if (value === undefined || typeof value === 'function') return value as T | undefined;
    throw mustBe(name, 'a function', value);
  };
}

export function nested<Table extends Record<string, Check<unknown>>>(
  table: Table,
): Check<Checked<Table>> {
  return (value, name) => readOptions(table, value, name);
}

export const abortSignal: Check<AbortSignal | undefined> = (value, name) => {
  const signal: Partial<AbortSignal> | undefined = value ?? undefined;
  if (signal === undefined || typeof signal.addEventListener === 'function')
    return signal as AbortSignal | undefined;
  throw mustBe(name, 'an AbortSignal', value);
};

export const serviceName: Check<string> = (value, name) => {
  if (typeof value === 'string' && /^[!-~]{1,64}$/.test(value)) return value;
  throw invalidArgument(`${name} must be 1 to 64 visible ASCII characters, without spaces.`);
};

export const engineName: Check<EngineName | undefined> = optional(choice(['native', 'wasm']));
