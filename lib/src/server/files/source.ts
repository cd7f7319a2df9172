// What a source folder offers. Whatever cannot be read is an error, and never passes for absent.
import { isUtf8 } from 'node:buffer';
import { closeSync, constants, type Dirent, existsSync, openSync } from 'node:fs';
import { readdirSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { LeftOut } from './types.js';
import type { Pause } from './disk.js';
import { refusal } from './refusal.js';

export interface SourceEntry {
  /** In NFC. A folder's name and path end in a slash. */
  name: string;
  path: string;
  /** Where it is on disk, with no link on the way. */
  location: string;
  /** Only a folder has them. */
  entries?: SourceEntry[];
}

const SECRET_KEYS = 'long-term-keys';
const OPEN_FILES = '/proc/self/fd';
const namesOpenFiles = process.platform === 'linux' && existsSync(OPEN_FILES);

/**
 * Someone may have put a link or a pipe in the place of the entry, or of a folder above it, since
 * the scan. Linux can say where an open file really is; elsewhere only its path can be asked again.
 */
export async function withOpened<T>(
  location: string,
  use: (fd: number, handle: string) => T | Promise<T>,
): Promise<T> {
  const fd = openSync(location, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const handle = namesOpenFiles ? `${OPEN_FILES}/${fd}` : location;
    if (realpathSync.native(handle) !== location)
      throw refusal('SOURCE_CHANGED', `${location} moved while it was being published.`);
    return await use(fd, handle);
  } finally {
    closeSync(fd);
  }
}

function refuseSecretFolder(folder: string): void {
  if (!existsSync(join(folder, SECRET_KEYS))) return;
  throw refusal(
    'STATE_DIRECTORY',
    `${folder} holds the secret keys of a state directory. Keep it apart from what you publish.`,
  );
}

function reasonToLeaveOut(entry: Dirent, name: string): LeftOut['reason'] | undefined {
  if (name.startsWith('.')) return 'dot file';
  if (entry.isSymbolicLink()) return 'link';
  return entry.isFile() || entry.isDirectory() ? undefined : 'special file';
}

export async function scanSource(
  root: string,
  pause: Pause,
): Promise<{ tree: SourceEntry; leftOut: LeftOut[] }> {
  const leftOut: LeftOut[] = [];

  async function scan(folder: string, folderPath: string): Promise<SourceEntry[]> {
    const found = await withOpened(folder, (_, handle) =>
      readdirSync(handle, { withFileTypes: true, encoding: 'buffer' as BufferEncoding }),
    );
    const entries = new Map<string, SourceEntry>();
    for (const entry of found) {
      await pause();
      const bytes = entry.name as unknown as Buffer;
      const spelling = bytes.toString();
      const [location, plainName] = [join(folder, spelling), spelling.normalize('NFC')];
      if (spelling === SECRET_KEYS) refuseSecretFolder(folder);
      if (spelling === 'secret') refuseSecretFolder(location);
      const name = entry.isDirectory() ? `${plainName}/` : plainName;
      const path = folderPath + name;
      const reason = reasonToLeaveOut(entry, name);
      if (reason) {
        leftOut.push({ path, reason });
        continue;
      }
      if (!isUtf8(bytes))
        throw refusal('AMBIGUOUS_NAME', `The name of ${location} is not UTF-8. Rename it.`);
      if (entries.has(plainName)) {
        throw refusal(
          'AMBIGUOUS_NAME',
          `There are two of ${location}, whose names differ only in Unicode normal form. Rename one.`,
        );
      }
      const below = entry.isDirectory() ? await scan(location, path) : undefined;
      entries.set(plainName, { name, path, location, entries: below });
    }
    return [...entries.values()];
  }

  for (let folder = root; folder !== dirname(folder); folder = dirname(folder))
    refuseSecretFolder(dirname(folder));
  return {
    tree: { name: '/', path: '/', location: root, entries: await scan(root, '/') },
    leftOut,
  };
}
