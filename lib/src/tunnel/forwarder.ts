// `forward`'s ports, each of which leads to one service.
import { createServer, type Server } from 'node:net';
import { SOCKET_OPTIONS } from './bulk.js';
import { formatPlace, type HostPort, listen } from './places.js';
import type { Spares } from './spares.js';
import type { Splicer } from './splice.js';

export interface Forwarding {
  local: HostPort;
  /** `''` names none. */
  service: string;
}

/** Each port 0 is another port. */
const keyOf = ({ local, service }: Forwarding): string =>
  `${formatPlace(local)} ${local.port === 0 ? service : ''}`;

export class Forwarder {
  readonly #ports = new Map<string, { server: Server; service: string }>();

  constructor(
    private readonly spares: Spares,
    private readonly splicer: Splicer,
    private readonly listening: (place: HostPort, service: string) => void,
  ) {}

  /** A connection lasts while any port leads to its service. One port that fails holds up no other. */
  async configure(wanted: readonly Forwarding[]): Promise<void> {
    const keys = new Set(wanted.map(keyOf));
    for (const [key, { server }] of this.#ports) {
      if (keys.has(key)) continue;
      server.close();
      this.#ports.delete(key);
    }
    this.splicer.resetAll(new Set(wanted.map(({ service }) => service)));
    const outcomes = await Promise.allSettled(wanted.map((each) => this.#open(each)));
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  }

  async #open(forwarding: Forwarding): Promise<void> {
    const { local, service } = forwarding;
    const known = this.#ports.get(keyOf(forwarding));
    if (known) {
      known.service = service;
      return;
    }
    const server = createServer(SOCKET_OPTIONS, (tcp) => {
      this.splicer.splice(tcp, this.spares.open(port.service), port.service);
    });
    const port = { server, service };
    const place = await listen(server, local);
    server.on('error', (error) => {
      this.splicer.log(error, port.service);
    });
    this.#ports.set(keyOf(forwarding), port);
    this.listening(place, service);
  }
}
