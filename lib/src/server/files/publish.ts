// publish(): first every object, then the records, then the removals. No record changes until the
// whole source has been read.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { performance, setImmediate } from '../../shared/clock.js';
import { abortError, invalidArgument, McTinyError, messageOf } from '../../shared/errors.js';
import { abortSignal, number, type OptionTable, readOptions } from '../../shared/options.js';
import { printable } from '../../shared/printable.js';
import { refuseSecretAsPath } from '../errors.js';
import type { Published, PublishOptions } from './types.js';
import { Copier } from './copier.js';
import type { Pause } from './disk.js';
import {
  CHUNK_BYTES,
  type Content,
  Digester,
  encodeListing,
  encodeRecord,
  LISTING_TYPE,
  type ListingEntry,
  mediaTypeOf,
  recordNames,
} from './format.js';
import { refusal } from './refusal.js';
import { scanSource, type SourceEntry } from './source.js';
import { checkStore, Store } from './store.js';
import { Workspace } from './workspace.js';

const DAY_MS = 86_400_000;
/** How long the work may keep the event loop to itself. */
const SLICE_MS = 10;

const PUBLISH_OPTIONS = {
  graceMs: number(0, Infinity, DAY_MS),
  signal: abortSignal,
} satisfies OptionTable<PublishOptions>;

function folderArgument(name: string, value: unknown): string {
  if (typeof value !== 'string' || value === '' || value.includes('\0'))
    throw invalidArgument(`${name} must be the path of a folder.`);
  refuseSecretAsPath(name, value);
  const folder = withoutLinks(resolve(value));
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory() === false)
    throw invalidArgument(printable(`${name} must be a folder, and ${folder} is not one.`));
  return folder;
}

/** The path need not exist yet. */
function withoutLinks(path: string): string {
  if (existsSync(path) || path === dirname(path)) return realpathSync.native(path);
  return join(withoutLinks(dirname(path)), basename(path));
}

const isWithin = (inner: string, outer: string): boolean =>
  join(inner, sep).startsWith(join(outer, sep));

function pacing(signal: AbortSignal | undefined, onSlice: () => void): Pause {
  let sliceStart = -Infinity;
  const nextSlice = async (): Promise<void> => {
    await new Promise<void>((resume) => setImmediate(resume));
    if (signal?.aborted) throw abortError(signal);
    onSlice();
    sliceStart = performance.now();
  };
  return () => (performance.now() - sliceStart < SLICE_MS ? undefined : nextSlice());
}

async function keepListing(store: Store, entries: ListingEntry[]): Promise<Content> {
  const listing = encodeListing(entries);
  const digester = new Digester(listing.length);
  for (let at = 0; at < listing.length; at += CHUNK_BYTES)
    digester.add(listing.subarray(at, at + CHUNK_BYTES));
  const content = digester.finish();
  await store.keepObject(listing, content.hash);
  if (content.listHash) await store.keepObject(digester.list, content.listHash);
  return content;
}

interface Stored {
  entry: SourceEntry;
  content: Content;
  wroteObject: boolean;
}

/** A folder comes after all that it lists. */
async function storeObjects(
  tree: SourceEntry,
  store: Store,
  copier: Copier,
  pause: Pause,
): Promise<Stored[]> {
  const stored: Stored[] = [];
  async function visit(entry: SourceEntry): Promise<ListingEntry> {
    const listed: ListingEntry[] = [];
    for (const each of entry.entries ?? []) listed.push(await visit(each));
    await pause();
    const [{ name }, writes] = [entry, store.writes];
    const content = await (entry.entries ? keepListing(store, listed) : copier.copy(entry));
    stored.push({ entry, content, wroteObject: store.writes > writes });
    return entry.entries ? { name } : { name, size: content.size, sha256: content.hash };
  }
  await visit(tree);
  await copier.noteForNextRun();
  return stored;
}

async function update(
  source: string,
  root: string,
  workspace: Workspace,
  graceMs: number,
  pause: Pause,
): Promise<Published> {
  const { tree, leftOut } = await scanSource(source, pause);
  const store = new Store(root, workspace, pause);
  await store.mark();
  // A disk that is not mounted looks like an empty folder.
  if (!tree.entries?.length && graceMs > 0 && (await store.hasRecordsBesides(recordNames('/')))) {
    const remedy = 'To withdraw every file, publish with a grace period of 0.';
    throw refusal('EMPTY_SOURCE', `${source} has nothing to publish. ${remedy}`);
  }
  const stored = await storeObjects(tree, store, new Copier(store, workspace, pause), pause);
  const named = new Set(
    stored.flatMap(({ content }) => [content.hash, content.listHash ?? []].flat()),
  );
  await store.reprieve(named);

  const records = new Set<string>();
  const counts = { files: 0, bytes: 0, changed: 0 };
  for (const { entry, content, wroteObject } of stored) {
    await pause();
    const writes = store.writes;
    const record = encodeRecord(content, entry.entries ? LISTING_TYPE : mediaTypeOf(entry.name));
    for (const name of recordNames(entry.path)) {
      await store.stageRecord(name, record);
      records.add(name);
    }
    if (entry.entries) continue;
    counts.files++;
    counts.bytes += content.size;
    if (wroteObject || store.writes > writes) counts.changed++;
  }
  const removedRecords = await store.commitRecords(records);
  const removedObjects = await store.removeObjects(named, graceMs);
  return { ...counts, removedRecords, removedObjects, leftOut };
}

/** Makes the folder `store` serve the files in `source`, and no others. */
export async function publish(
  source: string,
  store: string,
  options?: PublishOptions,
): Promise<Published> {
  const { graceMs, signal } = readOptions(PUBLISH_OPTIONS, options);
  let workspace: Workspace | undefined;
  try {
    const [from, root] = [folderArgument('source', source), folderArgument('store', store)];
    if (isWithin(root, from) || isWithin(from, root))
      throw invalidArgument('Neither the source nor the store may lie inside the other.');
    // A mistaken path should leave nothing behind.
    statSync(from);
    checkStore(root);
    workspace = await Workspace.take(root, signal);
    const pause = pacing(signal, workspace.showLife.bind(workspace));
    return await update(from, root, workspace, graceMs, pause);
  } catch (error) {
    if (workspace?.isLost)
      throw refusal('SUPERSEDED', 'Another publisher has taken over the store.', error);
    if (error instanceof McTinyError) throw error;
    throw refusal('FILE_SYSTEM', `Cannot publish: ${messageOf(error)}.`, error);
  } finally {
    workspace?.release();
  }
}
