// From fetch's arguments to a request, and from that to the bytes of HTTP/1.1. `Request`, `URL` and
// `Headers` check, escape and encode.
import { type Bytes, concatenate, isBytes, utf8 } from '../shared/bytes.js';
import { isArrayBuffer, isBlob, kindOf } from '../shared/kinds.js';
import { abortSignal } from '../shared/options.js';
import type { CheckUrl } from './urls.js';

/** A body that can be read only once. */
export interface Source {
  read(): Promise<{ done?: boolean; value?: unknown }>;
  cancel(reason: unknown): Promise<unknown>;
}

export interface HttpRequest {
  url: URL;
  method: string;
  headers: Headers;
  body: Bytes | Blob | Source | undefined;
  redirect: RequestRedirect;
  /** How many have led to this one. */
  redirects: number;
  signal: AbortSignal | undefined;
  /** A `Request`'s signal follows the caller's only until the `Request` is collected. */
  given: Request | undefined;
}

type NodeStream = Partial<{
  readableDidRead: boolean;
  readableAborted: boolean;
  on(event: string, listener: () => void): void;
}>;

/** Read again, one of these would pass for an empty body. */
const taken = new WeakSet();

export const isSource = (body: HttpRequest['body']): body is Source =>
  body !== undefined && 'cancel' in body;

function sourceOfIterable(body: AsyncIterable<unknown> & NodeStream): Source {
  if (taken.has(body) || body.readableDidRead || body.readableAborted)
    throw new Error('its body has been read already');
  if ('next' in body || 'pipe' in body) taken.add(body);
  // Reading reports any error, but begins only once there is a stream to send it on.
  body.on?.('error', () => undefined);
  const iterator = body[Symbol.asyncIterator]();
  return { read: () => iterator.next(), cancel: async () => iterator.return?.() };
}

/** Only the constructor tells: in this mode it refuses a stream, and leaves it untouched. */
function withWholeBody(given: Request): Request | undefined {
  try {
    const Class = given.constructor as typeof Request;
    return new Class(given, { method: 'POST', mode: 'no-cors', cache: 'default' });
  } catch {
    return undefined;
  }
}

async function bodyOfRequest(given: Request): Promise<HttpRequest['body']> {
  // Firefox has neither `body` nor streams in requests.
  const stream = given.body as ReadableStream | null | undefined;
  if (stream === null) return undefined;
  if (given.bodyUsed || stream?.locked) throw new Error('its body has been read already');
  const whole = withWholeBody(given);
  return whole ? new Uint8Array(await whole.arrayBuffer()) : stream?.getReader();
}

/** Gives the body, and the type that goes with it. */
async function bodyArgument(value: BodyInit): Promise<[HttpRequest['body'], string | null]> {
  if (typeof value === 'string') return [utf8(value), 'text/plain;charset=UTF-8'];
  if (isBlob(value)) return [value, value.type];
  const object = Object(value) as object;
  // Only Node's `Response` knows an iterable.
  if (Symbol.asyncIterator in object && kindOf(value) !== 'ReadableStream')
    return [sourceOfIterable(object as AsyncIterable<unknown>), null];
  if (kindOf(value) === 'Object' && object.toString === Object.prototype.toString)
    throw new Error('its body is a plain object. Use JSON.stringify');
  const encoded = new Response(value);
  if ('getReader' in object) return [encoded.body?.getReader(), null];
  return [new Uint8Array(await encoded.arrayBuffer()), encoded.headers.get('content-type')];
}

export async function requestArgument(
  input: string | URL | Request,
  init: RequestInit,
  origin: string,
  checkUrl: CheckUrl,
): Promise<HttpRequest> {
  const given = kindOf(input) === 'Request' ? (input as Request) : undefined;
  if (!given && typeof input !== 'string' && kindOf(input) !== 'URL')
    throw new Error('fetch() takes a path, a URL or a Request');
  const url = new URL(given?.url ?? (input as string), origin);
  url.hash = '';
  const problem = checkUrl(url);
  if (problem) throw new Error(problem);
  if (init.integrity ?? given?.integrity) throw new Error('integrity is not supported');

  const { method, redirect } = new Request(origin, {
    method: init.method ?? given?.method ?? 'GET',
    redirect: init.redirect ?? given?.redirect ?? 'follow',
  });
  // Apart, since a browser's `Request` would drop headers such as Cookie.
  const headers = new Headers(init.headers ?? given?.headers);
  for (const [name, value] of headers)
    if (/[^\t -~\x80-\xff]/.test(value)) throw new Error(`its ${name} has a control character`);
  const signal = abortSignal(init.signal === undefined ? given?.signal : init.signal, 'signal');
  const request: HttpRequest = {
    url,
    method,
    headers,
    body: undefined,
    redirect,
    redirects: 0,
    signal,
    given,
  };

  const value = init.body ?? undefined;
  if (method === 'GET' || method === 'HEAD') {
    if (value !== undefined || given?.body) throw new Error(`${method} cannot have a body`);
  } else if (value !== undefined) {
    const [body, type] = await bodyArgument(value);
    request.body = body;
    if (type && !headers.has('content-type')) headers.set('content-type', type);
  } else if (given) {
    request.body = await bodyOfRequest(given);
  }
  return request;
}

/** These frame a message or steer its connection, so a caller's would make two requests of one. */
const OUR_HEADERS =
  /^(host|content-length|transfer-encoding|connection|keep-alive|upgrade|expect|te|trailer)$/;
/** These say so even when they have no content. */
const WITH_CONTENT = ['POST', 'PUT', 'PATCH', 'QUERY', 'PROPFIND', 'PROPPATCH'];
/** Up to this, a body shares a record with its head. */
const SMALL_BODY_BYTES = 2 ** 15;
const LINE_END = Uint8Array.of(13, 10);

function headOf({ url, method, headers }: HttpRequest, length: number | undefined): Bytes {
  let text = `${method} ${url.pathname}${url.search} HTTP/1.1\r\nhost: ${url.host}\r\n`;
  for (const [name, value] of headers) if (!OUR_HEADERS.test(name)) text += `${name}: ${value}\r\n`;
  if (!headers.has('accept')) text += 'accept: */*\r\n';
  if (length === undefined) text += 'transfer-encoding: chunked\r\n';
  else if (length > 0 || WITH_CONTENT.includes(method)) text += `content-length: ${length}\r\n`;
  text += '\r\n';
  // A header's characters are bytes.
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

async function* chunksOf(source: Source): AsyncGenerator<Uint8Array> {
  for (let next = await source.read(); !next.done; next = await source.read()) {
    const { value } = next;
    const bytes = typeof value === 'string' ? utf8(value) : value;
    if (ArrayBuffer.isView(bytes))
      yield new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    else if (isArrayBuffer(bytes)) yield new Uint8Array(bytes);
    else throw new Error('it gave something other than bytes');
  }
}

async function* chunked(request: HttpRequest, source: Source): AsyncGenerator<Uint8Array> {
  yield headOf(request, undefined);
  for await (const chunk of chunksOf(source)) {
    // An empty chunk would end the body.
    if (chunk.length > 0)
      yield concatenate([utf8(`${chunk.length.toString(16)}\r\n`), chunk, LINE_END]);
  }
  yield utf8('0\r\n\r\n');
}

/** The last piece waits for the source's end, or the server would take a longer body for whole. */
async function* sized(
  request: HttpRequest,
  source: Source,
  length: number,
): AsyncGenerator<Uint8Array> {
  let [piece, left]: [Uint8Array, number] = [headOf(request, length), length];
  if (left > 0) yield piece;
  for await (const chunk of chunksOf(source)) {
    if (chunk.length > 0) [piece, left] = [chunk, left - chunk.length];
    if (left < 0) break;
    if (left > 0) yield chunk;
  }
  if (left !== 0) throw new Error(`it does not have the ${length} bytes of its Content-Length`);
  yield piece;
}

export function bytesOf(request: HttpRequest): Iterable<Uint8Array> | AsyncIterable<Uint8Array> {
  const { body = new Uint8Array(), headers } = request;
  if (isBytes(body)) {
    const parts = [headOf(request, body.length), body];
    return body.length <= SMALL_BODY_BYTES ? [concatenate(parts)] : parts;
  }
  if (!isSource(body)) return sized(request, body.stream().getReader(), body.size);
  const declared = headers.get('content-length') ?? '';
  return /^\d{1,15}$/.test(declared) ? sized(request, body, +declared) : chunked(request, body);
}
