// A socket on which the addon sends a burst, or receives one, in a single system call. Node reads
// the same descriptor, which is how its event loop waits for the first datagram of each burst.
import { closeSync } from 'node:fs';
import { getSystemErrorName } from 'node:util';
import type { Core } from '../engine/core.js';
import { OffloadSocket } from '../engine/sockets.js';
import { openPlainSocket, type OpenUdpSocket, socketFor } from './udp-socket.js';

/** Only Linux has the system calls, and only Node itself lets `dgram` adopt a descriptor. */
const OFFLOAD_EXISTS =
  process.platform === 'linux' && !('bun' in process.versions) && !('deno' in process.versions);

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
