// The loop of mctiny-server, on the addon's own threads: see native/binding/addon_service.c.
import { allocate, type Bytes, wipe } from '../shared/bytes.js';
import { setImmediate } from '../shared/clock.js';
import { type Core, textIn } from '../engine/core.js';
import {
  type Answer,
  answerRequest,
  describeRequest,
  hearNote,
} from '../engine/operations/responder.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import { NativeEngine } from '../node/addon.js';
import { nextTick } from '../node/surroundings.js';
import {
  type Backend,
  type BackendEvents,
  type BackendSettings,
  type BackendStats,
  type Channel,
  Channels,
  type Endpoint,
  figureBytes,
  listenFailed,
  statsFrom,
} from './backend.js';

type Method = (handle: object, ...buffers: Uint8Array[]) => number;
type Mailbox = 'Notes' | 'Requests' | 'Replies';
type Keys = 'Identities' | 'Schedule' | 'View';
type Others = 'Phase' | 'Address' | 'Deliver' | 'Figures' | 'Stop' | 'Release';
type Size = 'origin' | 'packet' | 'waitingRequest' | 'note';

interface Addon
  extends Record<`service${Mailbox | Keys | Others}`, Method>, Record<`${Size}Bytes`, number> {
  batchPackets: number;
  serviceStart(wake: () => void, directory: string, host: string, ...numbers: number[]): object;
}

/** In the order of `enum mct_service_phase`. */
const PHASES = ['starting', 'running', 'ended'] as const;
/** Taken from a mailbox in one turn of the event loop. */
const RECORDS_PER_TURN = 256;
/**
 * Requests share one allocation, which a slow one keeps alive, and their answers leave together.
 * With more, a client would wait idle for the first answer of its window.
 */
const REQUESTS_PER_GROUP = 16;
const LENGTH_BYTES = 4;

/** An array of `struct mct_packet`: an origin, which starts with its channel; a length; the bytes. */
class Packets {
  readonly bytes: Bytes;
  readonly #words: Uint32Array;

  constructor(
    private readonly addon: Addon,
    capacity: number,
  ) {
    this.bytes = allocate(capacity * addon.packetBytes);
    this.#words = new Uint32Array(this.bytes.buffer);
  }

  channel(index: number): number {
    return this.#words[(index * this.addon.packetBytes) / LENGTH_BYTES] ?? 0;
  }

  datagram(index: number): Bytes {
    return this.room(index).slice(0, this.#words[this.#lengthAt(index)]);
  }

  /** One byte longer than any datagram, so that the core can tell one that is too long. */
  room(index: number): Bytes {
    const start = (this.#lengthAt(index) + 1) * LENGTH_BYTES;
    return this.bytes.subarray(start, (index + 1) * this.addon.packetBytes);
  }

  address(index: number, origin: Uint8Array | number, length: number): void {
    const start = index * this.addon.packetBytes;
    if (typeof origin === 'number') this.#words[start / LENGTH_BYTES] = origin;
    else this.bytes.set(origin, start);
    this.#words[this.#lengthAt(index)] = length;
  }

  #lengthAt(index: number): number {
    return (index * this.addon.packetBytes + this.addon.originBytes) / LENGTH_BYTES;
  }
}

class NativeBackend implements Backend {
  address: Endpoint | undefined;
  readonly started: Promise<void>;
  readonly #addon: Addon;
  readonly #handle: object;
  readonly #ended: Promise<void>;
  readonly #notes: Bytes;
  readonly #replies: Packets;
  readonly #outgoing: Packets;
  readonly #figures: Bytes;
  readonly #channels = new Channels((channel, datagram) => {
    const bytes = datagram.subarray(0, this.core.sizes.datagram + 1);
    this.#outgoing.room(this.#outgoingCount).set(bytes);
    this.#queue(channel, bytes.length);
  });
  #roomForRequests = allocate(0);
  #phase: (typeof PHASES)[number] = 'starting';
  #onStart!: { resolve(): void; reject(error: unknown): void };
  #onEnd!: () => void;
  #closing = false;
  #failure: unknown;
  #outgoingCount = 0;
  #lost = 0;

  constructor(
    private readonly core: Core,
    private readonly settings: BackendSettings,
    private readonly events: BackendEvents,
  ) {
    if (!(core.engine instanceof NativeEngine))
      throw new TypeError('mctiny: not the native engine');
    const addon = (this.#addon = core.engine.addon as unknown as Addon);
    this.#notes = allocate(addon.noteBytes);
    this.#replies = new Packets(addon, settings.channels ? RECORDS_PER_TURN : 1);
    this.#outgoing = new Packets(addon, addon.batchPackets);
    this.#figures = allocate(figureBytes(core));
    this.started = new Promise((resolve, reject) => (this.#onStart = { resolve, reject }));
    this.#ended = new Promise((resolve) => (this.#onEnd = resolve));

    const { stateDir = '', isSupplied, runsOnce, requireHybrid, channels } = settings;
    const { host = '', port = 0, shared = false } = settings.udp ?? {};
    const flags = [isSupplied, runsOnce, requireHybrid, shared, channels].map(Number);
    // Node-API would swallow an exception in the callback itself.
    const wake = (): void => {
      nextTick(this.#look);
    };
    this.#handle = addon.serviceStart(wake, stateDir, host, port, ...flags);
  }

  openChannel(onReply: (datagram: Uint8Array) => void): Channel {
    return this.#channels.open(onReply);
  }

  withRing<T>(use: (view: Uint8Array) => T): T {
    const view = this.core.buffer('keyView');
    if (this.#phase === 'running') this.#addon.serviceView(this.#handle, view);
    try {
      return use(view);
    } finally {
      wipe(view);
    }
  }

  supplyIdentities(identities: Uint8Array): Promise<void> {
    return this.#supply('serviceIdentities', identities);
  }

  supplySchedule(schedule: Uint8Array, nowMs: number): Promise<void> {
    return this.#supply('serviceSchedule', schedule, new Uint8Array(Float64Array.of(nowMs).buffer));
  }

  stats(): BackendStats {
    if (this.#phase === 'running') this.#addon.serviceFigures(this.#handle, this.#figures);
    const stats = statsFrom(this.core, new Float64Array(this.#figures.buffer));
    stats.dropped.unsendable = (stats.dropped.unsendable ?? 0) + this.#lost;
    return stats;
  }

  close(): Promise<void> {
    this.#closing = true;
    if (this.#phase === 'running') this.#addon.serviceStop(this.#handle);
    return this.#ended;
  }

  #supply(method: `service${Keys}`, ...buffers: Uint8Array[]): Promise<void> {
    return new Promise((resolve) => {
      if (this.#phase === 'running') this.#addon[method](this.#handle, ...buffers);
      resolve();
    });
  }

  readonly #look = (): void => {
    if (this.#phase === 'ended') return;
    const phase = PHASES[this.#addon.servicePhase(this.#handle)];
    this.#readNotes();
    if (phase === 'ended') this.#end();
    if (phase !== 'running') return;
    if (this.#phase === 'starting') this.#start();
    if (Math.max(this.#readRequests(), this.#readReplies()) >= RECORDS_PER_TURN)
      setImmediate(this.#look);
  };

  #start(): void {
    const host = this.core.buffer('text');
    if (this.settings.udp) {
      const port = this.#addon.serviceAddress(this.#handle, host);
      this.address = { host: textIn(host), port };
    }
    this.#phase = 'running';
    this.#onStart.resolve();
  }

  #end(): void {
    const wasRunning = this.#phase === 'running';
    this.#flush();
    this.stats();
    this.#phase = 'ended';
    this.#addon.serviceRelease(this.#handle);
    this.#onEnd();
    const failure = this.#failure ?? new McTinyError('INTERNAL', 'The server stopped.');
    if (!wasRunning) this.#onStart.reject(failure);
    else if (!this.#closing) this.events.fail(failure);
  }

  #readNotes(): void {
    const { udp } = this.settings;
    while (this.#addon.serviceNotes(this.#handle, this.#notes) > 0) {
      try {
        hearNote(this.#notes[0] ?? 0, textIn(this.#notes.subarray(1)), this.events.warn);
      } catch (error) {
        const atSocket = udp && (error as McTinyError).code === 'LISTEN_FAILED';
        this.#failure ??= atSocket ? listenFailed(udp, messageOf(error)) : error;
      }
    }
  }

  #readRequests(): number {
    const { originBytes, waitingRequestBytes: size } = this.#addon;
    for (let total = 0; ;) {
      if (this.#roomForRequests.length === 0)
        this.#roomForRequests = allocate(REQUESTS_PER_GROUP * size);
      const room = this.#roomForRequests;
      const count = this.#addon.serviceRequests(this.#handle, room);
      this.#roomForRequests = room.subarray(count * size);
      for (let start = 0; start < count * size; start += size) {
        const origin = room.subarray(start, start + originBytes);
        const request = describeRequest(
          this.core,
          room.subarray(start + originBytes, start + size),
        );
        this.events.request(request, (state, answer) => {
          this.#answer(origin, state, answer);
        });
      }
      total += count;
      if (this.#roomForRequests.length > 0 || total >= RECORDS_PER_TURN) return total;
    }
  }

  #readReplies(): number {
    const replies = this.#replies;
    const count = this.#addon.serviceReplies(this.#handle, replies.bytes);
    for (let i = 0; i < count; i++) this.#channels.reply(replies.channel(i), replies.datagram(i));
    return count;
  }

  #answer(origin: Bytes, state: Uint8Array, answer: Answer): void {
    const index = this.#outgoingCount;
    const { length } = answerRequest(this.core, this.#outgoing.room(index), state, answer);
    this.#outgoing.address(index, origin, length);
    const channel = this.#outgoing.channel(index);
    if (channel === 0) this.#queue(origin, length);
    else if (this.#phase === 'running')
      this.#channels.reply(channel, this.#outgoing.datagram(index));
  }

  /** Adds the packet whose bytes are already in their room. */
  #queue(origin: Uint8Array | number, length: number): void {
    this.#outgoing.address(this.#outgoingCount++, origin, length);
    if (this.#outgoingCount === REQUESTS_PER_GROUP) this.#flush();
    else if (this.#outgoingCount === 1) nextTick(this.#flush);
  }

  readonly #flush = (): void => {
    const packets = this.#outgoing.bytes.subarray(0, this.#outgoingCount * this.#addon.packetBytes);
    this.#outgoingCount = 0;
    if (this.#phase === 'running' && packets.length > 0)
      this.#lost += this.#addon.serviceDeliver(this.#handle, packets);
  };
}

export async function startNativeBackend(
  core: Core,
  settings: BackendSettings,
  events: BackendEvents,
): Promise<Backend> {
  const backend = new NativeBackend(core, settings, events);
  await backend.started;
  return backend;
}
