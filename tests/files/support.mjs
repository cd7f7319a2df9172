// Stores, servers and clients for the tests of downloads.
import assert from 'node:assert/strict';
import { createCipheriv, createHash } from 'node:crypto';
import { mkdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createClient, loadServerKey } from 'mctiny';
import { publish } from 'mctiny/server';
import { temporaryFolder } from '../support/programs.mjs';

export const CHUNK = 262_144;
export const BLOCK = 1184;
const MOST_HASHED = 1024;

export const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** The same bytes for the same seed. */
export const noise = (length, seed = 0) =>
  createCipheriv('aes-128-ctr', Buffer.alloc(16, seed), Buffer.alloc(16)).update(
    Buffer.alloc(length),
  );

function write(path, bytes) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, bytes);
}

/** Publishes { name: content } into a new store, or as the next version of `store`. */
export async function storeOf(files, store = join(temporaryFolder(), 'store')) {
  const source = temporaryFolder();
  for (const [name, content] of Object.entries(files)) write(join(source, name), content);
  await publish(source, store);
  return store;
}

const hashedPath = (store, folder, hex) => join(store, folder, hex.slice(0, 2), hex.slice(2));
export const objectPath = (store, content) => hashedPath(store, 'objects', sha256(content));
export const recordPath = (store, path) => hashedPath(store, 'paths', sha256(path));

/** Entries of a list of digests, one for each of these first chunks. */
function entriesOf(chunks) {
  const running = createHash('sha256');
  return chunks.map((chunk) => sha256(chunk) + running.update(chunk).copy().digest('hex'));
}

export function digestsOf(content) {
  const starts = Array.from({ length: Math.ceil(content.length / CHUNK) }, (_, i) => i * CHUNK);
  return Buffer.from(
    entriesOf(starts.map((at) => content.subarray(at, at + CHUNK))).join(''),
    'hex',
  );
}

/**
 * Adds a file of `chunks` chunks of zeros and then `tail`, from the format alone and without
 * writing the zeros. By default its name is not its hash. Beyond MOST_HASHED chunks, its list of
 * digests serves only ranges.
 */
export function addSparseFile(store, path, chunks, tail, name = sha256(path)) {
  const parts = [...Array(chunks).fill(Buffer.alloc(CHUNK)), tail];
  const forRanges = (part) => sha256(part).repeat(2);
  const entries =
    chunks <= MOST_HASHED
      ? entriesOf(parts).join('')
      : forRanges(parts[0]).repeat(chunks) + forRanges(tail);
  const digests = Buffer.from(entries, 'hex');
  write(objectPath(store, digests), digests);
  const object = hashedPath(store, 'objects', name);
  write(object, '');
  truncateSync(object, chunks * CHUNK);
  writeFileSync(object, tail, { flag: 'a' });
  const record = Buffer.alloc(192);
  record.write('mctf\x01');
  record.writeBigUInt64LE(BigInt(chunks * CHUNK + tail.length), 5);
  record.write(name + sha256(digests), 13, 'hex');
  record.write('application/octet-stream', 77);
  write(recordPath(store, path), record);
}

export function flipByte(path, at, bits = 1) {
  const bytes = readFileSync(path);
  bytes[at] ^= bits;
  writeFileSync(path, bytes);
}

export async function clientOf(t, address, { publicKeyPath, serverKey }, options) {
  const key = serverKey ?? (await loadServerKey(publicKeyPath));
  const client = createClient(address, { serverKey: key, timeoutMs: 120_000, ...options });
  t.after(() => client.close());
  return client;
}

export const bytesOf = async (response) => Buffer.from(await (await response).arrayBuffer());

/** Unlike `deepEqual`, it does not print megabytes. */
export function assertSame(actual, expected, message) {
  assert.deepEqual([actual.length, sha256(actual)], [expected.length, sha256(expected)], message);
}

/** Reads a body to its end, and awaits `between(index)` after each chunk. */
export async function readSlowly(response, between) {
  const chunks = [];
  for await (const chunk of response.body) await between(chunks.push(chunk) - 1);
  return Buffer.concat(chunks);
}
