// A state directory's cookie keys, read and written as docs/state-directory.md describes them.
import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from './programs.mjs';

export const keyFolder = (stateDir) => join(stateDir, 'secret/temporary-cookie-keys');

export function scheduleOf(stateDir) {
  const text = readFileSync(join(stateDir, 'secret/schedule'), 'utf8');
  const [, mode, generation] = /^mctiny schedule 1\ncookie-keys (\w+)\ngeneration (\w{32})\n$/.exec(
    text,
  );
  return { mode, generation };
}

/** A running server may erase a file just after it was listed. */
export function readUnlessErased(path) {
  try {
    return readFileSync(path);
  } catch (error) {
    if (error.code !== 'ENOENT') throw error;
  }
}

/** A running server renames and erases files each minute, so this tries until none moved meanwhile. */
export function copyState(stateDir) {
  const listing = () => readdirSync(stateDir, { recursive: true }).sort().join();
  for (;;) {
    const [copy, before] = [join(temporaryFolder(), 'state'), listing()];
    try {
      cpSync(stateDir, copy, { recursive: true, verbatimSymlinks: true });
      if (listing() === before) return copy;
    } catch (error) {
      if (listing() === before) throw error;
    }
  }
}

/** The current generation's, oldest first. The last is stored a minute before it is used. */
export function storedKeys(stateDir) {
  const { generation } = scheduleOf(stateDir);
  const names = existsSync(keyFolder(stateDir)) ? readdirSync(keyFolder(stateDir)) : [];
  const stored = names.flatMap((name) => {
    const index = Number(name.slice(generation.length + 1));
    const path = join(keyFolder(stateDir), name);
    const key = name.startsWith(generation) && readUnlessErased(path);
    return key ? [{ index, path, key }] : [];
  });
  return stored.sort((a, b) => a.index - b.index);
}

export const latestKey = (stateDir) => storedKeys(stateDir).at(-2).key;

/** Leaves `key` as the only one, in the place of the latest. */
export function replaceKeys(stateDir, key) {
  const stored = storedKeys(stateDir);
  for (const { path } of stored) rmSync(path);
  writeFileSync(stored.at(-2).path, key, { mode: 0o600 });
}

const shake = (bytes) => createHash('shake256', { outputLength: 32 }).update(bytes).digest();

/** The paper's ratchet. */
export function ratchet(key, steps = 1) {
  const next = Buffer.from(key);
  for (let i = 0; i < steps; i++) {
    const slot = (next[32] + 1) % 8;
    next[32] = 128;
    shake(next).copy(next, 1);
    shake(next).copy(next, 0);
    next[32] = (next[32] & ~7) | slot;
  }
  return next;
}
