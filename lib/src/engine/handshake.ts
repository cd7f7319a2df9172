// native/binding/client_operations.c and step_operations.c. Times are in microseconds.
import type { Bytes } from '../shared/bytes.js';
import type { Mode, PacketLayout, Step } from '../shared/types.js';
import { DatagramBatch } from './batch.js';
import { type Block, type Core, MODES, textIn } from './core.js';
import { SessionState } from './session.js';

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

export interface Arrival {
  datagram: Uint8Array;
  route: number;
  now: number;
}

export interface PathMemory {
  roundTrip: number;
  packets: number;
}

export interface HandshakeOptions {
  mode: Mode;
  /** A `struct mctiny_client_key`. */
  clientKey?: Uint8Array | undefined;
  routeCount: number;
  /** Bit r: route r goes through a relay. */
  relayRoutes: number;
}

export type Traffic = Record<
  `${'packets' | 'bytes'}${'Sent' | 'Received'}` | 'retransmissions',
  number
>;

/** In `enum mctiny_event_type`. */
const EVENT_RESENT = 1;

/** A `struct mctiny_client`: the client's half of one exchange. */
export class Handshake {
  readonly #block: Block;
  readonly #ciphertext: Bytes;

  /** `serverKey` is a `struct mctiny_server_key`. */
  constructor(
    private readonly core: Core,
    serverKey: Uint8Array,
    seed: Uint8Array,
    { mode, clientKey, routeCount, relayRoutes }: HandshakeOptions,
  ) {
    this.#ciphertext = core.buffer('ciphertext');
    const block = (this.#block = core.engine.allocate(core.sizes.client));
    try {
      const numbers = [MODES.indexOf(mode), routeCount, relayRoutes];
      core.check('Cannot use the server key', 'client_start', block, serverKey, seed, ...numbers);
      if (clientKey) core.check('Cannot use the client key', 'client_use_key', block, clientKey);
    } catch (error) {
      block.free();
      throw error;
    }
  }

  /** Once every step is answered. */
  get ciphertext(): Bytes | undefined {
    const [isComplete] = this.core.call('client_ciphertext', this.#ciphertext, this.#block);
    return isComplete ? this.#ciphertext : undefined;
  }

  get stats(): { traffic: Traffic; steps: number; route: number } {
    const [packetsSent, packetsReceived, bytesSent, bytesReceived, retransmissions, steps, route] =
      this.core.call('client_stats', this.#block);
    const traffic = { packetsSent, packetsReceived, bytesSent, bytesReceived, retransmissions };
    return { traffic, steps, route };
  }

  setPublicKey(publicKey: Uint8Array): void {
    this.core.call('client_set_public_key', this.#block, publicKey);
  }

  nextQueries(
    now: number,
    limit = this.core.sizes.batchDatagrams,
  ): DueQueries<Query & { resent: boolean; step: number }> {
    const batch = DatagramBatch.of(this.core);
    const [count, deadline] = batch.call('client_next_queries', this.#block, now, limit);
    const queries = batch.unpack(count, (datagram, record) => ({
      datagram,
      routes: record[1],
      renewPorts: record[2] !== 0,
      resent: record[3] === EVENT_RESENT,
      step: record[4],
    }));
    return { queries, deadline };
  }

  /**
   * Takes up to `sizes.batchDatagrams`, and gives those that were the first valid reply to a step.
   * `roundTrip` is 0 for a step that was resent.
   */
  receive(
    arrivals: readonly Arrival[],
  ): { datagram: Uint8Array; step: number; roundTrip: number }[] {
    const batch = DatagramBatch.of(this.core);
    batch.pack(
      arrivals,
      ({ datagram }) => datagram,
      ({ route, now }) => [route, now],
    );
    batch.call('client_receive_replies', this.#block, arrivals.length);
    const answers: ReturnType<Handshake['receive']> = [];
    batch.forEachRecord(arrivals.length, (record, at) => {
      const datagram = arrivals[at]?.datagram;
      if (datagram && record[1]) answers.push({ datagram, step: record[2], roundTrip: record[3] });
    });
    return answers;
  }

  rememberPath(): PathMemory {
    const [roundTrip, packets] = this.core.call('client_remember_path', this.#block);
    return { roundTrip, packets };
  }

  recallPath({ roundTrip, packets }: PathMemory): void {
    this.core.call('client_recall_path', this.#block, roundTrip, packets);
  }

  /** Wipes this, whatever happens. */
  finish(mcelieceKey: Bytes, serverName: string): SessionState {
    const session = new SessionState(this.core);
    const [status] = this.core.call('client_finish', session.block, this.#block, mcelieceKey);
    if (!status) return session;
    session.free();
    const context = `The exchange with ${serverName} failed`;
    throw this.core.error(status, context, 'Someone may be tampering with it.');
  }

  free(): void {
    this.#block.free();
  }
}

type StepKind = Pick<Step, 'kind' | 'phase'> & Record<'query' | 'reply', Omit<PacketLayout, 'tag'>>;

function layoutOf({ bytes, fields }: StepKind['query'], tag: PacketLayout['tag']): PacketLayout {
  return { bytes, tag, fields: fields.map((field) => ({ ...field })) };
}

export function listSteps(core: Core, mode: Mode, withKey: boolean): Step[] {
  const plan = [MODES.indexOf(mode), Number(withKey)];
  const [text, steps] = [core.buffer('text'), [] as Step[]];
  for (let shared: StepKind | undefined; ;) {
    const [exists, index, ...tags] = core.call('locate_step', steps.length, ...plan);
    if (!exists) return steps;
    // The steps of a kind are numbered together, and a page wants a thousand of them as it loads.
    if (!shared || index === 0) {
      core.call('describe_kind', text.fill(0), steps.length, ...plan);
      shared = JSON.parse(textIn(text)) as StepKind;
    }
    const query = layoutOf(shared.query, [tags[0], tags[1]]);
    const reply = layoutOf(shared.reply, [tags[2], tags[3]]);
    steps.push({ kind: shared.kind, phase: shared.phase, index, query, reply });
  }
}
