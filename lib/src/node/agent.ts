// `client.agent`: Node's HTTP client on a client's streams.
import { Agent, type ClientRequestArgs } from 'node:http';
import { isIPv6 } from 'node:net';
import type { Duplex } from 'node:stream';
import type { CheckUrl } from '../fetch/urls.js';
import { invalidArgument } from '../shared/errors.js';
import type { StreamSocket } from '../stream/types.js';

/** As for Node's global agent. A server's shorter Keep-Alive timeout lowers it. */
const IDLE_MS = 5000;

export class StreamAgent extends Agent {
  readonly #open: () => Promise<StreamSocket>;
  readonly #checkUrl: CheckUrl;
  readonly #draining = new WeakSet<Duplex>();

  constructor(open: () => Promise<StreamSocket>, checkUrl: CheckUrl) {
    super({ keepAlive: true, timeout: IDLE_MS });
    this.#open = open;
    this.#checkUrl = checkUrl;
  }

  override createConnection(
    options: ClientRequestArgs,
    created: (error: Error | null, socket: Duplex) => void,
  ): undefined {
    this.#connect(options).then(
      (socket) => {
        created(null, socket);
      },
      created as (error: unknown) => void,
    );
  }

  override keepSocketAlive(socket: Duplex): boolean {
    // eslint-disable-next-line @typescript-eslint/no-confusing-void-expression -- Node's types omit its result
    return !this.#draining.has(socket) && (super.keepSocketAlive(socket) as unknown as boolean);
  }

  async #connect({ host, port, timeout }: ClientRequestArgs): Promise<StreamSocket> {
    const name = isIPv6(host ?? '') ? `[${host}]` : host;
    const problem = this.#checkUrl(new URL(`http://${name}:${port}`));
    if (problem) throw invalidArgument(`Cannot make the request: ${problem}.`);
    const socket = await this.#open();
    // A server that shuts down waits for its streams, and the next request belongs elsewhere.
    socket.once('draining', () => {
      this.#draining.add(socket);
      const idle: unknown[] = Object.values(this.freeSockets).flat();
      if (idle.includes(socket)) socket.end().destroy();
    });
    return socket.setTimeout(timeout ?? IDLE_MS);
  }
}
