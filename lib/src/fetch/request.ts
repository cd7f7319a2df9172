// From fetch's arguments to a request. `Request`, `URL` and `Headers` check, escape and encode.
import { type Bytes, utf8 } from '../shared/bytes.js';
import { isBlob, kindOf } from '../shared/kinds.js';
import { abortSignal } from '../shared/options.js';
import type { CheckUrl } from './hosts.js';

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
