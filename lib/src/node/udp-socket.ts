// A connected UDP socket that sends and receives in batches.
import { createSocket, type Socket } from 'node:dgram';
import { closeSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { getSystemErrorName } from 'node:util';
import type { Core } from '../engine/core.js';
import { OffloadSocket } from '../engine/sockets.js';
import { setImmediate } from '../shared/clock.js';

export interface UdpSocket {
  send(datagrams: Uint8Array[]): void;
  close(): void;
}

export interface UdpListener {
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

/** Only Linux has the system calls, and only Node itself lets `dgram` adopt a descriptor. */
const OFFLOAD_EXISTS =
  process.platform === 'linux' && !('bun' in process.versions) && !('deno' in process.versions);

/**
 * Where it can, the addon sends a burst, or receives one, in a single system call. Node reads the
 * same descriptor, which is how its event loop waits for the first datagram of each burst.
 */
export function fastestSocket(core: Core): OpenUdpSocket {
  if (!OFFLOAD_EXISTS || core.engine.name !== 'native') return openPlainSocket;
  return (ip, port, listener) => {
    const offload = new OffloadSocket(core, ip, port);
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
      listener.receive([first, ...offload.receive()]);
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
