// The network between the tour's client and its server: it listens in, and can be cut.
import { createSocket, type RemoteInfo, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { ignore } from '../shared/waiting.js';
import { LOOPBACK, MESSAGE, type Overheard } from './terms.js';

const MAX_CLIENTS = 64;

const openSocket = (): Socket =>
  createSocket({ type: 'udp4', recvBufferSize: 2 ** 22 })
    .on('error', ignore)
    .bind(0, LOOPBACK);

export class Tap {
  readonly #front = openSocket().on('message', this.#forward.bind(this));
  /** By the client's port, oldest first. */
  readonly #backs = new Map<number, Socket>();
  #packets = 0;
  #sawMessage = false;
  #lastQuery: Buffer = Buffer.of();
  /** Bytes of replies that may still pass. At zero, nothing passes either way. */
  allowance = Infinity;

  private constructor(private readonly serverPort: number) {}

  static async open(serverPort: number): Promise<Tap> {
    const tap = new Tap(serverPort);
    await once(tap.#front, 'listening');
    return tap;
  }

  get port(): number {
    return this.#front.address().port;
  }

  get overheard(): Overheard {
    const lastQuery = this.#lastQuery.toString('hex');
    return { packets: this.#packets, sawMessage: this.#sawMessage, lastQuery };
  }

  /** Replies that are still due to earlier clients go nowhere. */
  reset(): void {
    for (const socket of this.#backs.values()) socket.close();
    this.#backs.clear();
    this.#packets = 0;
    this.#sawMessage = false;
    this.#lastQuery = Buffer.of();
    this.allowance = Infinity;
  }

  close(): void {
    for (const socket of [this.#front, ...this.#backs.values()]) socket.close();
  }

  #passes(datagram: Buffer): boolean {
    if (this.allowance <= 0) return false;
    this.#packets++;
    this.#sawMessage ||= datagram.includes(MESSAGE);
    return true;
  }

  #forward(query: Buffer, { port }: RemoteInfo): void {
    if (!this.#passes(query)) return;
    this.#lastQuery = query;
    (this.#backs.get(port) ?? this.#openBack(port)).send(query, this.serverPort, LOOPBACK);
  }

  #openBack(clientPort: number): Socket {
    for (const [port, socket] of [...this.#backs].slice(0, -MAX_CLIENTS)) {
      socket.close();
      this.#backs.delete(port);
    }
    const back = openSocket().on('message', (reply) => {
      if (!this.#passes(reply)) return;
      this.allowance -= reply.length;
      this.#front.send(reply, clientPort, LOOPBACK);
    });
    this.#backs.set(clientPort, back);
    return back;
  }
}
