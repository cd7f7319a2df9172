// A client's streams. They outlive the sessions that opened them.
import { McTinyError } from '../shared/errors.js';
import type { Endpoint } from '../stream/endpoint.js';
import { Search, socketMaker, StreamOpener, type StreamRoute } from '../stream/opener.js';
import type { SocketOptions, Stream, StreamSocket } from '../stream/types.js';
import { WebStream } from '../stream/web-streams.js';
import type { CallOptions, SessionKeeper } from './keeper.js';
import { OpenSession } from './session.js';

export class ClientStreams {
  readonly #opener = new StreamOpener(true);

  constructor(
    private readonly keeper: SessionKeeper,
    private readonly timeoutMs: number,
  ) {}

  openStream(call: CallOptions): Promise<Stream> {
    return this.open(call, () => (endpoint) => new WebStream(endpoint));
  }

  openSocket(call: CallOptions, options: SocketOptions): Promise<StreamSocket> {
    return this.open(call, (route) => socketMaker(route, options));
  }

  /** `wrapperFor` may refuse before anything is opened. */
  async open<T>(
    call: CallOptions,
    wrapperFor: (route: StreamRoute) => (endpoint: Endpoint) => T,
  ): Promise<T> {
    let search: Search | undefined;
    try {
      return await this.keeper.use(async (lease, signal) => {
        const route = OpenSession.streamRouteOf(lease.session);
        const wrap = wrapperFor(route);
        const endpoint = await this.#opener
          .open((search = new Search(route)), { signal, timeoutMs: Infinity })
          .finally(() => (search = undefined));
        lease.heard();
        return wrap(endpoint);
      }, call);
    } catch (error) {
      // The keeper would blame the exchange, but that has worked.
      const timedOut = error instanceof McTinyError && error.code === 'TIMEOUT';
      throw search && timedOut ? search.timeout(call.timeoutMs ?? this.timeoutMs) : error;
    }
  }

  close(): void {
    this.#opener.close(new McTinyError('CLOSED', 'The client is closed.'));
  }
}
