import { createSocket, type Socket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { isIP, isIPv6 } from 'node:net';
import { McTinyError, messageOf } from '../errors.js';
import { nameOf, type Route, type RouteListener } from '../transport/route.js';

/** A busy event loop must not lose a window of replies. The system may grant less. */
const RECEIVE_BUFFER_BYTES = 2 ** 20;

class UdpRoute implements Route {
  readonly transport = 'udp';
  problem: string | undefined;
  #socket: Socket | undefined;
  /** The previous port stays open for replies that are merely slow. */
  #previous: Socket | undefined;
  #unsent: Uint8Array[] | undefined;

  constructor(
    private readonly ip: string,
    private readonly port: number,
    private readonly listener: RouteListener,
  ) {}

  send(datagram: Uint8Array): void {
    this.#socket ??= this.#open();
    if (this.#unsent) this.#unsent.push(datagram);
    else this.#socket.send(datagram);
  }

  renew(): void {
    this.#previous?.close();
    this.#previous = this.#socket;
    this.#socket = undefined;
  }

  rest(): void {
    this.#socket?.close();
    this.#previous?.close();
    this.#socket = this.#previous = undefined;
  }

  #open(): Socket {
    // Whoever waits for a reply has a timer running, so the socket need not keep Node alive.
    const socket = createSocket(isIPv6(this.ip) ? 'udp6' : 'udp4').unref();
    const unsent: Uint8Array[] = (this.#unsent = []);
    socket.on('message', (datagram) => {
      this.problem = undefined;
      this.listener.receive(this, datagram);
    });
    // Every error counts as loss: the server may be restarting, or the network changing.
    socket.on('error', (error: NodeJS.ErrnoException) => {
      const cause = error.code === 'ECONNREFUSED' ? 'nothing is listening' : 'it cannot be reached';
      this.problem = `At ${this.ip} port ${this.port}, ${cause} (${error.code ?? error.message}).`;
    });
    socket.on('connect', () => {
      if (this.#socket !== socket) return;
      try {
        socket.setRecvBufferSize(RECEIVE_BUFFER_BYTES);
      } catch {
        // The default size works too.
      }
      this.#unsent = undefined;
      for (const datagram of unsent) socket.send(datagram);
    });
    socket.connect(this.port, this.ip);
    return socket;
  }
}

/** One route for each of the name's addresses, so that a dead one costs no time. */
export async function openUdpRoutes(address: URL, listener: RouteListener): Promise<Route[]> {
  const host = address.hostname.replace(/^\[|\]$/g, '');
  let ips = [host];
  try {
    if (!isIP(host)) ips = (await lookup(host, { all: true })).map((found) => found.address);
  } catch (cause) {
    const message = `Cannot find the host of ${nameOf(address)}: ${messageOf(cause)}.`;
    throw new McTinyError('ADDRESS_NOT_FOUND', message, { cause });
  }
  return [...new Set(ips)].map((ip) => new UdpRoute(ip, Number(address.port), listener));
}
