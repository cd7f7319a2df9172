// native/binding/responder_operations.c
import { allocate, type Bytes, copyOf, toHex, utf8, wipe } from '../../shared/bytes.js';
import { type ErrorCode, McTinyError } from '../../shared/errors.js';
import { type Core, textIn } from '../core.js';
import type { Argument, Block, Results } from '../engine.js';
import { type PeerDescription, peerDescription } from './keys.js';

declare module '../core.js' {
  interface Sizes {
    server: number;
    keyCheck: number;
    request: number;
    identity: number;
    keyView: number;
    schedule: number;
    generation: number;
    fingerprints: number;
    requestId: number;
    refreshMs: number;
    minuteMs: number;
    ringSlots: number;
    counters: number;
    overloadCounter: number;
    unsendableCounter: number;
  }
}

/** A `struct mct_key_settings`. Without `stateDir`, the identities are supplied. */
export interface KeySettings {
  stateDir: string | undefined;
  /** The cookie keys are supplied too. */
  isSupplied: boolean;
  /** The cookie keys must die with the server, whatever its directory says. */
  runsOnce: boolean;
  requireHybrid: boolean;
}

export interface KeyStatus {
  /** Grows whenever the keys change. */
  version: number;
  /** A `struct mct_key_status`, in the order that the addon gives it too. */
  figures: number[];
}

export const KEY_FIGURES = 5;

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

export function serverOpen(core: Core, server: Block, warn: Warn, settings: KeySettings): void {
  const { stateDir = '', isSupplied, runsOnce, requireHybrid } = settings;
  const flags = [isSupplied, runsOnce, requireHybrid].map(Number);
  callWithNotes(core, 'server_open', warn, server, utf8(stateDir), ...flags);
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
  const args = [server, ringSeed, seed, wallMs, steadyMs];
  const [, version, ...figures] = callWithNotes(core, 'server_refresh', warn, ...args);
  return { version, figures: figures.slice(0, KEY_FIGURES) };
}

export function supplyIdentities(core: Core, server: Block, warn: Warn, all: Uint8Array): void {
  callWithNotes(core, 'server_supply_identities', warn, server, all);
}

export function supplySchedule(
  core: Core,
  server: Block,
  schedule: Uint8Array,
  clocks: { nowMs: number; steadyMs: number },
): void {
  core.call('server_supply_schedule', server, schedule, clocks.nowMs, clocks.steadyMs);
}

/** A `struct mct_key_view`, which begins with its ring. The caller wipes it. */
export function serverView(core: Core, server: Block): Bytes {
  const view = core.buffer('keyView');
  core.call('server_view', view, server);
  return view;
}

/** A `struct mct_schedule`. The caller wipes it. */
export function viewSchedule(core: Core, view: Uint8Array): Bytes {
  const schedule = core.buffer('schedule');
  core.call('view_schedule', schedule, view);
  return schedule;
}

/** What is public about a server's keys. */
export interface KeyNames {
  generation: string;
  fingerprints: string[];
}

export function describeView(core: Core, view: Uint8Array): KeyNames {
  const [generation, all] = [core.reusedBuffer('generation'), core.reusedBuffer('fingerprints')];
  const [length] = core.call('describe_view', generation, all, view);
  const { key: size } = core.sizes;
  const fingerprints = Array.from({ length }, (_, i) =>
    toHex(all.subarray(i * size, (i + 1) * size)),
  );
  return { generation: toHex(generation), fingerprints };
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
  /** 128 bits, the same in every copy of one request. */
  id: [number, number, number, number];
  /** Of the cookie key that opened its ticket, which lasts for `ringSlots` minutes. */
  keyMinute: number;
  /** The server's, when it arrived. */
  minute: number;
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
  const idBytes = core.reusedBuffer('requestId');
  const results = core.call('describe_request', room, ours, theirs, state, idBytes);
  const { 0: length, 1: mode, 2: hasKey, 3: keyMinute, 4: minute } = results;
  try {
    const [a = 0, b = 0, c = 0, d = 0] = new Uint32Array(idBytes.buffer);
    const [server, caller] = [peerDescription(mode, ours), hasKey ? toHex(theirs) : undefined];
    const payload = copyOf(room.subarray(0, length));
    return { id: [a, b, c, d], keyMinute, minute, payload, server, caller, state };
  } finally {
    wipe(room, theirs);
  }
}

/** What a client can be told in place of a payload. `answer_request` has the same order. */
export const REFUSALS = ['failed', 'notAuthorized', 'alreadyRan'] as const;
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
