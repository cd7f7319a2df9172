// native/binding/stream_operations.c. Times are in microseconds.
import { allocateUncleared, type Bytes, toHex, utf8, wipe } from '../shared/bytes.js';
import type { Argument, Block, Core } from './core.js';

/** In the order of `enum frame_type`. */
const FRAME_TYPES = [
  undefined,
  'opening',
  'acceptance',
  'refusal',
  'reattachment',
  'challenge',
  'claim',
  'grant',
  'record',
] as const;

/** In the order of `enum stream_status`. */
const STATUSES = [
  'OK',
  'CLOSE',
  'DRAINING',
  'FINISHED',
  'ABORTED',
  'NOT_AUTHORIZED',
  'NOT_HYBRID',
  'CLOSING',
  'HANDLER_FAILED',
  'MAX_STREAMS',
  'MAX_STREAMS_PER_CLIENT',
  'LOOKUPS_BUSY',
  'DAMAGED',
  'UNKNOWN_VERSION',
  'UNKNOWN_TICKET',
  'UNKNOWN_STREAM',
  'MAX_PENDING_STREAMS',
  'MAX_BUFFERED_BYTES',
  'OPENING_TIMEOUT',
  'KEYS_REPLACED',
  'DISPLACED',
  'UNKNOWN_SERVICE',
  'SERVICE_FORBIDDEN',
  'SERVICE_UNAVAILABLE',
] as const;

export type FrameType = NonNullable<(typeof FRAME_TYPES)[number]>;
export type StreamStatus = (typeof STATUSES)[number];
export type Fault = Exclude<StreamStatus, 'OK' | 'CLOSE' | 'DRAINING' | 'FINISHED'>;

/** A later release may abort for reasons that this one does not know. */
const statusOf = (value: number): StreamStatus => STATUSES[value] ?? 'ABORTED';
const numberOf = (status: StreamStatus): number => STATUSES.indexOf(status);

/** Outside records, any status but OK is a failure. */
function faultOf(value: number): Fault | undefined {
  if (value === 0) return undefined;
  return value > numberOf('FINISHED') ? (statusOf(value) as Fault) : 'DAMAGED';
}

export function createFrame(core: Core, operation: string, ...args: Argument[]): Bytes {
  const room = core.buffer('handshakeFrame');
  const [length] = core.call(operation, room, ...args);
  return room.slice(0, length);
}

/** `length` is that of the whole frame. There is no `type` if the header is invalid. */
export function readHeader(
  core: Core,
  header: Uint8Array,
): { type: FrameType | undefined; length: number } {
  const [type, length] = core.call('read_header', header);
  return { type: FRAME_TYPES[type], length };
}

export function createRefusal(core: Core, fault: Fault): Bytes {
  return createFrame(core, 'create_refusal', numberOf(fault));
}

export interface Opening {
  frame: Bytes;
  /** For `consumeAcceptance`. Its holder wipes it. */
  secrets: Bytes;
}

/** Its holder wipes `secrets` and `peer`. */
export interface Offer {
  secrets: Bytes;
  peer: Bytes;
  clientFingerprint: string | undefined;
  id: string;
  withService: boolean;
}

export function consumeOpening(core: Core, frame: Uint8Array, ring: Uint8Array): Offer | Fault {
  const [secrets, peer] = [core.buffer('streamOffer'), core.buffer('peer')];
  const [client, id] = [core.buffer('key'), core.buffer('streamId')];
  const [status, known, named] = core.withSeed((seed) =>
    core.call('consume_opening', secrets, peer, client, id, frame, ring, seed),
  );
  const clientFingerprint = known ? toHex(client) : undefined;
  const withService = named !== 0;
  return faultOf(status) ?? { secrets, peer, clientFingerprint, id: toHex(id), withService };
}

/** The data of a service record. The empty name stands for none. */
export function padService(core: Core, name: string): Bytes {
  const data = core.buffer('serviceRecord');
  data.set(utf8(name));
  return data;
}

/** The core has checked `data`. */
export function unpadService(data: Uint8Array): string {
  return String.fromCharCode(...data.filter(Boolean));
}

export function consumeReattachment(core: Core, frame: Uint8Array): { id: string } | Fault {
  const id = core.buffer('streamId');
  return faultOf(core.call('consume_reattachment', id, frame)[0]) ?? { id: toHex(id) };
}

export function createChallenge(core: Core): { frame: Bytes; challenge: Bytes } {
  const challenge = core.seed();
  return { frame: createFrame(core, 'create_challenge', challenge), challenge };
}

export function consumeChallenge(core: Core, frame: Uint8Array): Bytes | Fault {
  const challenge = core.buffer('challenge');
  return faultOf(core.call('consume_challenge', challenge, frame)[0]) ?? challenge;
}

/** A window's worth. New memory must be collected, and in bulk that costs as much as decrypting. */
const MAX_SPARE_DATA = 32;
const spareData: Bytes[] = [];

/** For the only holder of what `consumeRecord` gave, once it has no more use for it. */
export function recycleData(core: Core, { buffer, length }: Uint8Array): void {
  const isWhole = length === core.sizes.recordData && length === buffer.byteLength;
  if (isWhole && spareData.length < MAX_SPARE_DATA)
    spareData.push(new Uint8Array(buffer as ArrayBuffer));
}

/** So that no stream's last records outlive it here. */
export function wipeSpareData(): void {
  for (const data of spareData.splice(0)) wipe(data);
}

/** A `struct stream`: one end's keys and counters. It is empty until an acceptance starts it. */
export class StreamState {
  readonly #block: Block;

  constructor(private readonly core: Core) {
    this.#block = core.engine.allocate(core.sizes.stream);
  }

  /** How many bytes of this end's records the peer has, and any control record that should go now. */
  get flow(): { acknowledged: number; due: StreamStatus | undefined } {
    const [acknowledged, due, status] = this.core.call('stream_flow', this.#block);
    return { acknowledged, due: due ? statusOf(status) : undefined };
  }

  /** Starts it, unless there is a `fault` to tell the client. Wipes the offer's secrets. */
  createAcceptance({ secrets }: Offer, fault: Fault | undefined, now: number): Bytes {
    const status = numberOf(fault ?? 'OK');
    return createFrame(this.core, 'create_acceptance', this.#block, secrets, status, now);
  }

  /** Starts it, and gives a secret for `renewAfterOpening`. Wipes the opening's secrets. */
  consumeAcceptance({ secrets }: Opening, frame: Uint8Array, now: number): Bytes | Fault {
    const renewal = this.core.buffer('streamRenewal');
    const [status] = this.core.call(
      'consume_acceptance',
      this.#block,
      renewal,
      secrets,
      frame,
      now,
    );
    return faultOf(status) ?? renewal;
  }

  /** Fills `frame`, which is `recordOverhead` longer than `data`, unless the peer has no room. */
  createDataRecord(frame: Uint8Array, data: Uint8Array, now: number): boolean {
    return this.core.call('create_data_record', frame, this.#block, data, now)[0] !== 0;
  }

  /** Nothing after the stream's last record. */
  createControlRecord(status: StreamStatus, now: number): Bytes | undefined {
    const frame = this.core.buffer('controlRecord');
    const [length] = this.core.call(
      'create_control_record',
      frame,
      this.#block,
      numberOf(status),
      now,
    );
    return length ? frame : undefined;
  }

  /** Gives a data record's data, or a status. */
  consumeRecord(frame: Uint8Array): Bytes | StreamStatus {
    const { recordData, recordOverhead } = this.core.sizes;
    const room = Math.max(0, frame.length - recordOverhead);
    const data = (room === recordData ? spareData.pop() : undefined) ?? allocateUncleared(room);
    const [status, length] = this.core.call('consume_record', data, this.#block, frame);
    return length > 0 ? data : statusOf(status);
  }

  /** The application has read that much, which opens the peer's window. */
  take(dataLength: number): void {
    this.core.call('stream_take', this.#block, dataLength);
  }

  createReattachment(): Bytes {
    return createFrame(this.core, 'create_reattachment', this.#block);
  }

  createClaim(challenge: Bytes): Bytes {
    return createFrame(this.core, 'create_claim', this.#block, challenge);
  }

  consumeClaim(challenge: Bytes, frame: Uint8Array): { resendFrom: number } | Fault {
    const [status, resendFrom] = this.core.call('consume_claim', this.#block, challenge, frame);
    return faultOf(status) ?? { resendFrom };
  }

  createGrant(challenge: Bytes): Bytes {
    return createFrame(this.core, 'create_grant', this.#block, challenge);
  }

  consumeGrant(challenge: Bytes, frame: Uint8Array): { resendFrom: number } | Fault {
    const [status, resendFrom] = this.core.call('consume_grant', this.#block, challenge, frame);
    return faultOf(status) ?? { resendFrom };
  }

  free(): void {
    this.#block.free();
  }
}
