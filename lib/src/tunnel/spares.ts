// Streams that are open but have named no service yet, so that a connection costs one round trip.
import { PublicClient } from '../client/public-client.js';
import type { Client } from '../client/types.js';
import { EndpointSocket } from '../node/stream-socket.js';
import { ignore } from '../shared/waiting.js';
import type { Endpoint } from '../stream/endpoint.js';
import type { StreamSocket } from '../stream/types.js';

/** A new one takes two round trips, so these keep up with connections that come in a row. */
const SPARES = 4;
/** Two keep-alives. By the wall clock, since a laptop that has slept has counted no ticks. */
const STALE_MS = 12_000;

/** It can be written to at once. If the server refuses the service, it fails. */
export function socketFor(endpoint: Endpoint, service: string, allowHalfOpen = true): StreamSocket {
  endpoint.nameService(service);
  return new EndpointSocket(endpoint, allowHalfOpen);
}

export class Spares {
  /** Each with when the server was last heard on it. */
  readonly #ready = new Map<Endpoint, number>();
  #opening = 0;

  constructor(
    private readonly client: Client,
    private readonly log: (error: unknown) => void,
    private readonly hasReplicas: boolean,
  ) {}

  async open(service: string): Promise<StreamSocket> {
    const endpoint = this.#take() ?? (await PublicClient.openUnnamed(this.client));
    // Not sooner, which would hold up this connection. And a server that is away is left in peace.
    void endpoint.peerService?.then((answer) => {
      if (typeof answer === 'string') this.fill();
    });
    return socketFor(endpoint, service);
  }

  fill(): void {
    // A spare's replica may have frozen, and bytes that were sent to it cannot be sent to another.
    if (this.hasReplicas) {
      this.client.session().catch(this.log);
      return;
    }
    while (this.#ready.size + this.#opening < SPARES) {
      this.#opening++;
      PublicClient.openUnnamed(this.client)
        .finally(() => this.#opening--)
        .then(this.#keep, this.log);
    }
  }

  #take(): Endpoint | undefined {
    for (const [endpoint, heardAt] of this.#ready) {
      this.#ready.delete(endpoint);
      if (Date.now() - heardAt < STALE_MS) return endpoint;
      endpoint.abort('ABORTED');
    }
    return undefined;
  }

  readonly #keep = (endpoint: Endpoint): void => {
    const discard = (): void => {
      if (this.#ready.delete(endpoint)) endpoint.abort('ABORTED');
    };
    this.#ready.set(endpoint, Date.now());
    endpoint.listen({
      heard: () => this.#ready.has(endpoint) && this.#ready.set(endpoint, Date.now()),
      readable: ignore,
      draining: discard,
      detached: discard,
      failed: discard,
    });
  };
}
