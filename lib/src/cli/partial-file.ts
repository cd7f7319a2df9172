// A download on its way to its name. Each `get` writes a file of its own, beside the destination,
// and resumes by renaming to itself the file of one that has died.
import { createHash } from 'node:crypto';
import { constants, existsSync, lstatSync, type Stats } from 'node:fs';
import { type FileHandle, link, open, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isRunning, processTag } from '../node/process-tag.js';
import { codeOf } from '../server/files/disk.js';

/** Where nobody can say whether a file's writer is running, it counts as dead after this. */
const SILENCE_MS = 60_000;
const READ_BYTES = 2 ** 20;
const NO_HARD_LINKS = ['EPERM', 'ENOTSUP', 'ENOSYS', 'EISDIR'];

const NAME = /^(\.mctiny-\w{16})\.([0-9a-f]{64})\.([\w-]+)\.part$/;

export async function hashOf(file: FileHandle, signal: AbortSignal): Promise<string> {
  const [hash, buffer] = [createHash('sha256'), Buffer.allocUnsafe(READ_BYTES)];
  for (let at = 0; ;) {
    signal.throwIfAborted();
    const { bytesRead } = await file.read(buffer, 0, READ_BYTES, at);
    if (bytesRead === 0) return hash.digest('hex');
    hash.update(buffer.subarray(0, bytesRead));
    at += bytesRead;
  }
}

/** Never through a link, and never waiting on a pipe. */
export const openPlainly = (path: string, access: number): Promise<FileHandle> =>
  open(path, access | constants.O_NOFOLLOW | constants.O_NONBLOCK);

export class PartialFile {
  /** The hash of the version whose start this holds. */
  version = '0'.repeat(64);
  length = 0;
  readonly #prefix: string;
  readonly #tag = processTag();
  #file!: FileHandle;

  private constructor(
    private readonly folder: string,
    remotePath: string,
  ) {
    this.#prefix = `.mctiny-${createHash('sha256').update(remotePath).digest('hex').slice(0, 16)}`;
  }

  /** Downloads of the same `remotePath` resume each other. `mode` is that of a file to be replaced. */
  static async open(folder: string, remotePath: string, mode?: number): Promise<PartialFile> {
    const partial = new PartialFile(folder, remotePath);
    partial.#file = await open(partial.path, 'wx+', mode);
    try {
      await partial.#adoptLongest();
      // A file system without modes refuses this, and has no secret to keep.
      if (mode !== undefined) await partial.#file.chmod(mode).catch(() => undefined);
    } catch (error) {
      await partial.close();
      throw error;
    }
    return partial;
  }

  get path(): string {
    return this.#pathFor(this.version);
  }

  /** Drops what it holds from `start` on, and takes the rest of this version. */
  async continueAt(start: number, version: string): Promise<void> {
    this.#checkOwn();
    await this.#file.truncate((this.length = start));
    await rename(this.path, this.#pathFor(version));
    this.version = version;
  }

  async append(bytes: Uint8Array): Promise<void> {
    for (let rest = bytes; rest.length > 0;) {
      this.#checkOwn();
      const { bytesWritten } = await this.#file.write(rest, 0, rest.length, this.length);
      this.length += bytesWritten;
      rest = rest.subarray(bytesWritten);
    }
  }

  /** Flushes it, so that no power failure leaves a name without its bytes, and reads it all back. */
  async isWhole(signal: AbortSignal): Promise<boolean> {
    const [hash] = await Promise.all([hashOf(this.#file, signal), this.#file.sync()]);
    return hash === this.version;
  }

  async replace(destination: string): Promise<void> {
    await rename(this.path, destination);
    this.length = 0;
  }

  /** Resolves to false if the name is taken. */
  async create(destination: string): Promise<boolean> {
    try {
      await link(this.path, destination);
    } catch (error) {
      if (lstatSync(destination, { throwIfNoEntry: false })) return false;
      if (!NO_HARD_LINKS.includes(codeOf(error) ?? '')) throw error;
      await rename(this.path, destination);
    }
    this.length = 0;
    return true;
  }

  /** Leaves the file for the next `get`, if there is anything to resume. */
  async close(keep = this.length > 0): Promise<void> {
    await this.#file.close();
    if (!keep) await rm(this.path, { force: true });
  }

  #pathFor(version: string): string {
    return join(this.folder, `${this.#prefix}.${version}.${this.#tag}.part`);
  }

  #checkOwn(): void {
    if (existsSync(this.path)) return;
    this.length = 0;
    throw new Error('The unfinished file was removed, or another `mctiny get` has taken it over.');
  }

  async #adoptLongest(): Promise<void> {
    const { uid } = await this.#file.stat();
    // Whoever else owns a file, or has another name for it, could alter it after the check.
    const isFit = (status: Stats): boolean =>
      status.isFile() && status.nlink === 1 && status.uid === uid;
    const abandoned = (await readdir(this.folder)).flatMap((name) => {
      const [, prefix, version = '', tag = ''] = NAME.exec(name) ?? [];
      if (prefix !== this.#prefix) return [];
      const path = join(this.folder, name);
      const status = lstatSync(path, { throwIfNoEntry: false });
      if (!status || !isFit(status) || tag === this.#tag) return [];
      const isInUse = isRunning(tag) ?? Date.now() - status.mtimeMs < SILENCE_MS;
      return isInUse ? [] : [{ path, version, size: status.size }];
    });
    const [longest, ...others] = abandoned.sort((a, b) => b.size - a.size);
    for (const { path } of others) await rm(path, { force: true });
    if (!longest) return;

    const adopted = this.#pathFor(longest.version);
    let file: FileHandle | undefined;
    try {
      file = await openPlainly(longest.path, constants.O_RDWR);
      const status = await file.stat();
      if (!isFit(status)) return;
      await file.utimes(new Date(), new Date());
      await rename(longest.path, adopted);
      if (adopted !== this.path) await rm(this.path);
      [this.#file, file] = [file, this.#file];
      [this.version, this.length] = [longest.version, status.size];
    } catch (error) {
      // Another `get` was quicker.
      if (codeOf(error) !== 'ENOENT') throw error;
    } finally {
      await file?.close();
    }
  }
}
