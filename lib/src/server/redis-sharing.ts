// One replica's part in sharing cookie keys. native/server/handover.h has the cryptography.
//
// The lease in Redis names the keys in force. Each second a replica that holds them renews it, serves
// those who wait, and tries for the turn to choose the next minute's key. Any other replica asks for
// them. When there is no lease, a replica with keys names its own, so a flush changes nothing.
import type { Core } from '../engine/core.js';
import type { Block } from '../engine/engine.js';
import { utf8, wipe } from '../shared/bytes.js';
import { clearTimeout, holdTimer, setTimeout } from '../shared/clock.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import type { KeyTable } from './backend.js';
import type { KeyStoreFault, KeyStoreStats } from './deployment-types.js';
import { Board, LEASE_MS } from './redis-board.js';
import { PATIENCE_MS, type RedisLink } from './redis-link.js';
import { steadyMs } from './time.js';
import * as operations from '../engine/operations/handover.js';

/**
 * Replicas read Redis at the same instants of its clock. So when it fails, they have all seen the same
 * keys, and derive the same next ones.
 */
const ROUND_MS = 1000;
const ROUND_LAG_MS = 20;
const STARTING_ROUND_MS = 100;
/** An empty Redis may have just been restarted. Running replicas are back within this time. */
const EMPTY_WAIT_MS = PATIENCE_MS + 2 * ROUND_MS;
/** Time to reach Redis, for a dead fleet's lease to lapse, and for a new one to begin. */
const JOIN_WAIT_MS = 3 * LEASE_MS;
/** How far the table's clock may be from Redis's. */
const CLOCK_SLACK_MS = 200;
/** What Redis's clock may lose in a round without ever counting as set back. */
const DRIFT_MS = 10;

/** The next minute's key is chosen within seconds, even if the first replica to try dies. */
const FRESH_KEY_WAIT_MS = 2 * LEASE_MS;

const CONSEQUENCES: Record<KeyStoreFault, string> = {
  unreachable: 'Until it is back, each cookie key is derived from the last.',
  diverged: 'It serves on, and fails its health check until it has rejoined.',
  rewound: 'The replicas start again with new cookie keys, which ends every session.',
};

export interface Replica {
  core: Core;
  /** An array of `struct mctiny_identity`. */
  identities: Uint8Array;
  table: KeyTable;
  warn(warning: McTinyError): void;
}

export class Sharing {
  readonly #core: Core;
  readonly #board: Board;
  readonly #handover: Block;
  readonly #faults: KeyStoreStats['faults'] = { unreachable: 0, diverged: 0, rewound: 0 };
  #troubles = new Set<KeyStoreFault>();
  #request: { bytes: Uint8Array; minute: number; isPosted: boolean } | undefined;
  /** Whether the table's keys came from Redis, on its present clock. */
  #hasJoined = false;
  /** The last minute whose key is known to be the other replicas' too. */
  #agreedUntil = 0;
  /** From the steady clock: to Redis's, to the table's, and the least and most that Redis's may have. */
  #offsetMs = 0;
  #tableOffsetMs = 0;
  #leastOffsetMs = -Infinity;
  #mostOffsetMs = 0;
  /** On the steady clock. */
  #answeredAt = steadyMs();
  #mayFoundAt: number | undefined;
  /** Since when the lease has named no key ahead of its minute. Only a fresh key can be ahead. */
  #awaitingFreshSince = Infinity;
  #failure: unknown;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #closed = false;

  /** `boundPrefix` is `prefix` as Redis sees it. Always close it. */
  constructor(
    private readonly replica: Replica,
    private readonly link: RedisLink,
    prefix: string,
    boundPrefix: string,
  ) {
    this.#core = replica.core;
    this.#board = new Board(link, prefix);
    this.#handover = operations.startHandover(this.#core, replica.identities, utf8(boundPrefix));
  }

  /**
   * A replica cannot tell whether Redis is down for all, or the others have chosen keys without it. So
   * any key that Redis has not confirmed is a problem. So is one that had to be derived from the last.
   */
  get problem(): string | undefined {
    // A late answer leaves the table's clock behind those of the other replicas.
    if (this.#minuteAt(Math.max(this.#tableOffsetMs, this.#mostOffsetMs)) > this.#agreedUntil)
      return "its cookie keys may differ from the other replicas'";
    const isBlocked = steadyMs() - this.#awaitingFreshSince > FRESH_KEY_WAIT_MS;
    return isBlocked ? 'something in Redis keeps it from getting fresh cookie keys' : undefined;
  }

  stats(): KeyStoreStats {
    return { ok: this.#troubles.size === 0, faults: { ...this.#faults } };
  }

  /** A replica must not start on keys of its own, which would fail the other replicas' clients. */
  async join(): Promise<void> {
    const keepsNodeAlive = setTimeout(() => undefined, 2 * JOIN_WAIT_MS);
    let latest = { failure: undefined as unknown, at: -Infinity };
    try {
      for (const startedAt = steadyMs(); ;) {
        await this.#tryRound();
        if (this.#hasJoined) break;
        if (this.#isUnreachable()) throw unreachable(this.#failure);
        // A Redis that refuses only some commands fails only some rounds.
        if (this.#failure) latest = { failure: this.#failure, at: steadyMs() };
        if (steadyMs() - startedAt > JOIN_WAIT_MS)
          throw steadyMs() - latest.at < LEASE_MS ? unreachable(latest.failure) : prefixInUse();
        await pause(STARTING_ROUND_MS);
      }
    } finally {
      clearTimeout(keepsNodeAlive);
    }
    this.#awaitRound();
  }

  close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    this.link.close();
    this.#handover.free();
    return Promise.resolve();
  }

  #minuteAt(offsetMs: number): number {
    return Math.floor((steadyMs() + offsetMs) / this.#core.sizes.minuteMs);
  }

  #isUnreachable(): boolean {
    return this.#failure !== undefined && steadyMs() - this.#answeredAt > LEASE_MS;
  }

  #awaitRound(): void {
    const waitMs = ROUND_MS - ((steadyMs() + this.#offsetMs) % ROUND_MS) + ROUND_LAG_MS;
    const run = async (): Promise<void> => {
      await this.#tryRound();
      if (this.#closed) return;
      this.#awaitRound();
      this.#report();
    };
    this.#timer = setTimeout(() => void run(), waitMs);
    holdTimer(this.#timer, false);
  }

  async #tryRound(): Promise<void> {
    try {
      // Even during an outage, so that no secret key outlives its request.
      this.#currentRequest();
      await this.#round();
      this.#answeredAt = steadyMs();
      this.#failure = undefined;
    } catch (error) {
      // Any longer wait for a first failure was this process's own freeze, not Redis's silence.
      if (this.#failure === undefined)
        this.#answeredAt = Math.max(this.#answeredAt, steadyMs() - ROUND_MS - PATIENCE_MS);
      this.#failure = error ?? 'no reason given';
      this.#mayFoundAt = undefined;
    }
  }

  async #round(): Promise<void> {
    const board = this.#board;
    await this.#followClock();
    const request = this.#currentRequest();
    if (!request.isPosted) await board.post('requests', request.bytes);
    request.isPosted = true;

    const lease = (await board.lease()) ?? (await this.#fillVacancy());
    if (!lease) return;
    if (!this.#holds(lease) && !(await this.#adopt(request.bytes, lease))) {
      await board.post('waiting', request.bytes);
      // If it goes any sooner, Redis was flushed, and its holders will write it again.
      this.#mayFoundAt = steadyMs() + (await board.leaseLeftMs());
      return;
    }
    await board.renewLease();
    await this.#serveWaiting();
    if (this.#agreedUntil <= this.#minuteAt(this.#offsetMs)) await this.#chooseKeys('XX');
  }

  async #followClock(): Promise<void> {
    const askedAt = steadyMs();
    const nowMs = await this.#board.nowMs();
    // A process that was frozen gets its answer before its timer.
    if (steadyMs() - askedAt > PATIENCE_MS) throw new Error('its answer came too late');
    this.#offsetMs = nowMs - steadyMs();
    this.#mostOffsetMs = nowMs - askedAt;
    // Following it would keep a key in use, or put an old one back in use.
    if (this.#offsetMs < this.#leastOffsetMs) {
      if (this.#hasJoined) this.#warn('rewound', "Redis's clock has gone back by over a minute.");
      this.#hasJoined = false;
      this.#leastOffsetMs = -Infinity;
      // Other replicas may have new keys before this one does.
      this.#agreedUntil = 0;
      this.#request = this.#mayFoundAt = undefined;
    }
    const aMinuteBehind = this.#offsetMs - this.#core.sizes.minuteMs;
    this.#leastOffsetMs = Math.max(this.#leastOffsetMs - DRIFT_MS, aMinuteBehind);
    if (this.#hasJoined && Math.abs(this.#offsetMs - this.#tableOffsetMs) > CLOCK_SLACK_MS)
      await this.#supply(this.#copyKeys());
  }

  #currentRequest(): { bytes: Uint8Array; isPosted: boolean } {
    this.#checkOpen();
    const minute = this.#minuteAt(this.#offsetMs);
    if (!this.#request || Math.abs(minute - this.#request.minute) > 1) {
      const bytes = operations.requestKeys(this.#core, this.#handover, minute);
      this.#request = { bytes, minute, isPosted: false };
    }
    return this.#request;
  }

  /** The lease, if this replica has written one. */
  async #fillVacancy(): Promise<Uint8Array | undefined> {
    const own = this.#withKeys((keys) => operations.nameKeys(this.#core, keys));
    if (this.#hasJoined) return (await this.#board.writeLease(own, 'NX')) ? own : undefined;
    this.#mayFoundAt ??= steadyMs() + EMPTY_WAIT_MS;
    if (steadyMs() >= this.#mayFoundAt) await this.#chooseKeys('NX');
    return undefined;
  }

  #holds(lease: Uint8Array): boolean {
    const { holds, differs, minute } = this.#withKeys((keys) =>
      operations.compareKeys(this.#core, keys, lease),
    );
    const now = this.#minuteAt(this.#offsetMs);
    if (!holds || !this.#hasJoined) {
      // An older lease is left over from a replica that was frozen, and is about to lapse.
      if (differs && minute >= now) this.#agreedUntil = 0;
      return false;
    }
    this.#agreedUntil = minute;
    this.#awaitingFreshSince =
      minute > now ? Infinity : Math.min(this.#awaitingFreshSince, steadyMs());
    return true;
  }

  async #adopt(request: Uint8Array, lease: Uint8Array): Promise<boolean> {
    const grant = await this.#board.grantFor(request);
    this.#checkOpen();
    const keys = this.#core.buffer('schedule');
    if (!grant || !operations.adoptKeys(this.#core, keys, this.#handover, grant, lease))
      return false;
    this.#request = undefined;
    await this.#supply(keys);
    this.#hasJoined = true;
    this.#mayFoundAt = undefined;
    return this.#holds(lease);
  }

  async #serveWaiting(): Promise<void> {
    const requests = await this.#board.waiting();
    if (requests.length === 0) return;
    for (const [request, grant] of this.#withKeys((keys) => this.#grant(keys, requests))) {
      await this.#board.writeGrant(request, grant);
      await this.#board.stopWaiting(request);
    }
  }

  /** The winner keeps nothing, and opens its own grant in the next round, when the others do. */
  async #chooseKeys(condition: 'NX' | 'XX'): Promise<void> {
    const [board, minute] = [this.#board, this.#minuteAt(this.#offsetMs)];
    if (!(await board.winTurn(minute + 1))) return;
    const requests = [this.#currentRequest().bytes, ...(await board.takeRequests())];
    const { grants, lease } = this.#withKeys((keys) => {
      operations.proposeKeys(this.#core, keys, minute);
      return { grants: this.#grant(keys, requests), lease: operations.nameKeys(this.#core, keys) };
    });
    for (const [request, grant] of grants) await board.writeGrant(request, grant);
    await board.writeLease(lease, condition);
  }

  #grant(keys: Uint8Array, requests: Uint8Array[]): [request: Uint8Array, grant: Uint8Array][] {
    const minute = this.#minuteAt(this.#offsetMs);
    return requests.flatMap((request) => {
      const grant = operations.grantKeys(this.#core, this.#handover, keys, request, minute);
      return grant ? [[request, grant]] : [];
    });
  }

  /** The table's keys as of now on Redis's clock, or none if it has not joined. The caller wipes them. */
  #copyKeys(): Uint8Array {
    this.#checkOpen();
    const keys = this.#core.buffer('schedule');
    if (this.#hasJoined)
      this.replica.table.withSchedule((schedule) => {
        keys.set(schedule);
      });
    this.#hasJoined = operations.catchUp(this.#core, keys, this.#minuteAt(this.#offsetMs));
    return keys;
  }

  #withKeys<T>(use: (keys: Uint8Array) => T): T {
    const keys = this.#copyKeys();
    try {
      return use(keys);
    } finally {
      wipe(keys);
    }
  }

  /** Wipes `keys`. */
  async #supply(keys: Uint8Array): Promise<void> {
    const offsetMs = this.#offsetMs;
    try {
      await this.replica.table.supplySchedule(keys, steadyMs() + offsetMs);
      this.#tableOffsetMs = offsetMs;
    } finally {
      wipe(keys);
    }
  }

  /** A round that was under way stops at its next step. */
  #checkOpen(): void {
    if (this.#closed) throw new Error('the server has closed');
  }

  /** Each trouble once, when it starts. */
  #report(): void {
    const troubles = new Map<KeyStoreFault, string>();
    if (this.#isUnreachable())
      troubles.set('unreachable', `Redis is out of reach: ${messageOf(this.#failure)}.`);
    const { problem } = this;
    if (problem) troubles.set('diverged', `This replica is out of step: ${problem}.`);
    for (const [fault, sentence] of troubles)
      if (!this.#troubles.has(fault)) this.#warn(fault, sentence);
    this.#troubles = new Set(troubles.keys());
  }

  #warn(fault: KeyStoreFault, sentence: string): void {
    this.#faults[fault]++;
    const message = `${sentence} ${CONSEQUENCES[fault]}`;
    this.replica.warn(new McTinyError('KEY_STORE', message, { reason: fault.toUpperCase() }));
  }
}

const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

function unreachable(cause: unknown): McTinyError {
  const message = `Cannot get the cookie keys from Redis: ${messageOf(cause)}.`;
  return new McTinyError('KEY_STORE', message, { cause, reason: 'UNREACHABLE' });
}

function prefixInUse(): McTinyError {
  const message =
    'The replicas that use this prefix in Redis have no identity in common with this one. ' +
    'Give each service a prefix of its own. To replace an identity, first deploy both together.';
  return new McTinyError('KEY_STORE', message, { reason: 'PREFIX_IN_USE' });
}
