// A store's objects and records, as one run of a publisher checks, adds and removes them.
// Against power failures, each of these is on the disk before the next begins: the marker; the objects
// and the records' contents; the records' names; the removal of objects, and the stamps.
import { createHash } from 'node:crypto';
import { closeSync, existsSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { chunksOf, type Pause, stampOf, statusOf } from './disk.js';
import { type Area, MARKER, MARKER_NAME, sha256 } from './format.js';
import { refusal } from './refusal.js';
import { PRIVATE_FOLDER, type Workspace, writing } from './workspace.js';

const STAMPS = 'objects-1';
const UNNAMED = 'unnamed-1';
const START = /^[0-9a-f]{2}$/;

/** Whether the folder is a store already. Throws unless it is one, is empty or is missing. */
export function checkStore(root: string): boolean {
  const names = existsSync(root) ? readdirSync(root) : [];
  if (!names.includes(MARKER_NAME)) {
    if (names.every((name) => name === PRIVATE_FOLDER || name === 'lost+found')) return false;
    throw refusal('NOT_A_STORE', `${root} is neither empty nor a file store. Give a new folder.`);
  }
  const path = join(root, MARKER_NAME);
  const marker = statusOf(path)?.isFile() ? readFileSync(path, 'latin1') : '';
  if (marker === MARKER) return true;
  const version = /^mctiny file store (\d{1,9})\n/.exec(marker)?.[1];
  if (version === undefined || version === '1') {
    const wanted = `"${MARKER.trim()}" and a line feed`;
    throw refusal('NOT_A_STORE', `${path} is damaged. It must hold exactly ${wanted}.`);
  }
  throw refusal('UNKNOWN_VERSION', `${root} is a store of version ${version}. Upgrade mctiny.`);
}

export class Store {
  /** How many objects and records this run has written. */
  writes = 0;
  /** Each object's stamp when it was last known to be whole. Noted only once it is on the disk. */
  readonly #stamps: Map<string, string>;
  /** Since when no record has named each object. */
  readonly #unnamed: Map<string, number>;
  /** Whether a run has ended here, as the marker's stamp shows. A copy may never have been flushed. */
  readonly #wasFlushed: boolean;
  readonly #staged: [temporary: string, target: string][] = [];

  constructor(
    private readonly root: string,
    private readonly workspace: Workspace,
    private readonly pause: Pause,
  ) {
    this.#stamps = workspace.recall(STAMPS);
    this.#unnamed = workspace.recall(UNNAMED);
    this.#wasFlushed = this.#stamps.get(MARKER_NAME) === this.#markerStamp();
  }

  async mark(): Promise<void> {
    const [{ workspace }, path] = [this, join(this.root, MARKER_NAME)];
    if (!checkStore(this.root)) {
      const temporary = await workspace.stage(path, MARKER);
      await workspace.flush(this.pause);
      workspace.commit(temporary, path);
    }
    if (this.#wasFlushed) return;
    workspace.unflushed.files.add(path);
    workspace.unflushed.folders.add(this.root).add(dirname(this.root));
    await workspace.flush(this.pause);
  }

  async hasObject(hash: string): Promise<boolean> {
    const path = this.#pathOf('objects', hash);
    const status = statusOf(path);
    if (!status?.isFile()) return false;
    if (this.#stamps.get(hash) === stampOf(status)) return true;
    const actual = createHash('sha256');
    const fd = openSync(path, 'r');
    try {
      for (const chunk of chunksOf(fd, Number(status.size))) {
        actual.update(chunk);
        await this.pause();
      }
    } finally {
      closeSync(fd);
    }
    if (actual.digest('hex') !== hash) return false;
    // A run that was killed may have left it in memory alone.
    this.workspace.unflushed.files.add(path);
    this.#stamps.set(hash, stampOf(status));
    return true;
  }

  /** `fill` must throw unless it has written the content that has this hash. */
  async addObject(hash: string, fill: (fd: number) => void | Promise<void>): Promise<void> {
    const path = this.#pathOf('objects', hash);
    await this.workspace.install(path, fill);
    this.writes++;
    const status = statusOf(path);
    if (status) this.#stamps.set(hash, stampOf(status));
  }

  async keepObject(bytes: Buffer, hash = sha256(bytes)): Promise<void> {
    if (await this.hasObject(hash)) return;
    await this.addObject(hash, writing(bytes));
  }

  /** No client sees it before `commitRecords`. */
  async stageRecord(name: string, record: Buffer): Promise<void> {
    const path = this.#pathOf('paths', name);
    const status = statusOf(path);
    const fits = status?.isFile() && Number(status.size) === record.length;
    if (!fits || !record.equals(readFileSync(path))) {
      this.#staged.push([await this.workspace.stage(path, record), path]);
      this.writes++;
    } else if (!this.#wasFlushed) this.workspace.unflushed.files.add(path);
  }

  /** Comes before the records that name them, so that no kill leaves them an old grace period. */
  async reprieve(named: ReadonlySet<string>): Promise<void> {
    for (const hash of named) this.#unnamed.delete(hash);
    await this.workspace.note(UNNAMED, this.#unnamed);
  }

  async hasRecordsBesides(names: readonly string[]): Promise<boolean> {
    if (!statusOf(join(this.root, 'paths'))) return false;
    return (await this.#namesBesides('paths', new Set(names))).length > 0;
  }

  /** Removes the records that are not `kept`, too. Resolves to how many, as the next does. */
  async commitRecords(kept: ReadonlySet<string>): Promise<number> {
    await this.#flush('objects');
    for (const [temporary, path] of this.#staged) {
      await this.pause();
      this.workspace.commit(temporary, path);
    }
    const gone = await this.#namesBesides('paths', kept);
    for (const name of gone) await this.#remove('paths', name);
    await this.#flush('paths');
    return gone.length;
  }

  async removeObjects(named: ReadonlySet<string>, graceMs: number): Promise<number> {
    const [others, now] = [await this.#namesBesides('objects', named), Date.now()];
    const waiting = new Map<string, number>();
    for (const hash of others) {
      const since = Math.min(this.#unnamed.get(hash) ?? now, now);
      if (now - since >= graceMs) await this.#remove('objects', hash);
      else waiting.set(hash, since);
    }
    if (waiting.size < others.length) await this.#flush('objects');
    for (const hash of this.#stamps.keys()) if (!named.has(hash)) this.#stamps.delete(hash);
    await this.workspace.note(UNNAMED, waiting);
    await this.workspace.note(STAMPS, this.#stamps.set(MARKER_NAME, this.#markerStamp()));
    return others.length - waiting.size;
  }

  #markerStamp(): string {
    const status = statusOf(join(this.root, MARKER_NAME));
    return status ? stampOf(status) : '';
  }

  #pathOf(area: Area, name: string): string {
    return join(this.root, area, name.slice(0, 2), name.slice(2));
  }

  /** Covers every folder of the area, since a run that was killed may have changed any. */
  #flush(area: Area): Promise<void> {
    const folder = join(this.root, area);
    const { folders } = this.workspace.unflushed;
    folders.add(this.root).add(folder);
    for (const start of readdirSync(folder))
      if (START.test(start)) folders.add(join(folder, start));
    return this.workspace.flush(this.pause);
  }

  async #remove(area: Area, name: string): Promise<void> {
    this.workspace.remove(this.#pathOf(area, name));
    await this.pause();
  }

  /** Passes over what a publisher would not have named so, such as rsync's temporary files. */
  async #namesBesides(area: Area, kept: ReadonlySet<string>): Promise<string[]> {
    const names: string[] = [];
    for (const start of readdirSync(join(this.root, area))) {
      if (!START.test(start)) continue;
      for (const rest of readdirSync(join(this.root, area, start)))
        if (/^[0-9a-f]{62}$/.test(rest) && !kept.has(start + rest)) names.push(start + rest);
      await this.pause();
    }
    return names;
  }
}
