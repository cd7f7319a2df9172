// Where a tunnel listens and connects: TCP addresses, and Unix sockets.
import { once } from 'node:events';
import { type AddressInfo, isIPv6, type Server, type Socket } from 'node:net';
import { clauseOf } from '../shared/errors.js';
import { Deadline } from '../shared/waiting.js';
import { connectForPiping } from './bulk.js';

export interface HostPort {
  host: string;
  port: number;
}

export type Place = HostPort | { path: string };

export interface Target {
  place: Place;
  /** Whether it expects a header of the PROXY protocol. */
  tellsCaller: boolean;
}

const CONNECT_TIMEOUT_MS = 10_000;

export function formatPlace(place: Place): string {
  if ('path' in place) return place.path;
  return `${isIPv6(place.host) ? `[${place.host}]` : place.host}:${place.port}`;
}

export async function dial(place: Place): Promise<Socket> {
  const socket = connectForPiping(place);
  const deadline = new Deadline(CONNECT_TIMEOUT_MS, () => socket.destroy(new Error('no answer')));
  try {
    await once(socket, 'connect');
    return socket;
  } catch (cause) {
    // eslint-disable-next-line preserve-caught-error -- `messageOf` would show only the cause
    throw new Error(`Cannot reach ${formatPlace(place)}: ${clauseOf(cause)}.`);
  } finally {
    deadline.cancel();
  }
}

/** Resolves to where it listens. */
export async function listen(server: Server, wanted: HostPort): Promise<HostPort> {
  await once(server.listen(wanted), 'listening').catch((error: unknown) => {
    throw new Error(`Cannot listen on ${formatPlace(wanted)}: ${clauseOf(error)}.`);
  });
  const { address: host, port } = server.address() as AddressInfo;
  return { host, port };
}
