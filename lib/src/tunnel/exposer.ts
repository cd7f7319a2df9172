// `expose`'s part: it takes each stream to its service's target, or to the machine that offers that.
import type { ArrivalHandler, ServedSocket } from '../server/stream-listener.js';
import { Hub } from './hub.js';
import { OFFER_PREFIX } from './parking.js';
import { dial, type Target } from './places.js';
import { createHeader } from './proxy-protocol.js';
import { joinStreams, type Splicer } from './splice.js';

export type Exposed = { allow: string[] } & ({ target: Target } | { offeredBy: string[] });

export class Exposer {
  /** The server's `services`, which it keeps reading. */
  readonly rules = Object.create(null) as Record<string, string[]>;
  #routes = new Map<string, Target | Hub>();

  constructor(private readonly splicer: Splicer) {}

  /** By name, where `''` is for streams that name none. */
  configure(services: ReadonlyMap<string, Exposed>): void {
    const earlier = this.#routes;
    this.#routes = new Map();
    for (const name of Object.keys(this.rules)) Reflect.deleteProperty(this.rules, name);
    for (const [name, service] of services) {
      this.rules[name] = service.allow;
      if ('target' in service) {
        this.#routes.set(name, service.target);
      } else {
        const hub = earlier.get(name);
        this.#routes.set(name, hub instanceof Hub ? hub : new Hub());
        this.rules[OFFER_PREFIX + name] = service.offeredBy;
      }
    }
  }

  readonly handle: ArrivalHandler = async (socket, { accept, refuse }) => {
    const { service = '' } = socket;
    const isOffer = service.startsWith(OFFER_PREFIX);
    const route = this.#routes.get(isOffer ? service.slice(OFFER_PREFIX.length) : service);
    try {
      if (!route) {
        refuse('UNKNOWN_SERVICE');
      } else if (!(route instanceof Hub)) {
        await this.#connect(socket, route, accept);
      } else if (isOffer) {
        accept();
        route.park(socket);
      } else {
        const offered = await route.call(socket, createHeader(socket));
        accept();
        joinStreams(socket, offered);
      }
    } catch (error) {
      if (socket.destroyed) return;
      this.splicer.log(error, service);
      refuse('SERVICE_UNAVAILABLE');
    }
  };

  async #connect(socket: ServedSocket, target: Target, accept: () => void): Promise<void> {
    const tcp = await dial(target.place);
    accept();
    if (target.tellsCaller) tcp.write(createHeader(socket));
    this.splicer.splice(tcp, socket, socket.service ?? '');
  }
}
