// A running server in C: native/server/service.h. Once it is closed, its methods do nothing.
import { allocate, type Bytes, copyOf, toHex, utf8, wipe } from '../shared/bytes.js';
import { microseconds } from '../shared/clock.js';
import { type ErrorCode, McTinyError } from '../shared/errors.js';
import { KeyView } from './cookie-keys.js';
import { type Argument, type Block, type Core, type Results, textIn } from './core.js';
import { type PeerDescription, peerDescription } from './keys.js';
import type { KeyMode } from './state-directory.js';

export interface ServiceSettings {
  /** Without it, the identities are supplied. */
  stateDir: string | undefined;
  /** The cookie keys are supplied too. */
  isSupplied: boolean;
  /** The cookie keys must die with the server, whatever its directory says. */
  runsOnce: boolean;
  requireHybrid: boolean;
  /** Whether `query` will be used. */
  hasChannels: boolean;
  /** If it `authorises` them, look-ups and reads come as requests, to be answered or refused. */
  files?: { store: string; maxRate: number | undefined; authorises: boolean } | undefined;
  /** Its host is an IP address. Other processes may listen on a port that is `shared`. */
  udp: { host: string; port: number; shared: boolean } | undefined;
}

/** The counters have the labels of mctiny-server's metrics. */
export interface ServiceStats {
  identities: number;
  cookieKeyAgeMs: number;
  /** Of the latest key. It counts manual steps too, so it is no time of day. */
  cookieKeyMinute: number;
  /** The directory's. */
  cookieKeyMode: KeyMode;
  stateDirectoryOk: boolean;
  answered: Record<string, number>;
  dropped: Record<string, number>;
  files?: { sentBytes: number; queries: Record<string, number> };
  /** By fingerprint. */
  identityUse: Record<string, { hellos: number; exchanges: number }>;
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
  /** A look-up or a read has only a `caller` and a `state`. */
  isForFiles: boolean;
  /** A `struct mct_waiting_request`. It begins with the peer, and ends with where it came from. */
  state: Bytes;
}

/** Known only where the addon's own socket took the request. */
export function senderOf(core: Core, state: Bytes): { address: string; port: number } | undefined {
  if (core.engine.name !== 'native') return undefined;
  const host = core.buffer('text');
  const [port] = core.call('request_sender', host, state);
  return port ? { address: textIn(host), port } : undefined;
}

/** What a client can be told in place of a payload. `service_answer` has the same order. */
export const REFUSALS = ['failed', 'notAuthorized', 'alreadyRan'] as const;
export type Answer = Uint8Array | (typeof REFUSALS)[number];

export type Warn = (warning: McTinyError) => void;

/** In the order of `enum mct_service_phase`. */
const PHASES = ['starting', 'running', 'ended'] as const;
/** In the order of `enum mct_note_kind`. After the first three, the server cannot go on. */
const NOTES = [
  'recovery',
  'warning',
  'store warning',
  'FILE_STORE',
  'STATE_DIRECTORY',
  'LISTEN_FAILED',
  'RANDOM_FAILED',
  'ENGINE_UNAVAILABLE',
] as const satisfies (ErrorCode | Lowercase<string>)[];

/** A slow request keeps its neighbours alive. In WASM each has its own, to take to another thread. */
const REQUESTS_PER_ALLOCATION = { native: 16, wasm: 1 };
const NO_BYTES = allocate(0);
const NO_RESULTS: Results = [0, 0, 0, 0, 0, 0, 0, 0];

export class Service {
  /** The addon runs it on threads. Without them, call `open`, and then `refresh` and `turn`. */
  readonly handle: Block;
  #failure: McTinyError | undefined;
  #roomForRequests = NO_BYTES;
  #closed = false;

  constructor(
    private readonly core: Core,
    settings: ServiceSettings,
    private readonly warn: Warn,
  ) {
    const { stateDir = '', isSupplied, runsOnce, requireHybrid, hasChannels } = settings;
    const { host = '', port = 0, shared = false } = settings.udp ?? {};
    const numbers = [isSupplied, runsOnce, requireHybrid, hasChannels, port, shared].map(Number);
    this.handle = core.engine.allocate(core.sizes.service);
    if (!this.#call('service_create', utf8(stateDir), utf8(host), ...numbers)[0]) {
      this.handle.free();
      throw new McTinyError('ENGINE_UNAVAILABLE', 'there is not enough memory');
    }
    const { store = '', maxRate = 0, authorises = false } = settings.files ?? {};
    this.#call('service_use_store', utf8(store), maxRate, Number(authorises));
  }

  /** `figures` may come from a service on another thread. */
  static describe(core: Core, figures: Uint8Array): ServiceStats {
    const text = core.buffer('text');
    core.call('describe_figures', text, figures);
    const stats = { ...JSON.parse(textIn(text)), identityUse: {} } as ServiceStats;
    const fingerprint = core.buffer('key');
    for (let at = 0; at < stats.identities; at++) {
      const [hellos, exchanges] = core.call('identity_use', fingerprint, figures, at);
      stats.identityUse[toHex(fingerprint)] = { hellos, exchanges };
    }
    return stats;
  }

  /** Why it has ended, or will not start. */
  get failure(): McTinyError {
    return this.#failure ?? new McTinyError('INTERNAL', 'The server stopped.');
  }

  /** Hears the notes. Call it first on being woken, so that later news wakes the caller again. */
  look(): (typeof PHASES)[number] {
    const text = this.core.reusedBuffer('text', 'note');
    while (!this.#closed) {
      const { 0: phase, 1: hasNote, 2: kind } = this.#call('service_look', text);
      if (!hasNote) return PHASES[phase] ?? 'ended';
      const note = NOTES[kind] ?? 'INTERNAL';
      if (note === 'warning') this.warn(new McTinyError('STATE_DIRECTORY', textIn(text)));
      else if (note === 'store warning') this.warn(new McTinyError('FILE_STORE', textIn(text)));
      else if (note !== 'recovery') this.#failure ??= new McTinyError(note, textIn(text));
    }
    return 'ended';
  }

  /** Of the socket that its threads have opened. */
  address(): { host: string; port: number } {
    const host = this.core.buffer('text');
    const [port] = this.#call('service_address', host);
    return { host: textIn(host), port };
  }

  /** Reads the identities. Nothing is answered before `refresh`. */
  open(): void {
    this.#demand('service_open');
  }

  /** Throws unless each secret key belongs to its public file. */
  check(): void {
    this.#demand('service_check');
  }

  /** Rereads the keys, and rotates them when due. Threads keep to the system's clocks instead. */
  refresh(wallMs = 0, steadyMs = 0): void {
    this.core.withSeed((keySeed) => {
      this.core.withSeed((loopSeed) => {
        this.#demand('service_refresh', keySeed, loopSeed, wallMs, steadyMs);
      });
    });
  }

  /** Answers a batch of queries. True if more may be waiting. */
  turn(wallMs: number): boolean {
    return this.#call('service_turn', wallMs)[0] !== 0;
  }

  /** What to read from the store. Once there is nothing, every reply waits for `nextReply`. */
  nextRead(): { path: string; offset: number; length: number } | undefined {
    const path = this.core.reusedBuffer('text', 'path');
    const [isDue, offset, length] = this.#call('service_next_read', path, microseconds());
    return isDue ? { path: textIn(path), offset, length } : undefined;
  }

  /** `error` is an `enum mct_file_error`. */
  finishRead(bytes: Uint8Array, error = 0): void {
    this.#call('service_finish_read', bytes, error, microseconds());
    this.look();
  }

  /** Copies in an array of `struct mctiny_identity`, for use from the next `refresh` on. */
  supplyIdentities(identities: Uint8Array): void {
    this.#demand('service_supply_identities', identities);
  }

  /** The same for a `Schedule`'s bytes, whose clock showed `nowMs` at `steadyMs`. */
  supplySchedule(schedule: Uint8Array, nowMs: number, steadyMs = 0): void {
    this.#call('service_supply_schedule', schedule, nowMs, steadyMs);
  }

  /** A copy, which the caller wipes. */
  view(): KeyView {
    const view = new KeyView(this.core);
    this.#call('service_view', view.bytes);
    return view;
  }

  /** Channels count from 1. As on a network, a datagram may be dropped under load. */
  query(channel: number, datagram: Uint8Array, returnAddress: Uint8Array = NO_BYTES): void {
    this.#call('service_query', datagram, returnAddress, channel);
  }

  /** `returnAddress` is only lent, until the next call. */
  nextReply(): { channel: number; datagram: Bytes; returnAddress: Bytes } | undefined {
    const room = this.core.reusedBuffer('datagram', 'reply');
    const address = this.core.reusedBuffer('returnAddress');
    const results = this.#call('service_next_reply', room, address);
    const { 0: channel, 1: length, 2: addressLength } = results;
    if (channel === 0) return undefined;
    const returnAddress = address.subarray(0, addressLength);
    return { channel, datagram: room.slice(0, length), returnAddress };
  }

  nextRequest(): IncomingRequest | undefined {
    const { core } = this;
    const size = core.sizes.request;
    if (this.#roomForRequests.length === 0)
      this.#roomForRequests = allocate(REQUESTS_PER_ALLOCATION[core.engine.name] * size);
    const state = this.#roomForRequests.subarray(0, size);
    const room = core.reusedBuffer('payload');
    const ours = core.reusedBuffer('key', 'fingerprint');
    const theirs = core.reusedBuffer('key', 'caller');
    const idBytes = core.reusedBuffer('requestId');
    const results = this.#call('service_next_request', state, room, ours, theirs, idBytes);
    const { 0: isThere, 1: length, 2: mode, 3: hasKey, 4: keyMinute, 5: minute } = results;
    const isForFiles = results[6] !== 0;
    if (!isThere) return undefined;
    this.#roomForRequests = this.#roomForRequests.subarray(size);
    try {
      const [a = 0, b = 0, c = 0, d = 0] = new Uint32Array(idBytes.buffer);
      const [server, caller] = [peerDescription(mode, ours), hasKey ? toHex(theirs) : undefined];
      const payload = copyOf(room.subarray(0, length));
      return { id: [a, b, c, d], keyMinute, minute, payload, server, caller, isForFiles, state };
    } finally {
      wipe(room, theirs);
    }
  }

  /** Wipes `state`. The reply waits for `nextReply` if the result is true, or else for `sendAnswers`. */
  answer(state: Uint8Array, answer: Answer): boolean {
    if (this.#closed) wipe(state);
    const isRefusal = typeof answer === 'string';
    const status = isRefusal ? 1 + REFUSALS.indexOf(answer) : 0;
    return this.#call('service_answer', state, isRefusal ? NO_BYTES : answer, status)[0] !== 0;
  }

  sendAnswers(): void {
    this.#call('service_send_answers');
  }

  /** Of a reply that the caller could not send. */
  countLoss(): void {
    this.#call('service_count_loss');
  }

  /** Writes them for `describe`, and gives a number that grows whenever the keys change. */
  figures(figures: Uint8Array): number {
    return this.#call('service_figures', figures)[0];
  }

  /** Its threads end soon, and wake the caller, whose `close` then need not wait for them. */
  stop(): void {
    this.#call('service_stop');
  }

  close(): void {
    this.#call('service_close');
    this.#closed = true;
    this.handle.free();
  }

  #call(name: string, ...args: Argument[]): Results {
    return this.#closed ? NO_RESULTS : this.core.call(name, this.handle, ...args);
  }

  #demand(name: string, ...args: Argument[]): void {
    const [succeeded] = this.#call(name, ...args);
    this.look();
    if (!succeeded && !this.#closed) throw this.failure;
  }
}
