// native/binding/stream_operations.c. Times are in microseconds.
import { allocate, type Bytes, toHex, wipe } from '../../shared/bytes.js';
import type { Core } from '../core.js';
import type { Argument, Block } from '../engine.js';

declare module '../core.js' {
  interface Sizes {
    stream: number;
    streamOpening: number;
    streamOffer: number;
    streamRenewal: number;
    streamId: number;
    frameHeader: number;
    handshakeFrame: number;
    controlRecord: number;
    challenge: number;
    recordData: number;
    recordOverhead: number;
  }
}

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

function createFrame(core: Core, operation: string, ...args: Argument[]): Bytes {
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

export function createOpening(core: Core, session: Block): Opening {
  const secrets = core.buffer('streamOpening');
  const frame = core.withSeed((seed) =>
    createFrame(core, 'create_opening', secrets, session, seed),
  );
  return { frame, secrets };
}

/** Its holder wipes `secrets` and `peer`. */
export interface Offer {
  secrets: Bytes;
  peer: Bytes;
  clientFingerprint: string | undefined;
  id: string;
}

export function consumeOpening(core: Core, frame: Uint8Array, ring: Uint8Array): Offer | Fault {
  const [secrets, peer] = [core.buffer('streamOffer'), core.buffer('peer')];
  const [client, id] = [core.buffer('key'), core.buffer('streamId')];
  const [status, known] = core.withSeed((seed) =>
    core.call('consume_opening', secrets, peer, client, id, frame, ring, seed),
  );
  const clientFingerprint = known ? toHex(client) : undefined;
  return faultOf(status) ?? { secrets, peer, clientFingerprint, id: toHex(id) };
}

/** Starts `stream`, unless there is a `fault` to tell the client. Wipes the offer's secrets. */
export function createAcceptance(
  core: Core,
  stream: Block,
  offer: Offer,
  fault: Fault | undefined,
  now: number,
): Bytes {
  const status = numberOf(fault ?? 'OK');
  return createFrame(core, 'create_acceptance', stream, offer.secrets, status, now);
}

/** Starts `stream`, and gives what `renewAfterOpening` takes. Wipes the opening's secrets. */
export function consumeAcceptance(
  core: Core,
  stream: Block,
  { secrets }: Opening,
  frame: Uint8Array,
  now: number,
): Bytes | Fault {
  const renewal = core.buffer('streamRenewal');
  const [status] = core.call('consume_acceptance', stream, renewal, secrets, frame, now);
  return faultOf(status) ?? renewal;
}

/** Wipes `renewal`. */
export function renewAfterOpening(core: Core, session: Block, renewal: Bytes): void {
  core.call('renew_after_opening', session, renewal);
  wipe(renewal);
}

export interface Flow {
  /** How many bytes of this end's records the peer has. */
  acknowledged: number;
  /** The status of a control record that should go now. */
  due: StreamStatus | undefined;
}

export function streamFlow(core: Core, stream: Block): Flow {
  const [acknowledged, due, status] = core.call('stream_flow', stream);
  return { acknowledged, due: due ? statusOf(status) : undefined };
}

/** Fills `frame`, which is `recordOverhead` longer than `data`, unless the peer has no room. */
export function createDataRecord(
  core: Core,
  frame: Uint8Array,
  stream: Block,
  data: Uint8Array,
  now: number,
): boolean {
  return core.call('create_data_record', frame, stream, data, now)[0] !== 0;
}

/** Nothing after the stream's last record. */
export function createControlRecord(
  core: Core,
  stream: Block,
  status: StreamStatus,
  now: number,
): Bytes | undefined {
  const frame = core.buffer('controlRecord');
  const [length] = core.call('create_control_record', frame, stream, numberOf(status), now);
  return length ? frame : undefined;
}

/** Gives a data record's data, or a status. */
export function consumeRecord(core: Core, stream: Block, frame: Uint8Array): Bytes | StreamStatus {
  const data = allocate(Math.max(0, frame.length - core.sizes.recordOverhead));
  const [status, length] = core.call('consume_record', data, stream, frame);
  return length > 0 ? data : statusOf(status);
}

export function streamTake(core: Core, stream: Block, dataLength: number): void {
  core.call('stream_take', stream, dataLength);
}

export function createReattachment(core: Core, stream: Block): Bytes {
  return createFrame(core, 'create_reattachment', stream);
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

export function createClaim(core: Core, stream: Block, challenge: Bytes): Bytes {
  return createFrame(core, 'create_claim', stream, challenge);
}

export function consumeClaim(
  core: Core,
  stream: Block,
  challenge: Bytes,
  frame: Uint8Array,
): { resendFrom: number } | Fault {
  const [status, resendFrom] = core.call('consume_claim', stream, challenge, frame);
  return faultOf(status) ?? { resendFrom };
}

export function createGrant(core: Core, stream: Block, challenge: Bytes): Bytes {
  return createFrame(core, 'create_grant', stream, challenge);
}

export function consumeGrant(
  core: Core,
  stream: Block,
  challenge: Bytes,
  frame: Uint8Array,
): { resendFrom: number } | Fault {
  const [status, resendFrom] = core.call('consume_grant', stream, challenge, frame);
  return faultOf(status) ?? { resendFrom };
}
