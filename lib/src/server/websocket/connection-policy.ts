// Who may connect: the relay's origin check and connection limits, as in docs/relay.md.
import type { IncomingMessage } from 'node:http';
import { BlockList } from 'node:net';
import { addressIn, familyOf, subscriberOf } from '../../node/ip.js';
import { invalidArgument } from '../../shared/errors.js';
import { checkedLater, list } from '../../shared/options.js';
import type { RelayError } from '../../transport/relay-framing.js';
import type { ServeSettings } from '../options.js';

const LOOPBACK = /^((.+\.)?localhost|127(\.\d+){3}|\[::1\])$/;

/** Forgives what people add to an origin: capitals, a default port, a final slash. */
function parseOrigin(text: string): URL | undefined {
  const bare = /^[^/]+\/\/[^/*@?#\\]+\/?$/.test(text) && URL.canParse(text);
  return bare ? new URL(text.toLowerCase()) : undefined;
}

/** `URL.origin` is "null" for an app's own scheme. */
const originName = ({ protocol, host }: URL): string => `${protocol}//${host}`;

export function allowedOrigin(value: unknown): string {
  if (value === '*') return value;
  const origin = parseOrigin(String(value));
  if (origin) return originName(origin);
  throw invalidArgument(
    `origins has ${JSON.stringify(value)}. Write '*', or a scheme and a host such as 'https://example.org'.`,
  );
}

export function trustedProxies(value: unknown, name: string): BlockList {
  const proxies = new BlockList();
  for (const text of list(checkedLater)(value, name)) {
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

export interface Place {
  address: string | undefined;
  release(): void;
}

export class ConnectionPolicy {
  readonly #bySubscriber = new Map<string, number>();
  #total = 0;

  constructor(private readonly settings: ServeSettings) {}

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
    const { maxConnections, maxConnectionsPerAddress } = this.settings.webSocketLimits;
    const code = 'too-many-connections';
    if (this.#total >= maxConnections) {
      const message = `the server is at its limit of ${maxConnections} connections; try again later`;
      return { code, message };
    }
    if ((this.#bySubscriber.get(subscriber) ?? 0) >= maxConnectionsPerAddress) {
      const message = `this address is at the server's limit of ${maxConnectionsPerAddress} connections; close one and try again`;
      return { code, message };
    }
    count(1);
    return { address, release: count.bind(undefined, -1) };
  }

  #allows(header: string, ownHost: string | undefined): boolean {
    const { origins } = this.settings;
    if (origins?.includes('*')) return true;
    const origin = parseOrigin(header);
    if (!origin) return false;
    if (origins) return origins.includes(originName(origin));
    return origin.host === ownHost?.toLowerCase() || LOOPBACK.test(origin.hostname);
  }

  /** Follows X-Forwarded-For from its end for as long as a trusted proxy wrote it. */
  #clientAddress({ socket, headers }: IncomingMessage): string | undefined {
    const proxies = this.settings.trustedProxies;
    let address = addressIn(socket.remoteAddress ?? '');
    const hops = String(headers['x-forwarded-for'] ?? '').split(',');
    for (const hop of hops.reverse()) {
      const previous = addressIn(hop.trim());
      if (!address || !previous || !proxies.check(address, familyOf(address))) break;
      address = previous;
    }
    return address;
  }
}
