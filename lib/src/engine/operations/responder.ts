// native/binding/responder_operations.c
import { allocate, type Bytes, copyOf, toHex, utf8, wipe } from '../../bytes.js';
import { type ErrorCode, McTinyError } from '../../errors.js';
import { type Core, textIn } from '../core.js';
import type { Argument, Block, Results } from '../engine.js';
import { type PeerDescription, peerDescription } from './keys.js';

declare module '../core.js' {
  interface Sizes {
    server: number;
    keyCheck: number;
    request: number;
    identity: number;
    ring: number;
    refreshMs: number;
    counters: number;
    overloadCounter: number;
    unsendableCounter: number;
  }
}

/** In the order of `enum mct_ring_policy`. */
export const RING_POLICIES = ['rotate', 'follow', 'asStored'] as const;

/** A `struct mct_key_settings`. Without `stateDir`, the keys are supplied. */
export interface KeySettings {
  stateDir: string | undefined;
  policy: (typeof RING_POLICIES)[number];
  ringOnly: boolean;
  requireHybrid: boolean;
}

export interface KeyStatus {
  /** Grows whenever the keys change. */
  generation: number;
  identities: number;
  cookieKeyAgeMs: number;
  cookieKeySlot: number;
  stateDirectoryOk: boolean;
}

export type Warn = (warning: McTinyError) => void;

/** After a recovery and a warning, the rest of `enum mct_note_kind`. */
const FAILURES: readonly ErrorCode[] = [
  'STATE_DIRECTORY',
  'LISTEN_FAILED',
  'RANDOM_FAILED',
  'ENGINE_UNAVAILABLE',
];

/** Passes a warning on, and throws a failure. */
export function hearNote(kind: number, message: string, warn: Warn): void {
  const failure = FAILURES[kind - 2];
  if (failure) throw new McTinyError(failure, message);
  if (kind === 1) warn(new McTinyError('STATE_DIRECTORY', message));
}

function callWithNotes(core: Core, name: string, warn: Warn, ...args: Argument[]): Results {
  const text = core.buffer('text');
  const results = Array.from(core.call(name, text, ...args)) as Results;
  for (const note of textIn(text).split('\f')) hearNote(Number(note[0]), note.slice(1), warn);
  if (!results[0]) throw new McTinyError('INTERNAL', 'The server cannot use its keys.');
  return results;
}

function keyStatus([, generation, identities, ageMs, slot, healthy]: Results): KeyStatus {
  const stateDirectoryOk = healthy !== 0;
  return { generation, identities, cookieKeyAgeMs: ageMs, cookieKeySlot: slot, stateDirectoryOk };
}

export function serverOpen(core: Core, server: Block, warn: Warn, settings: KeySettings): void {
  const { stateDir = '', policy, ringOnly, requireHybrid } = settings;
  const numbers = [RING_POLICIES.indexOf(policy), Number(ringOnly), Number(requireHybrid)];
  callWithNotes(core, 'server_open', warn, server, utf8(stateDir), ...numbers);
}

/** Throws unless each secret key belongs to its public file. */
export function serverCheck(core: Core, server: Block, warn: Warn): void {
  callWithNotes(core, 'server_check', warn, server, { scratch: core.sizes.keyCheck });
}

export function serverRefresh(
  core: Core,
  server: Block,
  warn: Warn,
  options: { ringSeed: Uint8Array; seed: Uint8Array; wallMs: number; steadyMs: number },
): KeyStatus {
  const { ringSeed, seed, wallMs, steadyMs } = options;
  return keyStatus(
    callWithNotes(core, 'server_refresh', warn, server, ringSeed, seed, wallMs, steadyMs),
  );
}

export function serverSupply(
  core: Core,
  server: Block,
  warn: Warn,
  options: { identities: Uint8Array; ring: Uint8Array; seed: Uint8Array },
): KeyStatus {
  const { identities, ring, seed } = options;
  return keyStatus(callWithNotes(core, 'server_supply', warn, server, identities, ring, seed));
}

/** A `struct mctiny_ring`. The caller wipes it. */
export function serverRing(core: Core, server: Block): Bytes {
  const ring = core.buffer('ring');
  core.call('server_ring', ring, server);
  return ring;
}

/** Writes `length` bytes to `reply`, or else may fill `request`. */
export function serverRespond(
  core: Core,
  reply: Uint8Array,
  request: Uint8Array,
  server: Block,
  datagram: Uint8Array,
): { length: number; isRequest: boolean; counter: number } {
  const [length, isRequest, counter] = core.call(
    'server_respond',
    reply,
    request,
    server,
    datagram,
  );
  return { length, isRequest: isRequest !== 0, counter };
}

export function isFirstQuery(core: Core, datagram: Uint8Array): boolean {
  return core.call('is_first_query', datagram)[0] !== 0;
}

export function describeCounters(
  core: Core,
): { counter: number; group: 'answered' | 'dropped'; name: string }[] {
  const text = core.buffer('text');
  core.call('describe_counters', text);
  return Array.from(textIn(text).matchAll(/(\d+) (\w+) (\w+)/g), ([, counter, group, name]) => ({
    counter: Number(counter),
    group: group === 'answered' ? group : 'dropped',
    name: name ?? '',
  }));
}

/** An authenticated request. Its holder wipes the bytes; an answer wipes `state`. */
export interface IncomingRequest {
  /** The same in every copy of one request. */
  id: number;
  payload: Bytes;
  server: PeerDescription;
  /** The fingerprint of the client's key, if it proved one. */
  caller: string | undefined;
  /** The whole `struct mctiny_request`, which begins with its `struct mctiny_peer`. */
  state: Bytes;
}

export function describeRequest(core: Core, state: Bytes): IncomingRequest {
  const room = core.reusedBuffer('payload');
  const ours = core.reusedBuffer('key', 'fingerprint');
  const theirs = core.reusedBuffer('key', 'caller');
  const results = core.call('describe_request', room, ours, theirs, state);
  const { 0: length, 1: id, 2: mode, 3: hasKey } = results;
  try {
    const [server, caller] = [peerDescription(mode, ours), hasKey ? toHex(theirs) : undefined];
    return { id, payload: copyOf(room.subarray(0, length)), server, caller, state };
  } finally {
    wipe(room, theirs);
  }
}

/** What a client can be told in place of a payload. `answer_request` has the same order. */
const REFUSALS = ['failed', 'notAuthorized'] as const;
export type Answer = Uint8Array | (typeof REFUSALS)[number];

const NO_PAYLOAD = allocate(0);

/** Writes `length` bytes to `reply`, and wipes `state`. */
export function answerRequest(
  core: Core,
  reply: Uint8Array,
  state: Uint8Array,
  answer: Answer,
): { length: number } {
  const [payload, status] =
    typeof answer === 'string' ? [NO_PAYLOAD, 1 + REFUSALS.indexOf(answer)] : [answer, 0];
  return { length: core.call('answer_request', reply, state, payload, status)[0] };
}
