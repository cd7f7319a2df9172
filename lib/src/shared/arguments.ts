// Checks on what callers pass, for those who have no type checker.
import { invalidArgument } from './errors.js';
import { DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS, nearest, shown, SHOWN_LETTERS } from './options.js';
import type { EngineName } from './types.js';

export function choiceArgument<T extends string>(
  name: string,
  value: unknown,
  choices: readonly T[],
): T | undefined {
  if (value === undefined || choices.includes(value as T)) return value as T | undefined;
  const list = choices.map((choice) => `'${choice}'`).join(' or ');
  throw invalidArgument(`${name} must be ${list}, not ${shown(value)}.`);
}

export function numberArgument(name: string, value: unknown, min: number, max: number): number {
  if (typeof value === 'number' && value >= min && value <= max) return value;
  throw invalidArgument(`${name} must be a number from ${min} to ${max}, not ${shown(value)}.`);
}

export function integerArgument(name: string, value: unknown, min: number, max: number): number {
  if (Number.isInteger(numberArgument(name, value, min, max))) return value as number;
  throw invalidArgument(`${name} must be a whole number, not ${shown(value)}.`);
}

export function timeoutArgument(name: string, value: unknown): number {
  if (value === Infinity) return MAX_TIMEOUT_MS;
  return numberArgument(name, value ?? DEFAULT_TIMEOUT_MS, 1, MAX_TIMEOUT_MS);
}

export function engineArgument(value: unknown): EngineName | undefined {
  return choiceArgument('engine', value, ['native', 'wasm']);
}

export function flagArgument(name: string, value: unknown, otherwise: boolean): boolean {
  if (value === undefined || typeof value === 'boolean') return value ?? otherwise;
  throw invalidArgument(`${name} must be true or false, not ${shown(value)}.`);
}

export function listArgument(name: string, value: unknown): unknown[] | undefined {
  if (value === undefined || Array.isArray(value)) return value;
  throw invalidArgument(`${name} must be a list, not ${shown(value)}.`);
}

export function functionArgument<T>(name: string, value: T): T {
  if (value === undefined || typeof value === 'function') return value;
  throw invalidArgument(`${name} must be a function, not ${shown(value)}.`);
}

export function signalArgument(value: unknown): AbortSignal | undefined {
  const signal = value as Partial<AbortSignal> | null | undefined;
  if (signal === undefined || signal === null) return undefined;
  if (typeof signal.addEventListener === 'function') return signal as AbortSignal;
  throw invalidArgument(`signal must be an AbortSignal, not ${shown(value)}.`);
}

/** `null` means no options, as `undefined` does. `parent` names the option that holds nested ones. */
export type CheckOptions<T> = (options: T | null | undefined, parent?: string) => T;

type Every<T, Name> = [keyof T] extends [Name] ? unknown : { missing: Exclude<keyof T, Name> };

/** Leaving one of these out is weaker than giving it, so a variable that is not set must not. */
const NEVER_BLANK = ['clients', 'clientKey', 'fingerprint', 'cookieKeys', 'reseed'];
function checkOption(
  name: string,
  value: unknown,
  known: readonly string[],
  parent?: string,
): void {
  if (!known.includes(name)) {
    const shown = name.slice(0, SHOWN_LETTERS);
    const meant = nearest(shown, known);
    const hint = meant ? `Did you mean ${meant}?` : `The options are ${known.join(', ')}.`;
    const place = parent ? ` in ${parent}` : '';
    throw invalidArgument(`There is no option ${JSON.stringify(shown)}${place}. ${hint}`);
  }
  if (NEVER_BLANK.includes(name) && (value === undefined || value === null))
    throw invalidArgument(`${name} is ${String(value)}. Give it a value, or leave it out.`);
}

/** `optionsOf<T>()(...names)` does not compile until every name of `T` is there. */
export function optionsOf<T extends object>(): <Name extends keyof T & string>(
  ...names: Name[] & Every<T, Name>
) => CheckOptions<T> {
  return (...names) =>
    (given, parent) => {
      const options: unknown = given ?? {};
      // A promise or a map has no entries, and would pass for no options at all.
      if (Object.prototype.toString.call(options) !== '[object Object]')
        throw invalidArgument(`${parent ?? 'The options'} must be an object.`);
      for (const [name, value] of Object.entries(options as T))
        checkOption(name, value, names, parent);
      return options as T;
    };
}
