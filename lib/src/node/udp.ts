import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import { performance, queueMicrotask } from '../shared/clock.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import { hostOf } from '../transport/address.js';
import { nameOf, type Route, type RouteListener } from '../transport/route.js';
import type { OpenUdpSocket, UdpSocket } from './udp-socket.js';

/** A longer burst leaves in parts, so the network starts on it while the rest is encrypted. */
const BURST = 48;
const LOOKUP_INTERVAL_MS = 1000;

class UdpRoute implements Route {
  readonly transport = 'udp';
  problem: string | undefined;
  #socket: UdpSocket | undefined;
  /** The previous port stays open for replies that are merely slow. */
  #previous: UdpSocket | undefined;
  #unsent: Uint8Array[] = [];

  constructor(
    public ip: string,
    private readonly port: number,
    private readonly listener: RouteListener,
    private readonly openSocket: OpenUdpSocket,
    private readonly onSilence: () => void,
  ) {}

  get peer(): string {
    return `${this.ip} ${this.port}`;
  }

  send(datagram: Uint8Array): void {
    const count = this.#unsent.push(datagram);
    if (count === BURST) this.#flush();
    else if (count === 1) queueMicrotask(this.#flush);
  }

  renew(): void {
    this.moveTo(this.ip);
    this.onSilence();
  }

  moveTo(ip: string): void {
    this.ip = ip;
    this.#previous?.close();
    this.#previous = this.#socket;
    this.#socket = undefined;
  }

  rest(): void {
    this.#unsent = [];
    this.#socket?.close();
    this.#previous?.close();
    this.#socket = this.#previous = undefined;
  }

  readonly #flush = (): void => {
    if (this.#unsent.length > 0) (this.#socket ??= this.#open()).send(this.#unsent.splice(0));
  };

  #open(): UdpSocket {
    return this.openSocket(this.ip, this.port, {
      receive: (datagrams) => {
        this.problem = undefined;
        for (const datagram of datagrams) this.listener.receive(this, datagram);
      },
      // Every error counts as loss: the server may be restarting, or the network changing.
      trouble: (code) => {
        const cause = code === 'ECONNREFUSED' ? 'nothing is listening' : 'it cannot be reached';
        this.problem = `At ${this.ip} port ${this.port}, ${cause} (${code}).`;
      },
    });
  }
}

async function addressesOf(host: string): Promise<string[]> {
  if (isIP(host)) return [host];
  return [...new Set((await lookup(host, { all: true })).map((found) => found.address))];
}

/** Routes to addresses that the name has lost take those that it has gained. */
function follow(routes: readonly UdpRoute[], ips: readonly string[]): void {
  const gained = ips.filter((ip) => routes.every((route) => route.ip !== ip));
  for (const route of routes) {
    const ip = ips.includes(route.ip) ? undefined : gained.shift();
    if (ip !== undefined) route.moveTo(ip);
  }
}

/**
 * One route for each of the name's addresses, so that a dead one costs no time. A silence has the
 * name looked up again.
 */
export async function openUdpRoutes(
  address: URL,
  listener: RouteListener,
  openSocket: OpenUdpSocket,
): Promise<Route[]> {
  const host = hostOf(address);
  const ips = await addressesOf(host).catch((cause: unknown) => {
    const message = `Cannot find the host of ${nameOf(address)}: ${messageOf(cause)}.`;
    throw new McTinyError('ADDRESS_NOT_FOUND', message, { cause });
  });
  let nextLookupAt = 0;
  function lookUpAgain(): void {
    if (performance.now() < nextLookupAt) return;
    nextLookupAt = Infinity;
    // If the lookup fails, the old addresses are still the best guess.
    void addressesOf(host)
      .catch(() => [])
      .then((current) => {
        follow(routes, current);
        nextLookupAt = performance.now() + LOOKUP_INTERVAL_MS;
      });
  }
  const port = Number(address.port);
  const routes = ips.map((ip) => new UdpRoute(ip, port, listener, openSocket, lookUpAgain));
  return routes;
}
