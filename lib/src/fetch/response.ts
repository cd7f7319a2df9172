import { bodyOf } from '../shared/body.js';
import { copyOf } from '../shared/bytes.js';
import { clauseOf, FetchError, McTinyError } from '../shared/errors.js';
import { ignore } from '../shared/waiting.js';
import type { Call } from './call.js';
import { badResponse, type Head } from './parser.js';
import type { HttpRequest } from './request.js';

export type Chunks = AsyncIterable<Uint8Array>;

/** A decoder takes input only as its output is read, so a paused reader costs little memory. */
export type Decoders = Partial<Record<Format, (encoded: Chunks) => Chunks>>;
type Format = CompressionFormat | 'brotli' | 'zstd';

const FORMATS = new Map<string, Format>([
  ['gzip', 'gzip'],
  ['x-gzip', 'gzip'],
  ['deflate', 'deflate'],
  ['br', 'brotli'],
  ['zstd', 'zstd'],
]);
/** Each layer can multiply a body's size by a thousand. */
const MAX_CODINGS = 5;
/** A `DecompressionStream` queues all that one write gives, which is up to a thousand times this. */
const SLICE_BYTES = 4096;
/** The low bits of a zlib wrapper's first byte. Some servers leave the wrapper out of `deflate`. */
const ZLIB_METHOD = 8;

const listOf = (header: string): string[] =>
  header.split(',').flatMap((item) => item.trim().toLowerCase() || []);

async function* throughWebStream(encoded: Chunks, format: CompressionFormat): Chunks {
  const { readable, writable } = new DecompressionStream(format);
  const [reader, writer] = [readable.getReader(), writable.getWriter()];
  const feed = async (): Promise<void> => {
    for await (const chunk of encoded) {
      for (let at = 0; at < chunk.length; at += SLICE_BYTES)
        await writer.write(chunk.slice(at, at + SLICE_BYTES));
    }
    await writer.close();
  };
  feed().catch((error: unknown) => writer.abort(error).catch(ignore));
  for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
}

/** Browsers differ in the formats that they know, and say so only by throwing. */
export function webDecoders(): Decoders {
  const decoders: Decoders = {};
  for (const format of [...FORMATS.values(), 'deflate-raw'] as CompressionFormat[]) {
    try {
      new DecompressionStream(format);
      decoders[format] = (encoded) => throughWebStream(encoded, format);
    } catch {
      continue;
    }
  }
  return decoders;
}

/** A caller's `Accept-Encoding`, without the codings that could not be undone here. */
export function decodableOf(accepted: string, decoders: Decoders): string {
  const items = accepted.split(',');
  const kept = items.filter((item) => {
    const coding = item.replace(/;.*/, '').trim().toLowerCase();
    const format = FORMATS.get(coding);
    return format ? format in decoders : coding !== '*' || /q=0(\.0*)?\s*$/i.test(item);
  });
  return kept.join(',').trim() || 'identity';
}

async function* undo(encoded: Chunks, format: Format, decoders: Decoders): Chunks {
  const source = encoded[Symbol.asyncIterator]();
  const first = await source.next();
  if (first.done) return;
  async function* whole(): Chunks {
    yield first.value as Uint8Array;
    yield* { [Symbol.asyncIterator]: () => source };
  }
  const isRaw = format === 'deflate' && (first.value[0] ?? 0) % 16 !== ZLIB_METHOD;
  const decode = decoders[isRaw ? 'deflate-raw' : format];
  if (!decode) throw badResponse(`it is coded with ${format}, which this runtime cannot decode`);
  try {
    yield* decode(whole());
  } catch (error) {
    if (error instanceof McTinyError) throw error;
    throw badResponse(`its ${format} data is damaged (${clauseOf(error)})`);
  }
}

/** As with `fetch`, a body with a coding that HTTP clients do not know stays as it came. */
export function decoded(body: Chunks, contentEncoding: string | null, decoders: Decoders): Chunks {
  const codings = listOf(contentEncoding ?? '').filter((coding) => coding !== 'identity');
  if (codings.length > MAX_CODINGS) throw badResponse(`it has over ${MAX_CODINGS} content codings`);
  const formats = codings.flatMap((coding) => FORMATS.get(coding) ?? []);
  if (formats.length < codings.length) return body;
  return formats.reduceRight((encoded, format) => undo(encoded, format, decoders), body);
}

// A call's result as a `Response`, with its content codings undone.

const WITHOUT_BODY = [204, 205, 304];
const HIGHEST_STATUS = 599;
const READERS = ['arrayBuffer', 'blob', 'bytes', 'formData', 'json', 'text'];

/** Node cancels a cloned response's body, as if it had ended, once the response is collected. */
const owners = new WeakMap<ReadableStream, Response>();

/** `call` must not lead back to the result, or a dropped body could never be collected. */
function streamOf(call: Call, chunks: Chunks, signal: AbortSignal | undefined): ReadableStream {
  const iterator = chunks[Symbol.asyncIterator]();
  return bodyOf({
    start(fail) {
      call.onAbort = fail;
    },
    async next() {
      const next = await iterator.next().catch((error: unknown) => {
        call.dropResponse(error);
        signal?.throwIfAborted();
        throw new FetchError(error, true);
      });
      signal?.throwIfAborted();
      return next.done ? undefined : copyOf(next.value);
    },
    release(reason) {
      call.dropResponse(reason);
    },
  });
}

/** For what the constructor cannot set, or would refuse. */
function withFields(response: Response, fields: Partial<Response>): Response {
  const clone = (): Response => {
    const copy = withFields(Response.prototype.clone.call(response), fields);
    for (const each of [response, copy]) if (each.body) owners.set(each.body, each);
    return copy;
  };
  for (const [name, value] of Object.entries({ ...fields, clone }))
    Object.defineProperty(response, name, {
      value,
      configurable: true,
      writable: typeof value === 'function',
    });
  return response;
}

/** In Chromium these reject with a bare `TypeError`, whatever the body's error was. */
function abortableReaders(signal: AbortSignal): Partial<Response> {
  const readers = READERS.filter((name) => name in Response.prototype).map((name) => {
    function read(this: Response): Promise<unknown> {
      const wasUsed = this.bodyUsed;
      const original = Reflect.get(Response.prototype, name) as () => Promise<unknown>;
      return original.call(this).catch((error: unknown) => {
        if (!wasUsed) signal.throwIfAborted();
        throw error;
      });
    }
    return [name, read] as const;
  });
  return Object.fromEntries(readers);
}

export function headersOf({ headers }: Head): Headers {
  try {
    return new Headers(headers);
  } catch (error) {
    throw badResponse(clauseOf(error));
  }
}

export function responseOf(
  call: Call,
  { status, statusText }: Head,
  headers: Headers,
  { url, method, signal, redirects }: HttpRequest,
  decoders: Decoders,
): Response {
  let body: ReadableStream | null = null;
  if (method === 'HEAD' || WITHOUT_BODY.includes(status)) call.dropResponse();
  else
    body = streamOf(call, decoded(call.body(), headers.get('content-encoding'), decoders), signal);
  const response = new Response(body, { status: Math.min(status, HIGHEST_STATUS), headers });
  const redirected = redirects > 0;
  return withFields(response, {
    status,
    statusText,
    type: 'basic',
    url: url.href,
    redirected,
    ...(signal && abortableReaders(signal)),
  });
}
