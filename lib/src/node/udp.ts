// Routes straight to a server: connected UDP sockets that send and receive in batches.
import { createSocket, type Socket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { closeSync } from 'node:fs';
import { isIP, isIPv6 } from 'node:net';
import { getSystemErrorName } from 'node:util';
import type { Core } from '../engine/core.js';
import { OffloadSocket } from '../engine/sockets.js';
import { performance, queueMicrotask, setImmediate } from '../shared/clock.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import { hostOf } from '../transport/address.js';
import { nameOf, type Route, type RouteListener } from '../transport/route.js';

interface UdpSocket {
  send(datagrams: Uint8Array[]): void;
  close(): void;
}

interface UdpListener {
  receive(datagrams: Uint8Array[]): void;
  /** Given a code such as ECONNREFUSED. The socket stays usable. */
  trouble(code: string): void;
}

export type OpenUdpSocket = (ip: string, port: number, listener: UdpListener) => UdpSocket;

/** A busy event loop must not lose a window of replies. The system may grant less. */
const RECEIVE_BUFFER_BYTES = 2 ** 20;

export function enlargeReceiveBuffer(socket: Socket, bytes: number): void {
  // Deno would allocate that much for every datagram that it receives.
  if ('deno' in process.versions) return;
  try {
    socket.setRecvBufferSize(bytes);
  } catch {
    // The default size works too.
  }
}

/** Whoever waits for a reply has a timer running, so the socket need not keep Node alive. */
function socketFor(ip: string, listener: UdpListener): Socket {
  return createSocket(isIPv6(ip) ? 'udp6' : 'udp4')
    .unref()
    .on('error', (error: NodeJS.ErrnoException) => {
      listener.trouble(error.code ?? error.message);
    });
}

/** On `dgram` alone, at one system call for each datagram. */
const openPlainSocket: OpenUdpSocket = (ip, port, listener) => {
  const socket = socketFor(ip, listener);
  let unsent: Uint8Array[] | undefined = [];
  const arrived: Uint8Array[] = [];
  const send = (datagrams: Uint8Array[]): void => {
    for (const datagram of datagrams) {
      if (unsent) unsent.push(datagram);
      else socket.send(datagram);
    }
  };
  const deliver = (): void => {
    listener.receive(arrived.splice(0));
  };
  socket.on('message', (datagram) => {
    if (arrived.push(datagram) === 1) setImmediate(deliver);
  });
  const connected = (): void => {
    enlargeReceiveBuffer(socket, RECEIVE_BUFFER_BYTES);
    const waiting = unsent ?? [];
    unsent = undefined;
    send(waiting);
  };
  socket.once('connect', connected).connect(port, ip);
  return { send, close: () => void socket.off('connect', connected).close() };
};

/** Then the next reads go out, so that the server works while the rest is decrypted. */
const BYTES_PER_TURN = 200_000;

/** Only Linux has the system calls, and only Node itself lets `dgram` adopt a descriptor. */
const OFFLOAD_EXISTS =
  process.platform === 'linux' && !('bun' in process.versions) && !('deno' in process.versions);

/**
 * Where it can, the addon sends a burst, or receives one, in a single system call. Node reads the
 * same descriptor, which is how its event loop waits for the first datagram of each burst.
 *
 * Where every datagram `isFull`, a run of them is easy to cut, so it is delivered as one message.
 */
export function fastestSocket(core: Core, isFull: boolean): OpenUdpSocket {
  if (!OFFLOAD_EXISTS || core.engine.name !== 'native') return openPlainSocket;
  return (ip, port, listener) => {
    const offload = new OffloadSocket(core, ip, port, isFull);
    const { fd } = offload;
    // The plain socket meets the same trouble, and reports it.
    if (fd < 0) return openPlainSocket(ip, port, listener);
    const socket = socketFor(ip, listener);
    try {
      socket.bind({ fd, exclusive: true });
    } catch {
      closeSync(fd);
      socket.close();
      return openPlainSocket(ip, port, listener);
    }
    socket.on('message', (first) => {
      listener.receive([first, ...(isFull ? [] : offload.receive())]);
      let taken = first.length;
      for (let run; isFull && taken < BYTES_PER_TURN && (run = offload.receiveRun());) {
        taken += run.length;
        listener.receive([run]);
      }
    });
    return {
      send(datagrams) {
        const errno = offload.send(datagrams);
        if (errno !== 0) listener.trouble(getSystemErrorName(-errno));
      },
      close: () => void socket.close(),
    };
  };
}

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
    return `udp://${isIPv6(this.ip) ? `[${this.ip}]` : this.ip}:${this.port}`;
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
