// native/binding/tcp_operations.c and udp_operations.c: what Node's own sockets cannot do.
import { utf8 } from '../shared/bytes.js';
import { DatagramBatch } from './batch.js';
import type { Core } from './core.js';

/**
 * While this is set, closing the descriptor resets its connection, as does the death of the process.
 * It is in the addon, except on Windows.
 */
export function resetAtClose(core: Core, fd: number, resets: boolean): void {
  core.call('tcp_reset_at_close', fd, Number(resets));
}

/** A connected UDP socket that moves a batch in one system call. It is in the addon on Linux. */
export class OffloadSocket {
  /** The caller closes it. It is negative if there is no socket. */
  readonly fd: number;
  readonly #batch: DatagramBatch;
  /** Until a device refuses it. */
  #offload = 1;

  /** If it `joins`, the system may hand over a run of datagrams as one, for `receiveRun`. */
  constructor(
    private readonly core: Core,
    ip: string,
    port: number,
    joins: boolean,
  ) {
    [this.fd] = core.call('udp_connect', utf8(`${ip}\0`), port, Number(joins));
    this.#batch = DatagramBatch.of(core);
  }

  /** Takes up to `sizes.batchDatagrams`, and gives an `errno` or 0. */
  send(datagrams: readonly Uint8Array[]): number {
    this.#batch.pack(datagrams, (datagram) => datagram);
    const [errno, offload] = this.#batch.call('udp_send', this.fd, datagrams.length, this.#offload);
    this.#offload = offload;
    return errno;
  }

  /** One message, if any is waiting. A run is only lent, until the next call. */
  receiveRun(): Uint8Array | undefined {
    const room = this.core.reusedBuffer('run');
    const [length] = this.core.call('udp_receive_run', room, this.fd);
    if (length > this.core.sizes.datagram) return room.subarray(0, length);
    return length > 0 ? room.slice(0, length) : undefined;
  }

  /** What is waiting, up to a batch. */
  receive(): Uint8Array[] {
    const [count] = this.#batch.call('udp_receive', this.fd);
    return this.#batch.unpack(count, (datagram) => datagram);
  }
}
