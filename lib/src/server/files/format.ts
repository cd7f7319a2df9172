// The bytes and names of a file store, version 1. docs/file-store.md describes them.
import { createHash } from 'node:crypto';
import { extname } from 'node:path';

export const MARKER_NAME = 'mctiny-store';
export const MARKER = 'mctiny file store 1\n';
export const CHUNK_BYTES = 262_144;
export const DIGEST_BYTES = 32;
/** In a list of digests: a chunk's own hash, and that of the content up to the chunk's end. */
export const ENTRY_BYTES = 2 * DIGEST_BYTES;
export const MAX_FILE_BYTES = 2 ** 40;
export const LISTING_TYPE = 'application/json';

const RECORD_BYTES = 192;
const RECORD_AT = { size: 5, hash: 13, listHash: 45, type: 77 };

export type Area = 'objects' | 'paths';

/** What a record says of its object. Hashes are in hex. */
export interface Content {
  size: number;
  hash: string;
  /** Of the list of digests, which only a content of several chunks has. */
  listHash?: string;
}

export type ListingEntry = { name: string; size: number; sha256: string } | { name: string };

export const sha256 = (data: Uint8Array | string): string =>
  createHash('sha256').update(data).digest('hex');

/** Takes a content chunk by chunk. */
export class Digester {
  readonly list: Buffer;
  readonly #whole = createHash('sha256');
  #listed = 0;

  constructor(private readonly size: number) {
    const chunks = Math.ceil(size / CHUNK_BYTES);
    this.list = Buffer.alloc(chunks > 1 ? chunks * ENTRY_BYTES : 0);
  }

  add(chunk: Uint8Array): void {
    this.#whole.update(chunk);
    if (this.list.length === 0) return;
    const entry = sha256(chunk) + this.#whole.copy().digest('hex');
    this.#listed += this.list.write(entry, this.#listed, 'hex');
  }

  finish(): Content {
    const listHash = this.list.length > 0 ? sha256(this.list) : undefined;
    return { size: this.size, hash: this.#whole.digest('hex'), listHash };
  }
}

/** The C client cannot normalise, so a path has a record for each form. */
export function recordNames(path: string): string[] {
  return [...new Set([path.normalize('NFC'), path.normalize('NFD')])].map(sha256);
}

export function encodeRecord({ size, hash, listHash = '' }: Content, type: string): Buffer {
  const record = Buffer.alloc(RECORD_BYTES);
  record.write('mctf\x01');
  record.writeBigUInt64LE(BigInt(size), RECORD_AT.size);
  record.write(hash, RECORD_AT.hash, 'hex');
  record.write(listHash, RECORD_AT.listHash, 'hex');
  record.write(type, RECORD_AT.type, 'ascii');
  return record;
}

export function encodeListing(entries: ListingEntry[]): Buffer {
  const keyed = entries.map((entry) => ({ entry, key: Buffer.from(entry.name) }));
  keyed.sort((a, b) => a.key.compare(b.key));
  return Buffer.from(JSON.stringify(keyed.map(({ entry }) => entry)));
}

let mimeTypes: { lookup(extension: string): string | false } | undefined;

export function mediaTypeOf(name: string): string {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- only publishing pays for its table
  mimeTypes ??= require('mime-types') as NonNullable<typeof mimeTypes>;
  return mimeTypes.lookup(extname(name)) || 'application/octet-stream';
}
