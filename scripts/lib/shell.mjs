// Running other programs. Progress goes to stderr, so that stdout stays a script's own.
import { spawnSync } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url)).replace(/[\\/]$/, '');

/** For downloads and slow builds that every clone can share. */
export const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'mctiny');

export const EXE = process.platform === 'win32' ? '.exe' : '';

/** @param {string} message */
export function say(message) {
  console.error(`mctiny: ${message}`);
}

/**
 * @param {string} message
 * @returns {never}
 */
export function fail(message) {
  say(message);
  process.exit(1);
}

/** @param {string} program */
export function which(program) {
  const suffixes = process.platform === 'win32' ? ['.exe', '.cmd', '.bat'] : [''];
  return (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => suffixes.map((suffix) => join(folder, program + suffix)))
    .find((path) => existsSync(path));
}

/**
 * Runs a program and returns its standard output, or ends this script if it fails.
 * Its output is shown only on failure, unless `show` is set.
 * @param {string} program
 * @param {string[]} args
 * @param {{ cwd?: string, env?: NodeJS.ProcessEnv, show?: boolean }} [options]
 */
export function run(program, args, { cwd = ROOT, env = {}, show = false } = {}) {
  // Windows starts npm and emcmake only through its shell.
  const shell = /\.(cmd|bat)$/.test(which(program) ?? program);
  const result = spawnSync(program, shell ? args.map((arg) => `"${arg}"`) : args, {
    cwd,
    shell,
    env: { ...process.env, ...env },
    stdio: show ? 'inherit' : ['ignore', 'pipe', 'pipe'],
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  if (result.status === 0) return result.stdout;
  if (!show && !result.error) process.stderr.write(result.stdout + result.stderr);
  const cause = result.error?.message ?? `exit status ${result.status ?? result.signal ?? '?'}`;
  return fail(`${program} ${args.slice(0, 4).join(' ')} failed (${cause})`);
}

/**
 * Runs a script from node_modules.
 * @param {string} script
 * @param {string[]} args
 * @param {Parameters<typeof run>[2]} [options]
 */
export function runPackage(script, args, options) {
  return run(process.execPath, [join(ROOT, 'node_modules', script), ...args], options);
}

/** @param {string} moduleUrl */
export function isMain(moduleUrl) {
  return realpathSync(process.argv[1] ?? '.') === fileURLToPath(moduleUrl);
}
