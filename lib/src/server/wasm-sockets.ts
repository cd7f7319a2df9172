// The sockets of the WASM engine's loop. Node does not say where a datagram was sent, so at a
// wildcard each address of the machine has a socket of its own, which replies from that address.
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';
import { enlargeReceiveBuffer } from '../node/udp.js';
import { clearInterval, setInterval } from '../shared/clock.js';
import { type ListenAddress, listenFailed } from './errors.js';

const RECEIVE_BUFFER_BYTES = 4 * 2 ** 20;
const ADDRESS_CHECK_MS = 2000;

const decoder = new TextDecoder();
const closeSocket = (socket: Socket): Promise<unknown> => once(socket.close(), 'close');

async function bind(
  { host, port }: ListenAddress,
  reuse: boolean,
  shared: boolean,
): Promise<Socket> {
  // With `reusePort`, from Node 22.12, Linux divides the clients among the processes.
  const reusePort = shared && process.platform === 'linux';
  const reuseAddr = shared || (reuse && process.platform !== 'win32');
  const options = { type: isIPv6(host) ? 'udp6' : 'udp4', reuseAddr, reusePort } as const;
  const socket = createSocket(options);
  try {
    await once(socket.bind({ address: host, port, exclusive: true }), 'listening');
  } catch (error) {
    socket.close();
    throw error;
  }
  enlargeReceiveBuffer(socket, RECEIVE_BUFFER_BYTES);
  return socket;
}

function addressesUnder(wildcard: string): string[] {
  try {
    return Object.entries(networkInterfaces()).flatMap(([name, addresses = []]) =>
      addresses
        .filter(({ family }) => wildcard === '::' || family === 'IPv4')
        .map(({ address, scopeid }) => (scopeid ? `${address}%${name}` : address)),
    );
  } catch {
    // Some sandboxes withhold the list. The wildcard's socket still answers.
    return [];
  }
}

export class UdpListener {
  readonly #sockets = new Map<string, Socket>();
  /** A return address names its socket by an index here, since it has room for only one address. */
  readonly #locals: string[] = [];
  #watching: NodeJS.Timeout | undefined;
  #following = Promise.resolve();

  private constructor(
    readonly address: ListenAddress,
    private readonly shared: boolean,
    private readonly receive: (datagram: Uint8Array, returnAddress: Uint8Array) => void,
  ) {}

  static async open(
    wanted: ListenAddress & { shared: boolean },
    receive: UdpListener['receive'],
  ): Promise<UdpListener> {
    try {
      // Bound without reuse at first, so that a port in use is refused.
      const socket = await bind(wanted, false, wanted.shared);
      const { address: host, port } = socket.address();
      const listener = new UdpListener({ host, port }, wanted.shared, receive);
      if (host === '0.0.0.0' || host === '::') {
        await closeSocket(socket);
        await listener.#spread();
      } else listener.#adopt(host, socket);
      return listener;
    } catch (cause) {
      throw listenFailed(wanted, cause);
    }
  }

  send(datagram: Uint8Array, returnAddress: Uint8Array, onLoss: () => void): void {
    const [index, portText, host] = decoder.decode(returnAddress).split(' ');
    const [socket, port] = [this.#sockets.get(this.#locals[Number(index)] ?? ''), Number(portText)];
    // Node throws on a send to port 0, which only a forged datagram can come from.
    if (!socket || port === 0) onLoss();
    else
      socket.send(datagram, port, host, (error) => {
        if (error) onLoss();
      });
  }

  async close(): Promise<void> {
    clearInterval(this.#watching);
    await this.#following;
    const sockets = [...this.#sockets.values()];
    this.#sockets.clear();
    await Promise.all(sockets.map(closeSocket));
  }

  #adopt(local: string, socket: Socket): void {
    const index = this.#locals.push(local) - 1;
    this.#sockets.set(local, socket);
    socket.on('error', () => undefined);
    socket.on('message', (datagram, { address: host, port }) => {
      this.receive(datagram, Buffer.from(`${index} ${port} ${host}`));
    });
  }

  async #spread(): Promise<void> {
    this.#adopt(this.address.host, await bind(this.address, true, this.shared));
    await this.#followAddresses();
    this.#watching = setInterval(() => {
      this.#following = this.#following.then(() => this.#followAddresses());
    }, ADDRESS_CHECK_MS);
  }

  async #followAddresses(): Promise<void> {
    const { host: wildcard, port } = this.address;
    const current = new Set([wildcard, ...addressesUnder(wildcard)]);
    for (const [host, socket] of this.#sockets)
      if (!current.has(host) && this.#sockets.delete(host)) socket.close();
    for (const host of current) {
      if (this.#sockets.has(host)) continue;
      // A new IPv6 address cannot be bound for a moment, so a failure waits for the next round.
      const socket = await bind({ host, port }, true, this.shared).catch(() => undefined);
      if (socket) this.#adopt(host, socket);
    }
  }
}
