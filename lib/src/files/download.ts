// `client.download`: a path's record as a Response, whose body yields only bytes that were checked.
import type { Core } from '../engine/core.js';
import { type FileRecord, readRecord } from '../engine/reader.js';
import { bodyOf } from '../shared/body.js';
import { type Bytes, concatenate, toHex, utf8 } from '../shared/bytes.js';
import { abortError, hasCode, invalidArgument, McTinyError } from '../shared/errors.js';
import { ignore, onAbort } from '../shared/waiting.js';
import { type Part, partOf } from './conditions.js';
import type { Replicas } from './replicas.js';
import type { Order, Transfer } from './transfer.js';

export interface FilePlatform {
  /** WebCrypto cannot hash in parts. */
  createSha256(): { update(bytes: Uint8Array): unknown; digest(): Uint8Array };
}

export interface DownloadRequest {
  method: 'GET' | 'HEAD';
  headers: Headers;
  signal: AbortSignal | undefined;
}

/** An exchange with another replica sends 1.2 MB, so less than this is not worth one. */
const LARGE_BYTES = 4 * 2 ** 20;
const DIGEST_BYTES = 32;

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

  /** The hash of each chunk, end to end. */
  async #digestsOf({ size, hash, digestsHash }: FileRecord): Promise<Bytes> {
    const { chunk } = this.core.sizes;
    if (size <= chunk) return hash;
    const end = Math.ceil(size / chunk) * DIGEST_BYTES;
    const check = async (bytes: Bytes): Promise<void> => {
      this.#demand(await sha256(bytes), digestsHash);
    };
    // A list of one chunk is checked as it arrives, so that another replica can make up for it.
    const stretch = { start: 0, end, chunk };
    const transfer = this.#start({ name: digestsHash, stretch, ...(end <= chunk && { check }) });
    const chunks: Bytes[] = [];
    for (let bytes; (bytes = await transfer.take());) chunks.push(bytes);
    const digests = concatenate(chunks);
    await check(digests);
    return digests;
  }

  async *#chunksOf(record: FileRecord, { start, end }: Part): AsyncGenerator<Bytes, undefined> {
    const { chunk } = this.core.sizes;
    if (record.size === 0) this.#demand(await sha256(new Uint8Array()), record.hash);
    if (start === end) return;
    const digests = this.#digestsOf(record);
    digests.catch(this.stop.bind(this));
    let at = start - (start % chunk);
    const transfer = this.#start({
      name: record.hash,
      stretch: { start: at, end: Math.min(Math.ceil(end / chunk) * chunk, record.size), chunk },
      isLarge: end - start >= LARGE_BYTES,
      check: async (bytes, offset) => {
        this.#demand(
          await sha256(bytes),
          (await digests).subarray((offset / chunk) * DIGEST_BYTES),
        );
      },
    });
    // Only this ties the list of digests to the ETag, which a caller may know from elsewhere.
    const whole = end - start === record.size && end > chunk && this.platform.createSha256();
    for (let bytes; (bytes = await transfer.take()); at += chunk) {
      if (whole) whole.update(bytes);
      if (whole && at + chunk >= end) this.#demand(whole.digest(), record.hash);
      yield bytes.subarray(Math.max(0, start - at), end - at);
    }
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
