// Who may connect: the relay's origin check and connection limits, as in docs/relay.md.
import type { IncomingMessage } from 'node:http';
import { BlockList, isIP, isIPv4 } from 'node:net';
import { integerArgument, listArgument } from '../shared/arguments.js';
import { invalidArgument } from '../shared/errors.js';
import type { RelayError } from '../transport/relay-framing.js';
import type { MountOptions } from './types.js';

const LOOPBACK = /^((.+\.)?localhost|127(\.\d+){3}|\[::1\])$/;
const MOST_CONNECTIONS = 1_000_000;

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIPv4(address) ? 'ipv4' : 'ipv6');

/** Forgives what people add to an origin: capitals, a default port, a final slash. */
function parseOrigin(text: string): URL | undefined {
  const bare = /^[^/]+\/\/[^/*@?#\\]+\/?$/.test(text) && URL.canParse(text);
  return bare ? new URL(text.toLowerCase()) : undefined;
}

/** `URL.origin` is "null" for an app's own scheme. */
const originName = ({ protocol, host }: URL): string => `${protocol}//${host}`;

function originArgument(value: unknown): string {
  if (value === '*') return value;
  const origin = parseOrigin(String(value));
  if (origin) return originName(origin);
  throw invalidArgument(
    `origins has ${JSON.stringify(value)}. Write '*', or a scheme and a host such as 'https://example.org'.`,
  );
}

function proxiesArgument(value: unknown): BlockList {
  const proxies = new BlockList();
  for (const text of listArgument('trustedProxies', value) ?? []) {
    try {
      const [, address = '', bits] = /^([^/]+)(?:\/(\d+))?$/.exec(String(text)) ?? [];
      if (bits) proxies.addSubnet(address, Number(bits), familyOf(address));
      else proxies.addAddress(address, familyOf(address));
    } catch {
      throw invalidArgument(
        `trustedProxies has ${JSON.stringify(text)}. Write an IP address, or a range such as '10.0.0.0/8'.`,
      );
    }
  }
  return proxies;
}

/** The IP address in "address" or "address:port", if there is one. */
export function addressIn(text: string): string | undefined {
  const withPort = /^\[(.*)\]:\d+$|^([\d.]+):\d+$/.exec(text);
  const address = (withPort?.[1] ?? withPort?.[2] ?? text).replace(/^::ffff:(?=\d+\.)|%.*/gi, '');
  return isIP(address) ? address : undefined;
}

/** The range that one customer controls: an IPv4 address or an IPv6 /64. */
export function subscriberOf(address: string): string {
  if (isIPv4(address)) return address;
  const canonical = new URL(`http://[${address}]`).hostname.slice(1, -1);
  const [front = [], back = []] = canonical.split('::').map((half) => half.match(/\w+/g) ?? []);
  const zeros = Array<string>(8 - front.length - back.length).fill('0');
  return [...front, ...zeros, ...back].slice(0, 4).join(':');
}

export interface Place {
  address: string | undefined;
  release(): void;
}

export class Admission {
  readonly maxTotal: number;
  readonly #maxPerAddress: number;
  readonly #origins: string[] | undefined;
  readonly #proxies: BlockList;
  readonly #bySubscriber = new Map<string, number>();
  #total = 0;

  constructor({ origins, trustedProxies, webSocketLimits: limits }: MountOptions) {
    const limit = (name: string, value: unknown): number =>
      integerArgument(`webSocketLimits.${name}`, value, 1, MOST_CONNECTIONS);
    this.maxTotal = limit('maxConnections', limits?.maxConnections ?? 1024);
    this.#maxPerAddress = limit(
      'maxConnectionsPerAddress',
      limits?.maxConnectionsPerAddress ?? 256,
    );
    this.#origins = listArgument('origins', origins)?.map(originArgument);
    this.#proxies = proxiesArgument(trustedProxies);
  }

  /** A place must be released once. */
  admit(request: IncomingMessage): Place | RelayError {
    const { origin, host } = request.headers;
    if (origin && !this.#allows(origin, host)) {
      const message = `the server does not serve pages from ${JSON.stringify(origin.slice(0, 80))}; its operator can allow them with origins`;
      return { code: 'origin-not-allowed', message };
    }
    const address = this.#clientAddress(request);
    // Without an address, as on a Unix socket, a connection counts only toward the total.
    const subscriber = address ? subscriberOf(address) : '';
    const count = (change: number): void => {
      this.#total += change;
      const own = (this.#bySubscriber.get(subscriber) ?? 0) + change;
      if (own > 0 && address) this.#bySubscriber.set(subscriber, own);
      else this.#bySubscriber.delete(subscriber);
    };
    const code = 'too-many-connections';
    if (this.#total >= this.maxTotal) {
      const message = `the server is at its limit of ${this.maxTotal} connections; try again later`;
      return { code, message };
    }
    if ((this.#bySubscriber.get(subscriber) ?? 0) >= this.#maxPerAddress) {
      const message = `this address is at the server's limit of ${this.#maxPerAddress} connections; close one and try again`;
      return { code, message };
    }
    count(1);
    return { address, release: count.bind(undefined, -1) };
  }

  #allows(header: string, ownHost: string | undefined): boolean {
    if (this.#origins?.includes('*')) return true;
    const origin = parseOrigin(header);
    if (!origin) return false;
    if (this.#origins) return this.#origins.includes(originName(origin));
    return origin.host === ownHost?.toLowerCase() || LOOPBACK.test(origin.hostname);
  }

  /** Follows X-Forwarded-For from its end for as long as a trusted proxy wrote it. */
  #clientAddress({ socket, headers }: IncomingMessage): string | undefined {
    let address = addressIn(socket.remoteAddress ?? '');
    const hops = String(headers['x-forwarded-for'] ?? '').split(',');
    for (const hop of hops.reverse()) {
      const previous = addressIn(hop.trim());
      if (!address || !previous || !this.#proxies.check(address, familyOf(address))) break;
      address = previous;
    }
    return address;
  }
}
