// A publisher's turn at a store. Every change is a rename out of, or into, the publisher's own
// folder, and a publisher removes all other such folders before it looks at the store. So only one
// can change anything, even if another was wrongly taken for dead. Signs of life only decide who waits.
import { randomInt } from 'node:crypto';
import { chmodSync, closeSync, existsSync, fchmodSync, futimesSync, mkdirSync } from 'node:fs';
import { openSync, readdirSync, readFileSync, renameSync, rmSync, utimesSync } from 'node:fs';
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isRunning, processTag } from '../../node/process-tag.js';
import { clearInterval, setInterval } from '../../shared/clock.js';
import { abortError } from '../../shared/errors.js';
import { sleep } from '../../shared/waiting.js';
import { codeOf, type Pause, statusOf } from './disk.js';
import { Unflushed } from './flush.js';
import { sha256 } from './format.js';

export const PRIVATE_FOLDER = '.mctiny-publish';
const TURN = 'turn-';

/** Whatever the umask, since the server may run as another user. */
const FILE_MODE = 0o644;
const FOLDER_MODE = 0o755;
const HEARTBEAT_MS = 1000;
const SILENCE_MS = 30_000;
const MOST_BACKOFF_MS = 200;
/** The coarsest file system keeps times in steps of this. */
export const TIME_STEP_SECONDS = 2;

type Fill = (fd: number) => void | Promise<void>;

export function writing(bytes: Uint8Array | string): Fill {
  return (fd) => {
    writeFileSync(fd, bytes);
  };
}

function makeFolders(path: string, unflushed: Unflushed): void {
  if (existsSync(path)) return;
  makeFolders(dirname(path), unflushed);
  unflushed.folders.add(dirname(path));
  if (mkdirSync(path, { recursive: true })) chmodSync(path, FOLDER_MODE);
}

function seemsAlive(parent: string, name: string): boolean {
  const beatMs = Number(statusOf(join(parent, name))?.mtimeMs ?? 0);
  return Math.abs(Date.now() - beatMs) < SILENCE_MS && isRunning(name.slice(TURN.length)) !== false;
}

export class Workspace {
  readonly unflushed = new Unflushed();
  #count = 0;
  #beatMs = Date.now();

  private constructor(private readonly folder: string) {}

  /** Waits for any publisher that is at work. */
  static async take(store: string, signal: AbortSignal | undefined): Promise<Workspace> {
    const parent = join(store, PRIVATE_FOLDER);
    const own = TURN + processTag();
    const workspace = new Workspace(join(parent, own));
    const others = (): string[] =>
      readdirSync(parent).filter((name) => name.startsWith(TURN) && name !== own);
    const anyAlive = (names: string[]): boolean => names.some((name) => seemsAlive(parent, name));
    makeFolders(parent, workspace.unflushed);
    for (; !signal?.aborted; await sleep(randomInt(MOST_BACKOFF_MS), signal)) {
      if (anyAlive(others())) continue;
      mkdirSync(workspace.folder);
      const rivals = others();
      if (!anyAlive(rivals)) {
        for (const name of rivals) workspace.remove(join(parent, name));
        return workspace;
      }
      workspace.release();
    }
    throw abortError(signal);
  }

  get isLost(): boolean {
    return !existsSync(this.folder);
  }

  showLife(): void {
    if (Math.abs(Date.now() - this.#beatMs) < HEARTBEAT_MS) return;
    this.#beatMs = Date.now();
    utimesSync(this.folder, this.#beatMs / 1000, this.#beatMs / 1000);
  }

  release(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }

  async flush(pause: Pause): Promise<void> {
    // One flush can take longer than others wait for a sign of life.
    const heart = setInterval(() => {
      try {
        this.showLife();
      } catch {
        // The next change fails for the same reason.
      }
    }, HEARTBEAT_MS);
    try {
      await this.unflushed.flush(this.folder, pause);
    } finally {
      clearInterval(heart);
    }
  }

  /** Replaces `target` at once, with what `fill` has written. Its content may reach the disk later. */
  async install(target: string, fill: Fill): Promise<void> {
    this.commit(await this.#fill(target, fill), target);
    this.unflushed.files.add(target);
    this.unflushed.folders.add(dirname(target));
  }

  /** Gives a temporary file, for a `commit` after the next flush. */
  async stage(target: string, bytes: Uint8Array | string): Promise<string> {
    const temporary = await this.#fill(target, writing(bytes));
    this.unflushed.files.add(temporary);
    return temporary;
  }

  commit(temporary: string, target: string): void {
    const old = statusOf(target);
    if (old?.isDirectory()) this.remove(target);
    if (!old) this.#makeFolder(dirname(target));
    renameSync(temporary, target);
  }

  async #fill(target: string, fill: Fill): Promise<string> {
    const temporary = this.#newName();
    const fd = openSync(temporary, 'wx');
    const old = statusOf(target);
    try {
      await fill(fd);
      fchmodSync(fd, FILE_MODE);
      // In the past, so that any later write shows. And not the old second, or rsync would skip it.
      const seconds = Math.max(
        Math.floor(Date.now() / 1000) - TIME_STEP_SECONDS,
        Number((old?.mtimeMs ?? 0n) / 1000n) + 1,
      );
      futimesSync(fd, seconds, seconds);
    } catch (error) {
      closeSync(fd);
      rmSync(temporary, { force: true });
      throw error;
    }
    closeSync(fd);
    return temporary;
  }

  remove(target: string): void {
    const temporary = this.#newName();
    try {
      renameSync(target, temporary);
    } catch (error) {
      if (codeOf(error) !== 'ENOENT' || this.isLost) throw error;
    }
    rmSync(temporary, { recursive: true, force: true });
  }

  /** What an earlier publisher noted. Notes that are missing or damaged count as empty. */
  recall<T>(name: string): Map<string, T> {
    const path = join(dirname(this.folder), name);
    const text = statusOf(path)?.isFile() ? readFileSync(path, 'utf8') : '';
    const [checksum, json = ''] = text.split('\n');
    return new Map(checksum === sha256(json) ? (JSON.parse(json) as [string, T][]) : []);
  }

  note(name: string, notes: Map<string, unknown>): Promise<void> {
    const json = JSON.stringify([...notes]);
    return this.install(join(dirname(this.folder), name), writing(`${sha256(json)}\n${json}`));
  }

  #newName(): string {
    return join(this.folder, String(this.#count++));
  }

  #makeFolder(path: string): void {
    if (existsSync(path)) return;
    this.#makeFolder(dirname(path));
    const temporary = this.#newName();
    mkdirSync(temporary);
    chmodSync(temporary, FOLDER_MODE);
    renameSync(temporary, path);
  }
}
