// What each release left in releases/VERSION. Every later one must still accept all of it.
import { chmodSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { binary, output, ROOT, temporaryFolder } from '../support/programs.mjs';
import { keyFolder, scheduleOf } from '../support/state-directory.mjs';

export const RELEASES_FOLDER = join(ROOT, 'tests/compatibility/releases');

export const RELEASES = readdirSync(RELEASES_FOLDER).map((version) => ({
  version,
  path: (name) => join(RELEASES_FOLDER, version, name),
}));

/** Release 1.0.0 left only its first stored formats. */
export const FULL_RELEASES = RELEASES.filter(({ version }) => version !== '1.0.0');

/** Those before 2.0.0 had no modes for their cookie keys, and always stored a ring of them. */
export const hasModes = ({ version }) => !version.startsWith('1.');

export const base64 = (content) => Buffer.from(content).toString('base64');
export const bytes = (text) => Uint8Array.from(Buffer.from(text, 'base64'));

/** Git and archives lose modes and links, so a state directory is stored as a list of entries. */
export function rebuildState(release, name = 'throwaway-state.json') {
  const { entries } = JSON.parse(readFileSync(release.path(name)));
  const stateDir = join(temporaryFolder(), 'state');
  for (const { path, mode, link, base64: content, file } of entries) {
    const target = join(stateDir, path);
    if (link) symlinkSync(link, target);
    else if (file) writeFileSync(target, readFileSync(release.path(file)));
    else if (content !== undefined) writeFileSync(target, bytes(content));
    else mkdirSync(target);
    if (!link) chmodSync(target, mode);
  }
  return stateDir;
}

/**
 * A directory that has the recorded cookie keys, and the time at which its latest is in use. An
 * upgrade erases those of 1.x, so they are put back under today's names.
 */
export async function withRecordedKeys(release, atMs) {
  const stateDir = rebuildState(release);
  const folder = keyFolder(stateDir);
  if (hasModes(release)) return { stateDir, atMs };
  const key = readFileSync(join(folder, 'latest'));
  await output(binary('mctiny-rotate'), ['--cookie-keys', 'directory', stateDir]);
  const minute = 8 * Math.floor(atMs / 60_000 / 8) + (key[32] % 8);
  writeFileSync(join(folder, `${scheduleOf(stateDir).generation}.${minute}`), key);
  return { stateDir, atMs: minute * 60_000 };
}
