import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT, say } from './shell.mjs';

/**
 * @param {string} path
 * @returns {string[]}
 */
export function filesUnder(path) {
  if (!existsSync(path)) return [];
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path)
    .sort()
    .flatMap((name) => filesUnder(join(path, name)));
}

/**
 * Runs a build step unless its inputs are unchanged and its outputs exist.
 * @param {string} name
 * @param {{ inputs: string[], outputs: string[] }} paths Files or folders, relative to the root.
 * @param {() => void | Promise<void>} step
 */
export async function whenStale(name, { inputs, outputs }, step) {
  const hash = createHash('sha256');
  for (const file of inputs.flatMap((input) => filesUnder(join(ROOT, input)))) {
    hash.update(file).update(readFileSync(file));
  }
  const digest = hash.digest('hex');
  const stamp = join(ROOT, 'build', 'stamps', name.replace(/\W+/g, '-'));
  const built = [stamp, ...outputs.map((output) => join(ROOT, output))].every((path) =>
    existsSync(path),
  );
  if (built && readFileSync(stamp, 'utf8') === digest) return;

  say(`building ${name}`);
  rmSync(stamp, { force: true });
  await step();
  mkdirSync(dirname(stamp), { recursive: true });
  writeFileSync(stamp, digest);
}
