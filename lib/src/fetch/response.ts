// A call's result as a `Response`.
import { copyOf } from '../shared/bytes.js';
import { clauseOf, FetchError } from '../shared/errors.js';
import type { Call } from './call.js';
import { type Chunks, decoded, type Decoders } from './codings.js';
import { badResponse, type Head } from './parser.js';
import type { HttpRequest } from './request.js';

const WITHOUT_BODY = [204, 205, 304];
const HIGHEST_STATUS = 599;
const READERS = ['arrayBuffer', 'blob', 'bytes', 'formData', 'json', 'text'];

/** A body that is dropped unread must not hold its stream for ever. */
const dropped = new FinalizationRegistry<Call>((call) => {
  call.dropResponse();
});
/** Node cancels a cloned response's body, as if it had ended, once the response is collected. */
const owners = new WeakMap<ReadableStream, Response>();

/** `call` must not lead back to the result, or a dropped body could never be collected. */
function streamOf(call: Call, chunks: Chunks, signal: AbortSignal | undefined): ReadableStream {
  const iterator = chunks[Symbol.asyncIterator]();
  let controller: WeakRef<ReadableByteStreamController> | undefined;
  call.onAbort = (reason) => controller?.deref()?.error(reason);
  const source: Omit<UnderlyingByteSource, 'type'> & { type: 'bytes' | undefined } = {
    // Safari has no byte streams.
    type: typeof ReadableByteStreamController === 'undefined' ? undefined : 'bytes',
    start(body) {
      controller = new WeakRef(body);
    },
    async pull(body) {
      const next = await iterator.next().catch((error: unknown) => {
        call.dropResponse(error);
        signal?.throwIfAborted();
        throw new FetchError(error, true);
      });
      signal?.throwIfAborted();
      if (next.done) {
        call.dropResponse();
        body.close();
        body.byobRequest?.respond(0);
      } else {
        // A byte stream takes the whole buffer away.
        body.enqueue(copyOf(next.value));
      }
    },
    cancel(reason) {
      call.dropResponse(reason);
    },
  };
  dropped.register(source, call);
  return new ReadableStream(source as UnderlyingByteSource, { highWaterMark: 0 });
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
