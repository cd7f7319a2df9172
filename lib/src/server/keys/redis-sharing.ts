// One replica's part in sharing cookie keys. native/server/handover.h has the cryptography.
//
// The lease in Redis names the keys in force. Each second a replica that holds them renews it, serves
// those who wait, and tries for the turn to choose the next minute's key. Any other replica asks for
// them. When there is no lease, a replica with keys names its own, so a flush changes nothing.
import { Handover, Schedule } from '../../engine/cookie-keys.js';
import type { Core } from '../../engine/core.js';
import type { Warn } from '../../engine/service.js';
import { utf8 } from '../../shared/bytes.js';
import { invalidArgument, McTinyError, messageOf } from '../../shared/errors.js';
import { type Check, type OptionTable, readOptions } from '../../shared/options.js';
import { Deadline, NoAnswer, sleep } from '../../shared/waiting.js';
import { type Loop, steadyMs } from '../loop.js';
import type {
  CookieKeys,
  KeyStoreFault,
  KeyStoreStats,
  RedisClient,
  RedisCookieKeysOptions,
} from '../types.js';
import { Board, clientArgument, LEASE_MS, PATIENCE_MS } from './redis-board.js';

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
/** How far the loop's clock may be from Redis's. */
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

const prefix: Check<string> = (value, _, isGiven) => {
  if (!isGiven) return 'mctiny:';
  if (typeof value === 'string') return value;
  throw invalidArgument('prefix must be a string. Give it a value, or leave it out.');
};

const REDIS_OPTIONS = { prefix } satisfies OptionTable<RedisCookieKeysOptions>;

export class RedisStore implements CookieKeys {
  readonly store = 'redis';

  constructor(readonly openBoard: () => Board) {}
}

/** Lets replicas with one identity share their cookie keys. The client stays yours to close. */
export function redisCookieKeys(client: RedisClient, options?: RedisCookieKeysOptions): CookieKeys {
  const settings = readOptions(REDIS_OPTIONS, options);
  const checked = clientArgument(client);
  return new RedisStore(() => new Board(checked, settings.prefix));
}

export class Sharing {
  readonly #board: Board;
  readonly #handover: Handover;
  readonly #faults: KeyStoreStats['faults'] = { unreachable: 0, diverged: 0, rewound: 0 };
  #troubles = new Set<KeyStoreFault>();
  #request: { bytes: Uint8Array; minute: number; isPosted: boolean } | undefined;
  /** Whether the loop's keys came from Redis, on its present clock. */
  #hasJoined = false;
  /** The last minute whose key is known to be the other replicas' too. */
  #agreedUntil = 0;
  /** From the steady clock: to Redis's, to the loop's, and the least and most that Redis's may have. */
  #offsetMs = 0;
  #loopOffsetMs = 0;
  #leastOffsetMs = -Infinity;
  #mostOffsetMs = 0;
  /** Whether the lease last seen was for keys that nobody has granted to this replica. */
  #isUnserved = false;
  /** Why a round last failed, and since when all have. These times are on the steady clock. */
  #failure: unknown;
  #failingSince = Infinity;
  #mayFoundAt: number | undefined;
  #lastRoundAt = -Infinity;
  /** Since when the lease has named no key ahead of its minute. Only a fresh key can be ahead. */
  #awaitingFreshSince = Infinity;
  #nextRound: Deadline | undefined;
  #closed = false;

  /** `identities` is an array of `struct mctiny_identity`. Always close it. */
  constructor(
    store: RedisStore,
    private readonly core: Core,
    private readonly loop: Loop,
    identities: Uint8Array,
    private readonly warn: Warn,
  ) {
    this.#board = store.openBoard();
    this.#handover = new Handover(core, identities, utf8(this.#board.fullPrefix));
  }

  /**
   * A replica cannot tell whether Redis is down for all, or the others have chosen keys without it. So
   * any key that Redis has not confirmed is a problem. So is one that had to be derived from the last.
   */
  get problem(): string | undefined {
    // A late answer leaves the loop's clock behind those of the other replicas.
    if (this.#minuteAt(Math.max(this.#loopOffsetMs, this.#mostOffsetMs)) > this.#agreedUntil)
      return "its cookie keys may differ from the other replicas'";
    const isBlocked = steadyMs() - this.#awaitingFreshSince > FRESH_KEY_WAIT_MS;
    return isBlocked ? 'something in Redis keeps it from getting fresh cookie keys' : undefined;
  }

  stats(): KeyStoreStats {
    return { ok: this.#troubles.size === 0, faults: { ...this.#faults } };
  }

  /** A replica must not start on keys of its own, which would fail the other replicas' clients. */
  async join(): Promise<void> {
    const keepsNodeAlive = new Deadline(2 * JOIN_WAIT_MS, () => undefined);
    try {
      for (const startedAt = steadyMs(); ; await sleep(STARTING_ROUND_MS)) {
        await this.#tryRound();
        if (this.#hasJoined) break;
        const cause = this.#failure;
        if (this.#isUnreachable()) throw unreachable(cause);
        // A Redis that refuses only some commands fails only some rounds.
        if (steadyMs() - startedAt > JOIN_WAIT_MS)
          throw cause && !this.#isUnserved ? unreachable(cause) : prefixInUse();
      }
    } finally {
      keepsNodeAlive.cancel();
    }
    this.#awaitRound();
  }

  close(): void {
    this.#closed = true;
    this.#nextRound?.cancel();
    this.#board.close();
    this.#handover.free();
  }

  #minuteAt(offsetMs: number): number {
    return Math.floor((steadyMs() + offsetMs) / this.core.sizes.minuteMs);
  }

  #isUnreachable(): boolean {
    return steadyMs() - this.#failingSince > LEASE_MS;
  }

  #awaitRound(): void {
    const waitMs = ROUND_MS - ((steadyMs() + this.#offsetMs) % ROUND_MS) + ROUND_LAG_MS;
    const run = async (): Promise<void> => {
      await this.#tryRound();
      if (this.#closed) return;
      this.#awaitRound();
      this.#report();
    };
    this.#nextRound = new Deadline(waitMs, () => void run()).hold(false);
  }

  async #tryRound(): Promise<void> {
    const startedAt = steadyMs();
    try {
      // Even during an outage, so that no secret key outlives its request.
      this.#currentRequest();
      await this.#round();
      this.#failingSince = Infinity;
    } catch (cause) {
      // Silence may be this process's own, so it does not hide what kept a replica from starting.
      if (this.#hasJoined || !this.#failure || !(cause instanceof NoAnswer))
        this.#failure = cause ?? 'no reason given';
      // Any longer wait was this process's own freeze, not Redis's silence.
      const silentSince = Math.max(startedAt, steadyMs() - PATIENCE_MS);
      this.#failingSince = Math.min(this.#failingSince, silentSince);
      this.#mayFoundAt = undefined;
    }
    this.#lastRoundAt = steadyMs();
  }

  async #round(): Promise<void> {
    const board = this.#board;
    if (!(await this.#followClock())) return;
    const request = this.#currentRequest();
    if (!request.isPosted) await board.post('requests', request.bytes);
    request.isPosted = true;

    const lease = (await board.lease()) ?? (await this.#fillVacancy());
    if (!lease) return;
    if (!this.#holds(lease) && !(await this.#adopt(request.bytes, lease))) {
      await board.post('waiting', request.bytes);
      // If it goes any sooner, Redis was flushed, and its holders will write it again.
      this.#mayFoundAt = steadyMs() + (await board.leaseLeftMs());
      this.#isUnserved = true;
      return;
    }
    await board.renewLease();
    await this.#serveWaiting();
    if (this.#agreedUntil <= this.#minuteAt(this.#offsetMs)) await this.#chooseKeys('XX');
  }

  /** False if the time came too late to be of use, as it does to a process that was frozen. */
  async #followClock(): Promise<boolean> {
    const askedAt = steadyMs();
    const nowMs = await this.#board.nowMs();
    if (steadyMs() - askedAt > PATIENCE_MS) {
      this.#failure ??= new NoAnswer('its answer came too late');
      this.#mayFoundAt = undefined;
      return false;
    }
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
    const aMinuteBehind = this.#offsetMs - this.core.sizes.minuteMs;
    this.#leastOffsetMs = Math.max(this.#leastOffsetMs - DRIFT_MS, aMinuteBehind);
    if (this.#hasJoined && Math.abs(this.#offsetMs - this.#loopOffsetMs) > CLOCK_SLACK_MS)
      await this.#supply(this.#copyKeys());
    return true;
  }

  #currentRequest(): { bytes: Uint8Array; isPosted: boolean } {
    this.#checkOpen();
    const minute = this.#minuteAt(this.#offsetMs);
    if (!this.#request || Math.abs(minute - this.#request.minute) > 1) {
      const bytes = this.#handover.request(minute);
      this.#request = { bytes, minute, isPosted: false };
    }
    return this.#request;
  }

  /** The lease, if this replica has written one. */
  async #fillVacancy(): Promise<Uint8Array | undefined> {
    this.#isUnserved = false;
    const own = this.#copyKeys().useOnce((keys) => keys.lease());
    if (this.#hasJoined) return (await this.#board.writeLease(own, 'NX')) ? own : undefined;
    // The running replicas may have been frozen with this one, and need their time to come back.
    if (steadyMs() - this.#lastRoundAt > PATIENCE_MS) this.#mayFoundAt = undefined;
    this.#mayFoundAt ??= steadyMs() + EMPTY_WAIT_MS;
    if (steadyMs() >= this.#mayFoundAt) await this.#chooseKeys('NX');
    return undefined;
  }

  #holds(lease: Uint8Array): boolean {
    const { holds, differs, minute } = this.#copyKeys().useOnce((keys) => keys.compare(lease));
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
    const keys = grant && this.#handover.adopt(grant, lease);
    if (!keys) return false;
    this.#request = undefined;
    await this.#supply(keys);
    this.#hasJoined = true;
    this.#mayFoundAt = undefined;
    return this.#holds(lease);
  }

  async #serveWaiting(): Promise<void> {
    const requests = await this.#board.waiting();
    if (requests.length === 0) return;
    for (const [request, grant] of this.#copyKeys().useOnce((keys) =>
      this.#grant(keys, requests),
    )) {
      await this.#board.writeGrant(request, grant);
      await this.#board.stopWaiting(request);
    }
  }

  /** The winner keeps nothing, and opens its own grant in the next round, when the others do. */
  async #chooseKeys(condition: 'NX' | 'XX'): Promise<void> {
    const [board, minute] = [this.#board, this.#minuteAt(this.#offsetMs)];
    if (!(await board.winTurn(minute + 1))) return;
    const requests = [this.#currentRequest().bytes, ...(await board.takeRequests())];
    const { grants, lease } = this.#copyKeys().useOnce((keys) => {
      keys.propose(minute);
      return { grants: this.#grant(keys, requests), lease: keys.lease() };
    });
    for (const [request, grant] of grants) await board.writeGrant(request, grant);
    await board.writeLease(lease, condition);
  }

  #grant(keys: Schedule, requests: Uint8Array[]): [request: Uint8Array, grant: Uint8Array][] {
    const minute = this.#minuteAt(this.#offsetMs);
    return requests.flatMap((request) => {
      const grant = this.#handover.grant(keys, request, minute);
      return grant ? [[request, grant]] : [];
    });
  }

  /** The loop's keys as of now on Redis's clock, or none if it has not joined. The caller wipes them. */
  #copyKeys(): Schedule {
    this.#checkOpen();
    const keys = this.#hasJoined
      ? this.loop.withKeys((view) => view.schedule())
      : new Schedule(this.core);
    this.#hasJoined = keys.catchUp(this.#minuteAt(this.#offsetMs));
    return keys;
  }

  /** Wipes `keys`. */
  async #supply(keys: Schedule): Promise<void> {
    const offsetMs = this.#offsetMs;
    await keys.useOnce(({ bytes }) => this.loop.supplySchedule(bytes, steadyMs() + offsetMs));
    this.#loopOffsetMs = offsetMs;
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
    this.warn(new McTinyError('KEY_STORE', message, { reason: fault.toUpperCase() }));
  }
}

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
