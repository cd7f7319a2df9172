// native/binding/client_operations.c. Times are in microseconds.
import type { Bytes } from '../../shared/bytes.js';
import type { Mode } from '../../shared/types.js';
import { Batch } from '../batch.js';
import { type Core, MODES } from '../core.js';
import type { Block } from '../engine.js';

declare module '../core.js' {
  interface Sizes {
    routes: number;
  }
}

export interface Query {
  datagram: Uint8Array;
  /** Bit r: send it on route r. */
  routes: number;
  renewPorts: boolean;
}

export interface DueQueries<Each extends Query = Query> {
  queries: Each[];
  /** When to ask again, or Infinity. It has passed if more are due than one batch holds. */
  deadline: number;
}

export interface ClientOptions {
  /** A `struct mctiny_server_key`. */
  serverKey: Uint8Array;
  seed: Uint8Array;
  mode: Mode;
  routeCount: number;
  relayRoutes: number;
}

export interface ClientStats extends Record<
  `${'packets' | 'bytes'}${'Sent' | 'Received'}` | 'retransmissions',
  number
> {
  steps: number;
  route: number;
}

/** In `enum mctiny_event_type`. */
const EVENT_RESENT = 1;

export function clientStart(core: Core, client: Block, options: ClientOptions): { status: number } {
  const { serverKey, seed, mode, routeCount, relayRoutes } = options;
  const numbers = [MODES.indexOf(mode), routeCount, relayRoutes];
  const [status] = core.call('client_start', client, serverKey, seed, ...numbers);
  return { status };
}

/** `clientKey` is a `struct mctiny_client_key`. */
export function clientUseKey(core: Core, client: Block, clientKey: Uint8Array): { status: number } {
  const [status] = core.call('client_use_key', client, clientKey);
  return { status };
}

export function clientSetPublicKey(core: Core, client: Block, publicKey: Uint8Array): void {
  core.call('client_set_public_key', client, publicKey);
}

export function clientNextQueries(
  core: Core,
  client: Block,
  now: number,
  limit = core.sizes.batchDatagrams,
): DueQueries<Query & { resent: boolean; step: number }> {
  const batch = Batch.of(core);
  const [count, deadline] = core.call(
    'client_next_queries',
    batch.bytes,
    batch.records,
    client,
    now,
    limit,
  );
  const queries = batch.unpack(count, (datagram, record) => ({
    datagram,
    routes: record[1],
    renewPorts: record[2] !== 0,
    resent: record[3] === EVENT_RESENT,
    step: record[4],
  }));
  return { queries, deadline };
}

export interface Arrival {
  datagram: Uint8Array;
  route: number;
  now: number;
}

interface Answered {
  datagram: Uint8Array;
  step: number;
  /** 0 for a step that was resent. */
  roundTrip: number;
}

/** Takes up to `sizes.batchDatagrams`, and gives those that were the first valid reply to a step. */
export function clientReceiveReplies(
  core: Core,
  client: Block,
  arrivals: readonly Arrival[],
): Answered[] {
  const batch = Batch.of(core);
  batch.pack(
    arrivals,
    ({ datagram }) => datagram,
    ({ route, now }) => [route, now],
  );
  core.call('client_receive_replies', batch.bytes, batch.records, client, arrivals.length);
  const answers: Answered[] = [];
  batch.forEachRecord(arrivals.length, (record, at) => {
    const datagram = arrivals[at]?.datagram;
    if (datagram && record[1]) answers.push({ datagram, step: record[2], roundTrip: record[3] });
  });
  return answers;
}

export function clientStats(core: Core, client: Block): ClientStats {
  const [packetsSent, packetsReceived, bytesSent, bytesReceived, retransmissions, steps, route] =
    core.call('client_stats', client);
  return { packetsSent, packetsReceived, bytesSent, bytesReceived, retransmissions, steps, route };
}

/** Fills `ciphertext` once every step is answered. */
export function clientCiphertext(
  core: Core,
  ciphertext: Uint8Array,
  client: Block,
): { complete: boolean } {
  const [complete] = core.call('client_ciphertext', ciphertext, client);
  return { complete: complete !== 0 };
}

/** Fills `session`, and wipes `client` whatever the status. */
export function clientFinish(
  core: Core,
  session: Block,
  client: Block,
  mcelieceKey: Bytes,
): { status: number } {
  const [status] = core.call('client_finish', session, client, mcelieceKey);
  return { status };
}

export interface PathMemory {
  roundTrip: number;
  packets: number;
}

export function clientRememberPath(core: Core, client: Block): PathMemory {
  const [roundTrip, packets] = core.call('client_remember_path', client);
  return { roundTrip, packets };
}

export function clientRecallPath(core: Core, client: Block, memory: PathMemory): void {
  core.call('client_recall_path', client, memory.roundTrip, memory.packets);
}
