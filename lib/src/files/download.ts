// `client.download`: a path's record as a Response, whose body yields only bytes that were checked.
import type { Core } from '../engine/core.js';
import { type FileRecord, readRecord } from '../engine/reader.js';
import { bodyOf } from '../shared/body.js';
import { type Bytes, concatenate, toHex, utf8 } from '../shared/bytes.js';
import { abortError, hasCode, invalidArgument, McTinyError } from '../shared/errors.js';
import { ignore, onAbort } from '../shared/waiting.js';
import { type Part, partOf } from './conditions.js';
import type { Replicas } from './replicas.js';
import type { Check, Order, Transfer } from './transfer.js';

/** WebCrypto cannot hash in parts. */
export interface Sha256 {
  update(bytes: Uint8Array): unknown;
  copy(): Sha256;
  digest(): Uint8Array;
}

export interface FilePlatform {
  createSha256(): Sha256;
}

export interface DownloadRequest {
  method: 'GET' | 'HEAD';
  headers: Headers;
  signal: AbortSignal | undefined;
}

/** An exchange with another replica sends 1.2 MB, so less than this is not worth one. */
const LARGE_BYTES = 4 * 2 ** 20;
/** A chunk's entry in a list of digests: its own hash, and that of the object up to its end. */
const ENTRY = { own: 0, running: 32, bytes: 64 };

type DigestAt = (offset: number, kind: 'own' | 'running') => Promise<Bytes>;

async function sha256(bytes: Bytes): Promise<Bytes> {
  return new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));
}

export function pathArgument(path: unknown): string {
  // A lone surrogate would be sent as U+FFFD, which may be another file's name.
  if (typeof path !== 'string' || path === '' || /\p{Surrogate}/u.test(path))
    throw invalidArgument("download() needs a path as text, such as '/app.tar.gz' or '/'.");
  if (!('subtle' in crypto))
    throw invalidArgument('download() needs a page from https: or localhost, to check its bytes.');
  return (path.startsWith('/') ? path : `/${path}`).normalize();
}

export class Download {
  readonly #context: string;
  readonly #transfers: Transfer[] = [];
  #forgetSignal = ignore;

  constructor(
    private readonly platform: FilePlatform,
    private readonly core: Core,
    private readonly replicas: Replicas,
    private readonly path: string,
    private readonly request: DownloadRequest,
  ) {
    this.#context = `Cannot download ${JSON.stringify(path)}`;
  }

  async respond(): Promise<Response> {
    const record = await this.#lookUp();
    if (!record) return new Response(null, { status: 404, statusText: 'Not Found' });
    const etag = `"${toHex(record.hash)}"`;
    const part = partOf(this.request.headers, etag, record.size);
    const { status, start, end } = part;
    const headers = new Headers({ etag, 'accept-ranges': 'bytes' });
    if (status === 416) headers.set('content-range', `bytes */${record.size}`);
    if (status >= 300) return new Response(null, { status, headers });
    if (status === 206) headers.set('content-range', `bytes ${start}-${end - 1}/${record.size}`);
    headers.set('content-length', String(end - start));
    headers.set('content-type', record.type);
    const body = this.request.method === 'HEAD' ? null : this.#body(record, part);
    return new Response(body, { status, headers });
  }

  stop(error: unknown = new McTinyError('ABORTED', 'The download was cancelled.')): void {
    this.#forgetSignal();
    for (const transfer of this.#transfers.splice(0)) transfer.end(error);
  }

  #start(order: Omit<Order, 'context'>): Transfer {
    const { signal } = this.request;
    if (signal?.aborted) throw abortError(signal);
    this.#forgetSignal();
    this.#forgetSignal = onAbort(signal, () => {
      this.stop(signal && abortError(signal));
    });
    const transfer = this.replicas.start({ ...order, context: this.#context });
    this.#transfers.push(transfer);
    return transfer;
  }

  async #lookUp(): Promise<FileRecord | undefined> {
    try {
      const bytes = await this.#start({ name: await sha256(utf8(this.path)) }).take();
      return bytes && readRecord(this.core, bytes, this.#context);
    } catch (error) {
      if (hasCode(error, 'FILE_UNAVAILABLE') && error.reason === 'NOT_FOUND') return undefined;
      throw error;
    } finally {
      this.stop();
    }
  }

  #demand(digest: Uint8Array, expected: Uint8Array): void {
    if (digest.every((byte, i) => byte === expected[i])) return;
    const message = `${this.#context}: the server's copy is damaged, as its hash shows.`;
    throw new McTinyError('FILE_UNAVAILABLE', message, { reason: 'DAMAGED' });
  }

  /** A file of one chunk has an empty list. */
  async #digestsOf({ size, digestsHash }: FileRecord): Promise<Bytes> {
    const { chunk } = this.core.sizes;
    if (size <= chunk) return new Uint8Array();
    const stretch = { start: 0, end: Math.ceil(size / chunk) * ENTRY.bytes, chunk };
    const check = async (bytes: Bytes): Promise<void> => {
      this.#demand(await sha256(bytes), digestsHash);
    };
    // The transfer checks a list of one chunk, so that another replica can make up for it.
    const isShort = stretch.end <= chunk;
    const transfer = this.#start({ name: digestsHash, stretch, ...(isShort && { check }) });
    const chunks: Bytes[] = [];
    for (let bytes; (bytes = await transfer.take());) chunks.push(bytes);
    const digests = concatenate(chunks);
    if (!isShort) await check(digests);
    return digests;
  }

  /** One pass over the bytes checks each chunk, and at the last one the ETag. */
  #checkOfWhole({ size, hash }: FileRecord, digestAt: DigestAt): Check {
    let checked = this.platform.createSha256();
    return async (bytes, offset) => {
      const expected = offset + bytes.length === size ? hash : await digestAt(offset, 'running');
      const running = checked.copy();
      running.update(bytes);
      this.#demand(running.copy().digest(), expected);
      checked = running;
    };
  }

  #checkOfPart(digestAt: DigestAt): Check {
    return async (bytes, offset) => {
      this.#demand(await sha256(bytes), await digestAt(offset, 'own'));
    };
  }

  async *#chunksOf(record: FileRecord, { start, end }: Part): AsyncGenerator<Bytes, undefined> {
    const { chunk } = this.core.sizes;
    if (record.size === 0) this.#demand(await sha256(new Uint8Array()), record.hash);
    if (start === end) return;
    const digests = this.#digestsOf(record);
    digests.catch(this.stop.bind(this));
    const digestAt: DigestAt = async (offset, kind) =>
      (await digests).subarray((offset / chunk) * ENTRY.bytes + ENTRY[kind]);
    let at = start - (start % chunk);
    const stretch = {
      start: at,
      end: Math.min(Math.ceil(end / chunk) * chunk, record.size),
      chunk,
    };
    const isWhole = stretch.end - stretch.start === record.size;
    const transfer = this.#start({
      name: record.hash,
      stretch,
      isLarge: end - start >= LARGE_BYTES,
      check: isWhole ? this.#checkOfWhole(record, digestAt) : this.#checkOfPart(digestAt),
    });
    for (let bytes; (bytes = await transfer.take()); at += chunk)
      yield bytes.subarray(Math.max(0, start - at), end - at);
  }

  #body(record: FileRecord, part: Part): ReadableStream {
    const chunks = this.#chunksOf(record, part);
    return bodyOf({
      next: async () => {
        try {
          return (await chunks.next()).value;
        } catch (error) {
          this.stop();
          throw error;
        }
      },
      release: () => {
        this.stop();
      },
    });
  }
}
