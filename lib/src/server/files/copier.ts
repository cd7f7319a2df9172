// Brings a source's files into a store as objects, and reads only those that may have changed.
import { fstatSync, lstatSync, writeFileSync } from 'node:fs';
import { McTinyError } from '../../shared/errors.js';
import { SECRET_KEY_TEXT } from '../../shared/printable.js';
import { sleep } from '../../shared/waiting.js';
import { chunksOf, type Pause, stampOf } from './disk.js';
import {
  type Content,
  DIGEST_BYTES,
  Digester,
  ENTRY_BYTES,
  MAX_FILE_BYTES,
  sha256,
} from './format.js';
import { refusal } from './refusal.js';
import { type SourceEntry, withOpened } from './source.js';
import type { Store } from './store.js';
import { TIME_STEP_SECONDS, type Workspace } from './workspace.js';

const NOTES = 'sources-1';
const ATTEMPTS = 4;
const RETRY_MS = 100;

type Known = Content & { stamp: string };

/** What `mctiny client-key` and `mctiny export` write. */
function refuseSecretKey(start: Buffer, location: string): void {
  if (start.toString('utf8', 0, 64).trimStart().search(SECRET_KEY_TEXT) !== 0) return;
  throw refusal('SECRET_KEY', `${location} is a secret key. Keep it apart from what you publish.`);
}

export class Copier {
  readonly #before: Map<string, Known>;
  readonly #now = new Map<string, Known>();

  constructor(
    private readonly store: Store,
    private readonly workspace: Workspace,
    private readonly pause: Pause,
  ) {
    this.#before = workspace.recall(NOTES);
  }

  /** Resolves once the store has the file's object and its list of digests. */
  async copy(file: SourceEntry): Promise<Content> {
    const known = this.#before.get(file.path);
    if (known && (await this.#stillHolds(known, file))) {
      this.#now.set(file.path, known);
      return known;
    }
    for (let attempt = 1; ; attempt++) {
      try {
        return await withOpened(file.location, (fd) => this.#read(fd, file));
      } catch (error) {
        const hasChanged = error instanceof McTinyError && error.reason === 'SOURCE_CHANGED';
        if (!hasChanged || attempt === ATTEMPTS) throw error;
        await sleep(RETRY_MS * attempt);
      }
    }
  }

  noteForNextRun(): Promise<void> {
    return this.workspace.note(NOTES, this.#now);
  }

  async #stillHolds({ stamp, hash, listHash }: Known, { location }: SourceEntry): Promise<boolean> {
    if (stamp !== stampOf(lstatSync(location, { bigint: true }))) return false;
    return (await this.store.hasObject(hash)) && (!listHash || this.store.hasObject(listHash));
  }

  async #read(fd: number, { path, location }: SourceEntry): Promise<Content> {
    const status = fstatSync(fd, { bigint: true });
    const [size, stamp] = [Number(status.size), stampOf(status)];
    // Until the file system's clock has moved on, a write can leave the stamp as it is.
    const isSettled = Date.now() - Number(status.ctimeMs) > 1000 * TIME_STEP_SECONDS;
    const changed = (): McTinyError =>
      refusal(
        'SOURCE_CHANGED',
        `${location} keeps changing. Write it under a name that begins with a dot, and then rename it.`,
      );
    const checkWhole = (bytesRead: number): void => {
      if (bytesRead !== size || stampOf(fstatSync(fd, { bigint: true })) !== stamp) throw changed();
    };
    if (!status.isFile()) throw changed();
    if (size > MAX_FILE_BYTES) throw refusal('TOO_LARGE', `${location} is larger than 1 TiB.`);

    const digester = new Digester(size);
    let bytesRead = 0;
    for (const chunk of chunksOf(fd, size)) {
      if (bytesRead === 0) refuseSecretKey(chunk, location);
      digester.add(chunk);
      bytesRead += chunk.length;
      await this.pause();
    }
    checkWhole(bytesRead);
    const content = digester.finish();

    const readAgain = async (copy?: number): Promise<void> => {
      const digests = content.listHash ? digester.list : Buffer.from(content.hash, 'hex');
      let [at, bytesRead] = [0, 0];
      for (const chunk of chunksOf(fd, size)) {
        if (sha256(chunk) !== digests.toString('hex', at, at + DIGEST_BYTES)) throw changed();
        at += ENTRY_BYTES;
        if (copy !== undefined) writeFileSync(copy, chunk);
        bytesRead += chunk.length;
        await this.pause();
      }
      checkWhole(bytesRead);
    };
    if (!(await this.store.hasObject(content.hash)))
      await this.store.addObject(content.hash, readAgain);
    else if (!isSettled) await readAgain();
    if (content.listHash) await this.store.keepObject(digester.list, content.listHash);
    if (isSettled) this.#now.set(path, { ...content, stamp });
    return content;
  }
}
