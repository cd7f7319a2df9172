// What every command has: its usage, its arguments, its exit status and its way to stop.
import { once } from 'node:events';
import { resolve } from 'node:path';
import { parseArgs, type ParseArgsConfig } from 'node:util';
import { messageOf } from '../shared/errors.js';
import { ignore } from '../shared/waiting.js';

export interface Command {
  /** What follows the command's name in its usage line. */
  synopsis: string;
  summary: string;
  /** Lines on its options. Without them, `--help` is the command's own business. */
  options?: string[];
  /** Resolves to the exit status. */
  run(args: string[]): Promise<number>;
}

/** The exit statuses of the C programs. */
export const BAD_USAGE = 100;
export const FAILURE = 111;

export class UsageError extends Error {}

type Options = NonNullable<ParseArgsConfig['options']>;
type Parsed<T extends Options> = ReturnType<
  typeof parseArgs<{ args: string[]; options: T; allowPositionals: true }>
>;

export function parse<T extends Options>(
  args: string[],
  options: T,
  min: number,
  max = min,
): Parsed<T> {
  let parsed: Parsed<T>;
  try {
    parsed = parseArgs({ args, options, allowPositionals: true });
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
  // An empty value is nearly always a shell variable that is not set.
  for (const [name, value] of Object.entries(parsed.values)) {
    if (name !== 'request' && [value].flat().includes(''))
      throw new UsageError(`--${name} is empty. Give it a value, or leave it out.`);
  }
  const { positionals } = parsed;
  if (positionals.length < min) throw new UsageError('An argument is missing.');
  if (positionals.length > max)
    throw new UsageError(`Unexpected argument ${JSON.stringify(positionals[max])}.`);
  return parsed;
}

export function numberOption(name: string, text: string, min: number, max: number): number {
  const value = text.trim() === '' ? NaN : Number(text);
  if (value >= min && value <= max) return value;
  throw new UsageError(
    `${name} must be a number from ${min} to ${max}, not ${JSON.stringify(text)}.`,
  );
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** This file is dist/node/cli/command.js. Unlike the library, the command is never bundled. */
export const PACKAGE_ROOT = resolve(__dirname, '../../..');

const PARENT_CHECK_MS = 250;

/** Fires when the user ends a command that runs until then. */
export function stopSignal(survivesHangUp = false): AbortSignal {
  const controller = new AbortController();
  const stop = (): void => {
    controller.abort();
  };
  process.on('SIGINT', stop).on('SIGTERM', stop);
  process.on('SIGHUP', survivesHangUp ? ignore : stop);
  // npm and npx pass a signal to their shell, which dies without passing it on.
  if (process.env.npm_lifecycle_event) {
    const parent = process.ppid;
    setInterval(() => {
      if (process.ppid !== parent) stop();
    }, PARENT_CHECK_MS).unref();
  }
  return controller.signal;
}

export function stopRequested(): Promise<unknown> {
  return once(stopSignal(), 'abort');
}
