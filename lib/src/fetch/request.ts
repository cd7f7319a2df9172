// From fetch's arguments to the bytes of a request. URL and Headers do the checking and escaping.
import { choiceArgument, signalArgument } from '../arguments.js';
import { type Bytes, concatenate, copyOf, utf8 } from '../bytes.js';
import { clauseOf, invalidArgument } from '../errors.js';
import { isArrayBuffer, isBlob, isUrl, kindOf } from '../kinds.js';

type Body = Bytes | Blob | FormData | ReadableStream<unknown> | AsyncIterable<unknown>;

export interface HttpRequest {
  url: URL;
  method: string;
  headers: Headers;
  body: Body | undefined;
  redirect: RequestRedirect;
  signal: AbortSignal | undefined;
}

const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
/** These frame a message or steer its connection, so a caller's would make two requests of one. */
const OUR_HEADERS =
  /^(host|content-length|transfer-encoding|connection|keep-alive|upgrade|expect|te|trailer)$/;
/** Up to this, a body shares a record with its head. */
const SMALL_BODY_BYTES = 2 ** 15;
const LINE_END = Uint8Array.of(13, 10);

const isForm = (body: unknown): body is FormData => kindOf(body) === 'FormData';

/** Whether the body can be read a second time. */
export function isRepeatable({ body }: HttpRequest): boolean {
  return !body || ArrayBuffer.isView(body) || isBlob(body) || isForm(body);
}

function urlArgument(input: unknown, origin: string): URL {
  if (typeof input !== 'string' && !isUrl(input)) {
    throw invalidArgument('fetch() takes a path, a URL or a Request.');
  }
  // Joined, not resolved, so that a path that starts with two slashes names no host.
  const text = String(input);
  const url = new URL(/^https?:\/\//i.test(text) ? text : `${origin}/${text.replace(/^\//, '')}`);
  if (url.username || url.password) throw new Error('its URL holds a password');
  url.hash = '';
  return url;
}

function bytesIn(value: unknown): Uint8Array | undefined {
  if (typeof value === 'string') return utf8(value);
  if (isArrayBuffer(value)) return new Uint8Array(value);
  if (!ArrayBuffer.isView(value)) return undefined;
  return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
}

function bodyArgument(value: unknown): [body?: Body, type?: string] {
  if (value === undefined || value === null) return [];
  if (typeof value === 'string') return [utf8(value), 'text/plain;charset=UTF-8'];
  if (kindOf(value) === 'URLSearchParams') {
    const text = (value as { toString(): string }).toString();
    return [utf8(text), 'application/x-www-form-urlencoded;charset=UTF-8'];
  }
  const bytes = bytesIn(value);
  if (bytes) return [copyOf(bytes)];
  if (isBlob(value)) return [value, value.type];
  const object = Object(value) as object;
  if (isForm(value) || 'getReader' in object || Symbol.asyncIterator in object) {
    return [value as Body];
  }
  throw new Error('body must be text, bytes, a Blob, a form or a stream; use JSON.stringify');
}

export async function requestArgument(
  input: unknown,
  init: RequestInit,
  origin: string,
): Promise<HttpRequest> {
  const given = kindOf(input) === 'Request' ? (input as Request) : undefined;
  const signal = signalArgument(init.signal === undefined ? given?.signal : init.signal);
  const choices = ['follow', 'manual', 'error'] as const;
  const redirect = choiceArgument('redirect', init.redirect, choices) ?? given?.redirect;
  try {
    const url = urlArgument(given?.url ?? input, origin);
    const typed = init.method ?? given?.method ?? 'GET';
    const method = typed.toUpperCase();
    if (!TOKEN.test(typed) || method === 'CONNECT') throw new Error('its method is not allowed');
    if (init.integrity ?? given?.integrity) throw new Error('integrity is not supported');
    const headers = new Headers(init.headers ?? given?.headers);
    const bodiless = method === 'GET' || method === 'HEAD';
    // Firefox's Request has no `body`.
    const hidden = given && !bodiless && !('body' in (given as object));
    const [body, type] = bodyArgument(init.body ?? (hidden ? await given.blob() : given?.body));
    if (body && bodiless) throw new Error(`${method} cannot have a body`);
    if (type && !headers.has('content-type')) headers.set('content-type', type);
    return { url, method, headers, body, redirect: redirect ?? 'follow', signal };
  } catch (error) {
    throw invalidArgument(`Cannot make the request: ${clauseOf(error)}.`);
  }
}

function head({ url, method, headers }: HttpRequest, ours: string): Bytes {
  let text = `${method} ${url.pathname}${url.search} HTTP/1.1\r\nhost: ${url.host}\r\n${ours}`;
  for (const [name, value] of headers) if (!OUR_HEADERS.test(name)) text += `${name}: ${value}\r\n`;
  text += headers.has('accept') ? '\r\n' : 'accept: */*\r\n\r\n';
  // A header's characters are bytes.
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** Cancels the source when it is left early, or when `stop` fires. */
async function* chunksOf(
  source: ReadableStream<unknown> | AsyncIterable<unknown>,
  stop: Promise<unknown>,
): AsyncGenerator {
  if (!('getReader' in source)) {
    yield* source;
    return;
  }
  const reader = source.getReader();
  stop.then((reason) => reader.cancel(reason)).catch(() => undefined);
  for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
}

/** Writes the request. `stop` resolves when the rest of it is no longer wanted. */
export async function writeRequest(
  request: HttpRequest,
  write: (bytes: Uint8Array) => Promise<void>,
  stop: Promise<unknown>,
): Promise<void> {
  let { body } = request;
  const sized = (length: number): Bytes => head(request, `content-length: ${length}\r\n`);
  if (!body) return write(request.method.startsWith('P') ? sized(0) : head(request, ''));
  if (ArrayBuffer.isView(body)) {
    if (body.length <= SMALL_BODY_BYTES) return write(concatenate([sized(body.length), body]));
    await write(sized(body.length));
    return write(body);
  }
  if (isBlob(body)) {
    await write(sized(body.size));
    for await (const chunk of chunksOf(body.stream(), stop)) await write(chunk as Uint8Array);
    return;
  }

  let ours = 'transfer-encoding: chunked\r\n';
  if (isForm(body)) {
    const encoded = new Response(body);
    const type = encoded.headers.get('content-type') ?? '';
    if (!request.headers.has('content-type')) ours += `content-type: ${type}\r\n`;
    body = encoded.body as ReadableStream;
  }
  await write(head(request, ours));
  for await (const chunk of chunksOf(body, stop)) {
    const bytes = bytesIn(chunk);
    if (!bytes) throw invalidArgument("The request's body gave something other than bytes.");
    // An empty chunk would end the body.
    if (bytes.length === 0) continue;
    await write(concatenate([utf8(`${bytes.length.toString(16)}\r\n`), bytes, LINE_END]));
  }
  return write(utf8('0\r\n\r\n'));
}
