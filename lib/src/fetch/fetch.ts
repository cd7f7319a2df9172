// `client.fetch`: HTTP/1.1 over a pool of streams. docs/api.md says how it differs from `fetch`.
import { clauseOf, FetchError, McTinyError } from '../shared/errors.js';
import { ignore } from '../shared/waiting.js';
import { Dispatcher, type DispatcherOptions, type Fate } from './dispatcher.js';
import { parserLoader } from './parser.js';
import { type HttpRequest, isSource, requestArgument } from './request.js';
import { decodableOf, type Decoders, headersOf, responseOf, webDecoders } from './response.js';
import { redirectOf, urlChecker } from './urls.js';

export interface FetchPlatform {
  /** In place of the web's `DecompressionStream`. */
  decoders?: Decoders;
  compileHttpParser(): Promise<WebAssembly.Module>;
}

export interface FetcherOptions extends Pick<
  DispatcherOptions,
  'maxStreams' | 'timeoutMs' | 'serverName' | 'open'
> {
  /** A path goes with the host of the first. */
  addresses: readonly URL[];
  hosts: readonly string[];
  platform: FetchPlatform;
}

export interface Fetcher {
  fetch: (input: string | URL | Request, init?: RequestInit) => Promise<Response>;
  close(): void;
}

function askForCodings({ headers }: HttpRequest, decoders: Decoders): void {
  // A range of compressed bytes could not be decoded.
  const usual = headers.has('range') ? 'identity' : 'gzip, deflate';
  headers.set('accept-encoding', decodableOf(headers.get('accept-encoding') ?? usual, decoders));
}

export function createFetcher(options: FetcherOptions): Fetcher {
  const { addresses, platform, timeoutMs } = options;
  const origin = `http://${addresses[0]?.host ?? ''}`;
  const checkUrl = urlChecker(addresses, options.hosts);
  const loadParser = parserLoader(() => platform.compileHttpParser(), timeoutMs);
  const dispatcher = new Dispatcher({ ...options, hasReplicas: addresses.length > 1, loadParser });
  let { decoders } = platform;

  async function follow(request: HttpRequest, fate: Fate): Promise<Response> {
    request.signal?.throwIfAborted();
    askForCodings(request, (decoders ??= webDecoders()));
    const [call, head] = await dispatcher.send(request, fate);
    let next: HttpRequest | undefined;
    try {
      request.signal?.throwIfAborted();
      const headers = headersOf(head);
      next = redirectOf(request, head.status, headers.get('location'), checkUrl);
      if (!next) return responseOf(call, head, headers, request, decoders);
    } catch (error) {
      call.fail(error);
      throw error;
    }
    call.fail(undefined);
    return follow(next, fate);
  }

  return {
    async fetch(input, init) {
      const request = await requestArgument(input, init ?? {}, origin, checkUrl).catch(
        (cause: unknown) => {
          const message = `Cannot make the request: ${clauseOf(cause)}.`;
          throw new FetchError(new McTinyError('INVALID_ARGUMENT', message, { cause }), false);
        },
      );
      const { signal, body } = request;
      const fate = { mayHaveRun: false };
      try {
        return await follow(request, fate);
      } catch (error) {
        if (isSource(body)) body.cancel(signal?.reason ?? error).catch(ignore);
        // As from any fetch, since libraries look for an AbortError.
        signal?.throwIfAborted();
        throw new FetchError(error, fate.mayHaveRun);
      }
    },
    close() {
      dispatcher.close();
    },
  };
}
