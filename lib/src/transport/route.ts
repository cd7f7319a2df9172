import type { Bytes } from '../shared/bytes.js';
import type { McTinyError } from '../shared/errors.js';
import type { TransportName } from '../shared/types.js';

/** One way to reach the server. It carries opaque datagrams, and may lose them. */
export interface Route {
  readonly transport: TransportName;
  /** The IP address and port, where the route leads straight to the server. */
  readonly peer?: string;
  /** What last went wrong, as a clause for a timeout's message. */
  readonly problem: string | undefined;
  /** The route may keep `datagram`. */
  send(datagram: Uint8Array): void;
  /** The path has gone silent: move to a new port or connection. */
  renew(): void;
  /** Releases the sockets. A later `send` opens new ones. */
  rest(): void;
}

export interface RouteListener {
  receive(route: Route, datagram: Uint8Array): void;
  /** The other end has said no, so waiting is pointless. */
  refused(route: Route, error: McTinyError): void;
}

/** Resolves to an address's routes once they can carry datagrams. */
export type OpenRoutes = (
  address: URL,
  listener: RouteListener,
  signal: AbortSignal,
) => Promise<Route[]>;

export function isRelay(address: URL): boolean {
  return address.protocol !== 'udp:';
}

/** An address for messages, without any password or token in it. */
export function nameOf(address: URL): string {
  return `${address.protocol}//${address.host}${address.pathname}`;
}

/**
 * A reliable pipe of bytes that one stream runs over. Nothing about it is trusted, and where one
 * chunk ends means nothing. The stream has its own flow control, so a carrier never pauses.
 */
export interface Carrier {
  /** This end, where it is known. */
  readonly local?: { address: string; port: number };
  /** The other end, where it is known. It becomes the socket's `remoteAddress` and `remotePort`. */
  readonly remote?: { address: string; port: number };
  /**
   * Starts delivering, and is called once. A chunk may be reused after `onChunk` returns. `onClose`
   * reports any end of either direction, clean or not.
   */
  read(onChunk: (chunk: Uint8Array) => void, onClose: () => void): void;
  /** It may keep `chunk` until it is sent, but not change or transfer it. Ignored once closed. */
  write(chunk: Bytes): void;
  /** Bytes written but not yet taken by the network. */
  backlog(): number;
  /** Sends what it can of the backlog, and lets go within seconds. A second call does nothing. */
  close(): void;
  /** Closes, and frees the backlog at once. */
  discard?(): void;
  /** In Node: whether it keeps the process alive, as it does at first. */
  hold?(held: boolean): void;
}

/** Rejects with a `McTinyError` that says why not. The signal has no effect once it has resolved. */
export type DialCarrier = (address: URL, signal: AbortSignal) => Promise<Carrier>;
