// Waits until files and folders are on the disk itself, where a power failure cannot undo them.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { codeOf, type Pause } from './disk.js';

/** Flushing a whole file system also waits for other programs' writes, so it is kept for more. */
const MOST_ONE_BY_ONE = 1000;
/** As many as Node has threads. The file system can commit them together. */
const AT_ONCE = 4;
/** Not every file system flushes folders, and one above the store may be closed to us. */
const FOLDER_EXCUSES = ['EACCES', 'EPERM', 'EINVAL', 'EBADF', 'ENOTSUP'];

const isWindows = process.platform === 'win32';

/** Node has no syncfs(2), and only Linux has a command for it. False if that did not do it. */
async function flushFileSystem(folder: string): Promise<boolean> {
  if (process.platform !== 'linux') return false;
  try {
    const [status] = (await once(spawn('sync', ['-f', folder], { stdio: 'ignore' }), 'exit')) as [
      number | null,
    ];
    return status === 0;
  } catch {
    return false;
  }
}

async function flushOne(path: string): Promise<void> {
  const handle = await open(path, isWindows ? 'r+' : 'r');
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

async function flushFolder(path: string): Promise<void> {
  try {
    if (!isWindows) await flushOne(path);
  } catch (error) {
    if (!FOLDER_EXCUSES.includes(codeOf(error) ?? '')) throw error;
  }
}

/** What the next flush must cover. A new name is part of its folder, and not of its file. */
export class Unflushed {
  readonly files = new Set<string>();
  readonly folders = new Set<string>();

  /** All of them are on the file system of `root`. */
  async flush(root: string, pause: Pause): Promise<void> {
    const [files, folders] = [[...this.files], [...this.folders]];
    this.files.clear();
    this.folders.clear();
    if (files.length > MOST_ONE_BY_ONE && (await flushFileSystem(root))) return;
    // A generator, so that one loop's failure ends the others.
    const flushes = (function* () {
      for (const path of files) yield flushOne(path);
      for (const path of folders) yield flushFolder(path);
    })();
    const work = async (): Promise<void> => {
      for (const flush of flushes) await flush.then(pause);
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
  }
}
