// `serve`'s streams: the TCP port, and a socket for each stream that is accepted.
import { once } from 'node:events';
import { type AddressInfo, createServer, type Server as TcpServer } from 'node:net';
import type { Core } from '../engine/core.js';
import { addressIn, subscriberOf } from '../node/ip.js';
import { EndpointSocket } from '../node/stream-socket.js';
import { tcpCarrier } from '../node/tcp.js';
import { McTinyError } from '../shared/errors.js';
import { type AcceptorHost as Host, type Arrival, StreamAcceptor } from '../stream/acceptor.js';
import type { StreamLimits } from '../stream/types.js';
import { type ListenAddress, listenFailed, type Report } from './errors.js';
import type { StreamHandler } from './types.js';

export type ServedSocket = Parameters<StreamHandler>[0];

/** As `onStream`, but it may take its time to accept the stream, or refuse it. */
export type ArrivalHandler = (
  socket: ServedSocket,
  answers: Pick<Arrival, 'accept' | 'refuse'>,
) => unknown;

export function acceptingAll(onStream: StreamHandler): ArrivalHandler {
  return (socket, { accept }) => {
    accept();
    return onStream(socket, socket.session);
  };
}

/** The port that TCP picks may be taken in UDP. */
const PORT_ATTEMPTS = 5;

/** Sessions and unlisted keys cost nothing to make, so only a listed client is known by its key. */
const callerOf: Host['callerOf'] = (client, address) =>
  client?.name === undefined
    ? subscriberOf(addressIn(address ?? '') ?? '0.0.0.0')
    : client.fingerprint;

export class StreamListener {
  /** From `start` on. */
  acceptor: StreamAcceptor | undefined;
  /** Of the TCP listener. */
  address: ListenAddress | undefined;
  #tcp: TcpServer | undefined;

  constructor(
    private readonly onArrival: ArrivalHandler,
    private readonly limits: StreamLimits,
    private readonly report: Report,
  ) {}

  /** Listens on TCP, and then runs `startUdp` for the same port number. `wanted.host` is an IP address. */
  async listenBeside<T>(wanted: ListenAddress, startUdp: (port: number) => Promise<T>): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      const { port } = await this.#listen(wanted);
      try {
        return await startUdp(port);
      } catch (error) {
        this.#tcp?.close();
        const taken = error instanceof McTinyError && error.code === 'LISTEN_FAILED';
        if (!taken || wanted.port !== 0 || attempt === PORT_ATTEMPTS) throw error;
      }
    }
  }

  start(
    core: Core,
    host: Pick<Host, 'audit' | 'authoriser' | 'objection' | 'requireHybrid' | 'withRing'>,
  ): void {
    const { limits, report } = this;
    const handle = this.#handle;
    this.acceptor = new StreamAcceptor(core, { ...host, limits, report, callerOf, handle });
  }

  /** The port stays open while streams drain, so that they can still reattach. */
  async close(drainMs: number): Promise<void> {
    await this.acceptor?.close(drainMs);
    this.#tcp?.close();
  }

  async #listen(wanted: ListenAddress): Promise<ListenAddress> {
    const tcp = createServer({ noDelay: true }, (socket) => {
      // A client tries again if its opening is cut.
      if (this.acceptor) this.acceptor.accept(tcpCarrier(socket));
      else socket.destroy();
    });
    // As with UDP, cluster workers share a port that they name.
    tcp.listen({ host: wanted.host, port: wanted.port, exclusive: wanted.port === 0 });
    await once(tcp, 'listening').catch((cause: unknown) => {
      throw listenFailed(wanted, cause);
    });
    this.#tcp = tcp.on('error', this.report);
    return (this.address = { host: wanted.host, port: (tcp.address() as AddressInfo).port });
  }

  readonly #handle: Host['handle'] = async ({ endpoint, peer, client, ...answers }) => {
    const { mode, fingerprint, exportKey } = peer;
    const session = { mode, fingerprint, client, exportKey };
    const socket = Object.assign(new EndpointSocket(endpoint, true), { session });
    // Any client can reset its stream, and that must not end the process.
    socket.on('error', () => undefined);
    socket.on('close', () => {
      peer.wipe();
    });
    await this.onArrival(socket, answers);
  };
}
