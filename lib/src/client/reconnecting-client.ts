// Keeps one live session for a client's calls: made at first use, and replaced when old or dead.
import { performance } from '../shared/clock.js';
import { diagnose } from '../shared/diagnostics.js';
import {
  abortError,
  type Cause,
  causeOf,
  type ErrorCode,
  hasCode,
  mayHaveRunError,
  McTinyError,
  timeoutError,
  unknownOutcome,
} from '../shared/errors.js';
import { Deadline, sleep } from '../shared/waiting.js';
import { PublicSession } from './public-session.js';
import type { LiveSession } from './session.js';
import type { Sessions } from './session-source.js';
import { otherKeysCause, requestCause } from './timeouts.js';

/**
 * An exchange is begun afresh, with names resolved again, after this long without a reply. With
 * the first back-off, a replica that dies midway costs two seconds.
 */
const FIRST_PATIENCE_MS = 1800;
const FIRST_BACK_OFF_MS = 100;
const MAX_BACK_OFF_MS = 5000;
/** About ten pings go beside an exchange, so that loss alone does not condemn a session. */
const REPLIES_PER_PING = 100;
/** Thousands of calls may be waiting, so they do not hear of every reply. */
const PROGRESS_INTERVAL_MS = 16;
/** A new exchange ends what a thief of the old keys could read. */
const MAX_AGE_MS = 60 * 60_000;
/** A ticket lasts for at least seven minutes. The rest is time to use it. */
export const FRESH_TICKET_MS = 6 * 60_000;

const UNREACHABLE: readonly ErrorCode[] = ['ADDRESS_NOT_FOUND', 'RELAY_UNREACHABLE'];
const DEAD_SESSION: readonly unknown[] = ['SESSION_EXPIRED', 'UNKNOWN_TICKET'];

export interface CallOptions {
  signal?: AbortSignal | undefined;
  /** A deadline for the whole call. Without one, it ends when nothing progresses. */
  timeoutMs?: number | undefined;
  /** Whether it is a request: its session may fall silent, and its error says if it may have run. */
  isRequest?: boolean;
  /** Whether it needs the session's own ticket, which no request renews. */
  needsTicket?: boolean;
}

/**
 * Its signal fires once the call has ended some other way. `mayHaveRun` is what its error said on an
 * earlier session. A long action reports its `progress`, which puts off its timeout.
 */
export type Action<T> = (
  lease: Lease,
  signal: AbortSignal,
  mayHaveRun: boolean,
  progress: () => void,
) => Promise<T>;

interface PendingCall {
  readonly options: CallOptions;
  /** The session that it is running on. */
  lease: Lease | undefined;
  start(lease: Lease): void;
  /** Only an exchange that gets further than the earlier ones is progress. */
  progress(answered: number): void;
  fail(error: unknown): void;
}

/** One of the client's sessions, and the calls that are using it. */
class Lease {
  readonly handle: PublicSession;
  calls = 0;
  requests = 0;
  /** Once this has fired it takes no new calls, and closes after the last. */
  readonly retired = new AbortController();
  /** The server will not open its ticket. */
  isRefused = false;
  /** Since it last fell silent, a new exchange has worked. */
  isAbandoned = false;
  idle: Deadline | undefined;

  constructor(readonly session: LiveSession) {
    this.handle = new PublicSession(session);
  }

  /** Whether requests wait in silence, and only a new exchange can show if the session is dead. */
  get isInDoubt(): boolean {
    return this.session.silence.silent && this.requests > 0 && !this.isAbandoned;
  }

  isUsable(needsTicket = false): boolean {
    const { started, lastAnswer } = this.session.silence.dates;
    return (
      !this.retired.signal.aborted &&
      this.session.isOpen &&
      Date.now() - lastAnswer < FRESH_TICKET_MS &&
      Date.now() - started < (needsTicket ? FRESH_TICKET_MS : MAX_AGE_MS)
    );
  }
}

export class ReconnectingClient {
  readonly #calls = new Set<PendingCall>();
  readonly #withoutSession = new Set<PendingCall>();
  readonly #leases = new Set<Lease>();
  /** Those that have been silent since the present exchange got its first reply. */
  readonly #suspects = new Set<Lease>();
  #current: Lease | undefined;
  #replacing: AbortController | undefined;
  /** Since a session last did any work: failed exchanges, and sessions that were never answered. */
  #failures = 0;
  #lastFailure: Cause | undefined;
  #closed = false;

  constructor(
    private readonly source: Sessions,
    private readonly timeoutMs: number,
  ) {}

  /** Runs `action` on a live session, and again on the next if that one proves to be dead. */
  use<T>(action: Action<T>, options: CallOptions): Promise<T> {
    if (this.#closed) return Promise.reject(new McTinyError('CLOSED', 'The client is closed.'));
    const { signal, timeoutMs = this.timeoutMs, isRequest = false } = options;
    if (signal?.aborted) return Promise.reject(abortError(signal));

    return new Promise((resolve, reject) => {
      const ended = new AbortController();
      let [furthest, mayHaveRun] = [0, false];
      let failure: { error: unknown } | undefined;
      const end = (): void => {
        if (!this.#calls.delete(call)) return;
        this.#withoutSession.delete(call);
        deadline.cancel();
        if (call.lease) ended.abort();
      };
      const rejectWith = (error: unknown, session?: LiveSession): void => {
        const isLost = hasCode(error, 'TIMEOUT') && session?.silence.silent && !session.replayable;
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- onProgress may have thrown anything
        reject(mayHaveRun ? (isLost ? unknownOutcome : mayHaveRunError)(error) : error);
      };
      const progress = (): void => {
        furthest = 0;
        deadline.extend(timeoutMs);
      };
      const run = async (lease: Lease): Promise<void> => {
        try {
          resolve(
            await this.#hold(lease, isRequest, () =>
              action(lease, ended.signal, mayHaveRun, progress),
            ),
          );
          call.lease = undefined;
          end();
        } catch (error) {
          call.lease = undefined;
          mayHaveRun ||= error instanceof McTinyError && error.mayHaveRun === true;
          const isDead = this.#provesDead(lease, error);
          if (failure) rejectWith(failure.error, lease.session);
          else if (isDead) {
            diagnose('retry', { type: 'call', server: this.source.settings.serverName, error });
            this.#assign(call);
          } else call.fail(error);
        }
        this.#review();
      };
      const call: PendingCall = {
        options,
        lease: undefined,
        start: (lease) => void run((call.lease = lease)),
        progress(answered) {
          if (answered <= furthest || options.timeoutMs !== undefined) return;
          furthest = answered;
          deadline.extend(timeoutMs);
        },
        fail: (error) => {
          failure = { error };
          // Only its session knows whether a request was sent, and says so once it is aborted.
          if (!isRequest || !call.lease) rejectWith(error);
          end();
          this.#review();
        },
      };
      const giveUp = (aborted?: AbortSignal): void => {
        call.fail(aborted ? abortError(aborted) : timeoutError(timeoutMs, this.#causeFor(call)));
      };
      const deadline = new Deadline(timeoutMs, giveUp, signal);
      this.#calls.add(call);
      this.#assign(call);
      this.#review();
    });
  }

  close(): void {
    this.#closed = true;
    const error = new McTinyError('CLOSED', 'The client was closed before the call finished.');
    for (const call of this.#calls) call.fail(error);
    for (const lease of this.#leases) this.#drop(lease);
  }

  /** Keeps the session open until `action` settles. */
  async #hold<T>(lease: Lease, isRequest: boolean, action: () => Promise<T>): Promise<T> {
    lease.calls++;
    if (isRequest) lease.requests++;
    try {
      return await action();
    } finally {
      if (isRequest) lease.requests--;
      if (--lease.calls === 0 && lease.retired.signal.aborted) this.#drop(lease);
    }
  }

  #retire(lease: Lease): void {
    lease.retired.abort();
    if (lease.calls === 0) this.#drop(lease);
  }

  /** So a client that is dropped unclosed still wipes its keys. */
  #retireWhenIdle(lease: Lease): void {
    lease.idle = new Deadline(FRESH_TICKET_MS, () => {
      if (lease.isUsable()) this.#retireWhenIdle(lease);
      else this.#retire(lease);
    }).hold(false);
  }

  #drop(lease: Lease): void {
    this.#leases.delete(lease);
    lease.retired.abort();
    lease.idle?.cancel();
    lease.handle.close();
  }

  #assign(call: PendingCall): void {
    const current = this.#current;
    if (current?.isUsable(call.options.needsTicket)) {
      this.#withoutSession.delete(call);
      call.start(current);
    } else {
      this.#withoutSession.add(call);
    }
  }

  #needsSession({ lease, options }: PendingCall): boolean {
    return !lease || (lease.isInDoubt && options.isRequest === true);
  }

  #provesDead(lease: Lease, error: unknown): boolean {
    const dead =
      hasCode(error, ...UNREACHABLE) ||
      (error instanceof McTinyError && DEAD_SESSION.includes(error.reason));
    lease.isRefused ||= dead;
    if (dead) this.#retire(lease);
    return dead;
  }

  /** An exchange is under way exactly while some call needs one. */
  #review(): void {
    let needed = this.#withoutSession.size > 0;
    for (const lease of this.#leases) needed ||= lease.isInDoubt && !this.#closed;
    if (needed && !this.#replacing) {
      void this.#replace((this.#replacing = new AbortController()).signal);
    } else if (!needed) {
      this.#replacing?.abort();
      this.#replacing = undefined;
    }
  }

  async #replace(signal: AbortSignal): Promise<void> {
    const old = this.#current?.session.silence;
    if (old?.everHeard) [this.#failures, this.#lastFailure] = [0, undefined];
    // A server made that session, and then one would not open its ticket.
    const unheeded =
      old && !old.everHeard && !old.isResumed && (old.silent || this.#current?.isRefused);
    if (unheeded) this.#failures++;

    while (!signal.aborted) {
      try {
        if (this.#failures > 0) await sleep(backOffMs(this.#failures), signal);
        signal.throwIfAborted();
        const session = (await this.source.resume()) ?? (await this.#connect(signal));
        this.#lastFailure = unheeded ? otherKeysCause(old.serverName) : undefined;
        this.#adopt(new Lease(session));
      } catch (error) {
        // eslint-disable-next-line @typescript-eslint/no-unnecessary-condition -- it may fire during an await
        if (!signal.aborted) this.#noteFailure(error);
      }
    }
  }

  /** The hello goes beside the old session's pings. If those are answered, it is abandoned. */
  #connect(signal: AbortSignal): Promise<LiveSession> {
    let [pings, toldAt] = [0, -Infinity];
    this.#suspects.clear();
    const patienceMs = Math.min(FIRST_PATIENCE_MS * 2 ** this.#failures, (this.timeoutMs + 1) / 2);
    const onReplies = (answered: number): void => {
      if (pings === 0)
        for (const lease of this.#leases)
          if (lease.session.silence.silent) this.#suspects.add(lease);
      if (answered > pings * REPLIES_PER_PING) {
        for (const lease of this.#suspects) lease.session.ping();
        pings++;
      }
      if (performance.now() - toldAt < PROGRESS_INTERVAL_MS) return;
      toldAt = performance.now();
      for (const call of this.#calls) if (this.#needsSession(call)) call.progress(answered);
    };
    return this.source.connect(signal, patienceMs, onReplies);
  }

  #adopt(lease: Lease): void {
    if (this.#closed) {
      this.#drop(lease);
      return;
    }
    if (this.#current?.isRefused || this.#current?.session.silence.silent)
      diagnose('failover', { type: 'session', server: this.source.settings.serverName });
    if (this.#current) this.#retire(this.#current);
    this.#current = lease;
    this.#leases.add(lease);
    this.#retireWhenIdle(lease);
    lease.session.silence.onChange = () => {
      lease.isAbandoned = false;
      this.#suspects.delete(lease);
      this.#review();
    };
    this.#replacing?.abort();
    this.#replacing = undefined;
    for (const suspect of this.#suspects) {
      suspect.isAbandoned = true;
      suspect.session.abandon();
    }
    this.#suspects.clear();
    for (const call of [...this.#withoutSession]) this.#assign(call);
    this.#review();
  }

  /** An address that has never worked is more likely mistyped than moving. */
  #noteFailure(error: unknown): void {
    if (hasCode(error, 'TIMEOUT') || (this.#current && isOutage(error))) {
      this.#failures++;
      diagnose('retry', { type: 'exchange', server: this.source.settings.serverName, error });
      this.#lastFailure = causeOf(error);
    } else {
      // A request takes a moment to end, and the next attempt must not spin until then.
      this.#failures ||= 1;
      for (const call of this.#calls) if (this.#needsSession(call)) call.fail(error);
    }
  }

  #causeFor({ lease, options }: PendingCall): Cause {
    const silence = lease?.session.silence;
    if (this.#lastFailure && !(silence?.everHeard && !silence.silent)) return this.#lastFailure;
    if (lease) {
      const isQueued =
        options.isRequest === true && lease.requests > lease.session.core.sizes.requests;
      return requestCause(lease.session.silence, isQueued);
    }
    const { isDownloadingKey, settings } = this.source;
    const work = isDownloadingKey ? "download of the server's key from" : 'exchange with';
    return { text: `The ${work} ${settings.serverName} was still under way.` };
  }
}

function isOutage(error: unknown): error is McTinyError {
  if (!(error instanceof McTinyError)) return false;
  return UNREACHABLE.includes(error.code) || error.reason === 'NO_FINGERPRINT';
}

/** With full jitter, so that the clients of a restarted server do not return as one. */
function backOffMs(failures: number): number {
  return Math.random() * Math.min(FIRST_BACK_OFF_MS * 2 ** failures, MAX_BACK_OFF_MS);
}
