// `client.fetch`: HTTP/1.1 over a pool of streams. docs/api.md says how it differs from `fetch`.
import { clauseOf, McTinyError } from '../errors.js';
import { Call } from './call.js';
import { badResponse, type Head, instantiateParser, type StartParser } from './parser.js';
import { type Connection, type OpenStream, Pool } from './pool.js';
import { type HttpRequest, isRepeatable, requestArgument } from './request.js';

export interface FetcherOptions {
  /** What a path is joined to, such as `http://example.org:4433`. */
  origin: string;
  maxStreams: number;
  openStream: OpenStream;
  compileParser(): Promise<WebAssembly.Module>;
}

export interface Fetcher {
  fetch: (input: string | URL | Request, init?: RequestInit) => Promise<Response>;
  close(): void;
}

const IDEMPOTENT = ['GET', 'HEAD', 'OPTIONS', 'TRACE', 'PUT', 'DELETE'];
const REDIRECTS = [301, 302, 303, 307, 308];
const WITHOUT_BODY = [204, 205, 304];
const MAX_REDIRECTS = 20;

const ignore = (): void => undefined;

let parser: Promise<StartParser> | undefined;

/** A response that is dropped unread must not hold its stream for ever. */
const dropped = new FinalizationRegistry<ReadableStream>((body) => {
  if (!body.locked) body.cancel().catch(ignore);
});

function decoded(body: ReadableStream<Uint8Array>, headers: Headers): ReadableStream<Uint8Array> {
  const coding = headers.get('content-encoding')?.toLowerCase();
  const compressed = coding === 'gzip' || coding === 'deflate';
  if (!compressed || headers.get('content-length') === '0') return body;
  return body.pipeThrough(
    new DecompressionStream(coding) as TransformStream<Uint8Array, Uint8Array>,
  );
}

function toResponse(call: Call, head: Head, method: string): Response {
  const body = call.body();
  const bodiless = method === 'HEAD' || WITHOUT_BODY.includes(head.status);
  try {
    const headers = new Headers(head.headers);
    const content = bodiless ? null : decoded(body, headers);
    const response = new Response(content, { ...head, headers });
    if (content) dropped.register(response, content);
    return response;
  } catch (error) {
    body.cancel().catch(ignore);
    throw badResponse(clauseOf(error));
  }
}

/** The constructor sets neither of these. */
function located(response: Response, url: string, redirected: boolean): Response {
  const clone = (): Response => located(Response.prototype.clone.call(response), url, redirected);
  return Object.defineProperties(response, {
    url: { value: url },
    redirected: { value: redirected },
    clone: { value: clone },
  });
}

/** The request that a redirect asks for, unless it leads to another host or needs a spent body. */
function redirectOf(request: HttpRequest, { status, headers }: Response): HttpRequest | undefined {
  const location = headers.get('location');
  if (location === null || !URL.canParse(location, request.url)) return undefined;
  const url = new URL(location, request.url);
  url.hash = '';
  if (url.host !== request.url.host || !/^https?:$/.test(url.protocol)) return undefined;
  const { method } = request;
  if (status === 303 ? method === 'HEAD' : status > 303 || method !== 'POST') {
    return isRepeatable(request) ? { ...request, url } : undefined;
  }
  const kept = [...request.headers].filter(([name]) => !name.startsWith('content-'));
  return { ...request, url, method: 'GET', headers: new Headers(kept), body: undefined };
}

/** An idempotent request goes again if its stream had gone stale. Any may, if no handler saw it. */
function mayRepeat(request: HttpRequest, connection: Connection, error: unknown): boolean {
  if (!(error instanceof McTinyError) || !isRepeatable(request)) return false;
  if (error.code === 'STREAM_REFUSED') return true;
  const stale = connection.reused || connection.draining || error.reason === 'CLOSING';
  return error.code === 'STREAM_RESET' && stale && IDEMPOTENT.includes(request.method);
}

export function createFetcher(options: FetcherOptions): Fetcher {
  const pool = new Pool(options.openStream, options.maxStreams);

  async function send(request: HttpRequest, again = false): Promise<Response> {
    const { method, signal } = request;
    signal?.throwIfAborted();
    // It loads while the stream opens, and no failure is kept.
    const loading = (parser ??= options.compileParser().then(instantiateParser));
    loading.catch(() => (parser = undefined));
    const connection = await pool.take(signal, again);
    const startParser = await loading.catch((error: unknown) => {
      pool.giveBack(connection, 0);
      throw error;
    });
    const call = new Call(request, pool, connection, startParser(method === 'HEAD'));
    try {
      return toResponse(call, await call.start(), method);
    } catch (error) {
      if (again || !mayRepeat(request, connection, error)) throw error;
      return send(request, true);
    }
  }

  async function follow(request: HttpRequest, redirects = 0): Promise<Response> {
    const response = await send(request);
    const redirecting = REDIRECTS.includes(response.status) && request.redirect !== 'manual';
    const next = redirecting ? redirectOf(request, response) : undefined;
    const refused = redirecting && request.redirect === 'error';
    if (!next && !refused) return located(response, request.url.href, redirects > 0);
    response.body?.cancel().catch(ignore);
    if (!next || refused) throw badResponse("it is a redirect, and redirect is 'error'");
    if (redirects === MAX_REDIRECTS) throw badResponse(`it redirects over ${MAX_REDIRECTS} times`);
    return follow(next, redirects + 1);
  }

  return {
    async fetch(input, init) {
      const request = await requestArgument(input, init ?? {}, options.origin);
      try {
        return await follow(request);
      } catch (error) {
        // As from any fetch, since libraries look for an AbortError.
        request.signal?.throwIfAborted();
        throw error;
      }
    },
    close() {
      pool.close();
    },
  };
}
