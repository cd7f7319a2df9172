// Reads a file store as docs/file-store.md describes it, with none of the library's code.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { temporaryFolder } from '../support/programs.mjs';

export const CHUNK = 262_144;

export const sha256 = (data) => createHash('sha256').update(data).digest('hex');
const placeOf = (store, area, name) => join(store, area, name.slice(0, 2), name.slice(2));
export const objectFile = (store, hash) => placeOf(store, 'objects', hash);
export const recordFile = (store, path) => placeOf(store, 'paths', sha256(path));

export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

/** A source with these files, and the path for its store. */
export function site(files = {}) {
  const folder = temporaryFolder();
  const [source, store] = [join(folder, 'source'), join(folder, 'store')];
  mkdirSync(source);
  writeFiles(source, files);
  return { folder, source, store };
}

export const namesIn = (store, area) =>
  readdirSync(join(store, area))
    .flatMap((start) => readdirSync(join(store, area, start)).map((rest) => start + rest))
    .sort();

function readObject(store, hash) {
  const content = readFileSync(objectFile(store, hash));
  assert.equal(sha256(content), hash);
  return content;
}

/** Checks the record, and all that it names. */
function readRecord(store, file) {
  const record = readFileSync(file);
  assert.equal(record.length, 192);
  assert.equal(record.toString('latin1', 0, 5), 'mctf\x01');
  const [hash, listHash] = [record.toString('hex', 13, 45), record.toString('hex', 45, 77)];
  const content = readObject(store, hash);
  assert.equal(record.readBigUInt64LE(5), BigInt(content.length));
  if (content.length <= CHUNK) assert.equal(listHash, '0'.repeat(64));
  else {
    let digests = '';
    const running = createHash('sha256');
    for (let at = 0; at < content.length; at += CHUNK) {
      const chunk = content.subarray(at, at + CHUNK);
      digests += sha256(chunk) + running.update(chunk).copy().digest('hex');
    }
    assert.equal(readObject(store, listHash).toString('hex'), digests);
  }
  const [, type] = /^([ -~]+)\0*$/.exec(record.toString('latin1', 77));
  return { content, type, hash, listHash };
}

export const lookUp = (store, path) => readRecord(store, recordFile(store, path));
export const textAt = (store, path) => lookUp(store, path).content.toString();
export const listingAt = (store, path) => JSON.parse(textAt(store, path));

/** What must hold at every moment: each object has its name's hash, and each record its objects. */
export function assertSound(store) {
  for (const hash of namesIn(store, 'objects')) readObject(store, hash);
  for (const name of namesIn(store, 'paths')) readRecord(store, placeOf(store, 'paths', name));
}

/** The store serves exactly these files, whose names are in ASCII, and its listings agree. */
export function assertServes(store, files) {
  const served = {};
  let records = 0;
  (function walk(folder) {
    records++;
    for (const { name, size, sha256: listed } of listingAt(store, folder)) {
      if (name.endsWith('/')) walk(folder + name);
      else {
        const { content, hash } = lookUp(store, folder + name);
        assert.deepEqual([size, listed], [content.length, hash]);
        served[(folder + name).slice(1)] = hash;
        records++;
      }
    }
  })('/');
  const wanted = Object.entries(files).map(([name, content]) => [name, sha256(content)]);
  assert.deepEqual(served, Object.fromEntries(wanted));
  assert.equal(namesIn(store, 'paths').length, records);
}
