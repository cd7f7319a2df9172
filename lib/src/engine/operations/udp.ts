// native/binding/udp_operations.c: in the addon on Linux only.
import { utf8 } from '../../shared/bytes.js';
import { Batch } from '../batch.js';
import type { Core } from '../core.js';

/** The socket's descriptor, which the caller closes. Nothing on failure. */
export function udpConnect(core: Core, ip: string, port: number): number | undefined {
  const [fd] = core.call('udp_connect', utf8(`${ip}\0`), port);
  return fd < 0 ? undefined : fd;
}

/** Takes up to `sizes.batchDatagrams`. `offload` comes back false once a device has refused it. */
export function udpSend(
  core: Core,
  fd: number,
  datagrams: readonly Uint8Array[],
  offload: boolean,
): { errno: number; offload: boolean } {
  const batch = Batch.of(core);
  batch.pack(datagrams, (datagram) => datagram);
  const [errno, stillOffload] = core.call(
    'udp_send',
    batch.bytes,
    batch.records,
    fd,
    datagrams.length,
    Number(offload),
  );
  return { errno, offload: stillOffload !== 0 };
}

/** What is waiting, up to a batch. */
export function udpReceive(core: Core, fd: number): Uint8Array[] {
  const batch = Batch.of(core);
  const [count] = core.call('udp_receive', batch.bytes, batch.records, fd);
  return batch.unpack(count, (datagram) => datagram);
}
