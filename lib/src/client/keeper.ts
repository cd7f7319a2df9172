// Keeps one live session for a client's calls: made at first use, and replaced when old or dead.
import { clearTimeout, performance, setTimeout } from '../shared/clock.js';
import {
  abortError,
  type Cause,
  type ErrorCode,
  McTinyError,
  timeoutError,
} from '../shared/errors.js';
import { onAbort } from '../shared/waiting.js';
import { mayHaveRunError, saysMayHaveRun, unknownOutcome } from './fate.js';
import type { Lease } from './lease.js';
import { otherKeysCause, queuedCause } from './timeouts.js';

/**
 * An exchange is begun afresh, with names resolved again, after this long without a reply. With
 * the first back-off, a replica that dies midway costs two seconds.
 */
const FIRST_PATIENCE_MS = 1800;
const FIRST_BACK_OFF_MS = 100;
const MAX_BACK_OFF_MS = 5000;
/** About ten pings go beside an exchange, so that loss alone does not condemn a session. */
const REPLIES_PER_PING = 100;

const UNREACHABLE: readonly ErrorCode[] = ['ADDRESS_NOT_FOUND', 'RELAY_UNREACHABLE'];
const DEAD_SESSION: readonly unknown[] = ['SESSION_EXPIRED', 'UNKNOWN_TICKET'];

export interface Attempt {
  signal: AbortSignal;
  /** How long the server may stay silent. */
  patienceMs: number;
  onReplies: (answered: number) => void;
}

export interface SessionSource {
  readonly serverName: string;
  readonly isDownloadingKey: boolean;
  /** The session that the client was given, the first time that it is asked for. */
  resume(): Promise<Lease | undefined>;
  connect(attempt: Attempt): Promise<Lease>;
}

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
 * earlier session.
 */
export type Action<T> = (lease: Lease, signal: AbortSignal, mayHaveRun: boolean) => Promise<T>;

interface Call {
  readonly options: CallOptions;
  /** The session that it is running on. */
  lease: Lease | undefined;
  start(lease: Lease): void;
  /** Only an exchange that gets further than the earlier ones is progress. */
  progress(answered: number): void;
  fail(error: unknown): void;
}

const hasCode = (error: unknown, codes: readonly ErrorCode[]): error is McTinyError =>
  error instanceof McTinyError && codes.includes(error.code);

export class SessionKeeper {
  readonly #calls = new Set<Call>();
  readonly #withoutSession = new Set<Call>();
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
    private readonly source: SessionSource,
    private readonly timeoutMs: number,
  ) {}

  /** Runs `action` on a live session, and again on the next if that one proves to be dead. */
  use<T>(action: Action<T>, options: CallOptions): Promise<T> {
    if (this.#closed) return Promise.reject(new McTinyError('CLOSED', 'The client is closed.'));
    const { signal, timeoutMs = this.timeoutMs, isRequest = false } = options;
    if (signal?.aborted) return Promise.reject(abortError(signal));

    return new Promise((resolve, reject) => {
      const ended = new AbortController();
      let [furthest, progressAt, mayHaveRun] = [0, performance.now(), false];
      let failure: { error: unknown } | undefined;
      const end = (): void => {
        if (!this.#calls.delete(call)) return;
        this.#withoutSession.delete(call);
        clearTimeout(timer);
        forgetSignal();
        if (call.lease) ended.abort();
      };
      const rejectWith = (error: unknown, lease?: Lease): void => {
        const isLost = hasCode(error, ['TIMEOUT']) && lease?.silent && !lease.replayable;
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- onProgress may have thrown anything
        reject(mayHaveRun ? (isLost ? unknownOutcome : mayHaveRunError)(error) : error);
      };
      const run = async (lease: Lease): Promise<void> => {
        try {
          resolve(await lease.hold(() => action(lease, ended.signal, mayHaveRun), isRequest));
          call.lease = undefined;
          end();
        } catch (error) {
          call.lease = undefined;
          mayHaveRun ||= saysMayHaveRun(error);
          const isDead = this.#provesDead(lease, error);
          if (failure) rejectWith(failure.error, lease);
          else if (isDead) this.#assign(call);
          else call.fail(error);
        }
        this.#review();
      };
      const call: Call = {
        options,
        lease: undefined,
        start: (lease) => void run((call.lease = lease)),
        progress(answered) {
          if (answered > furthest && options.timeoutMs === undefined)
            [furthest, progressAt] = [answered, performance.now()];
        },
        fail: (error) => {
          failure = { error };
          // Only its session knows whether a request was sent, and says so once it is aborted.
          if (!isRequest || !call.lease) rejectWith(error);
          end();
          this.#review();
        },
      };
      const watchClock = (): void => {
        const leftMs = progressAt + timeoutMs - performance.now();
        if (leftMs > 0) timer = setTimeout(watchClock, leftMs);
        else call.fail(timeoutError(timeoutMs, this.#causeFor(call)));
      };
      let timer = setTimeout(watchClock, timeoutMs);
      const forgetSignal = onAbort(signal, () => {
        if (signal) call.fail(abortError(signal));
      });
      this.#calls.add(call);
      this.#assign(call);
      this.#review();
    });
  }

  close(): void {
    this.#closed = true;
    const error = new McTinyError('CLOSED', 'The client was closed before the call finished.');
    for (const call of this.#calls) call.fail(error);
    for (const lease of this.#leases) lease.close();
  }

  #assign(call: Call): void {
    const current = this.#current;
    if (current?.isUsable(call.options.needsTicket ?? false)) {
      this.#withoutSession.delete(call);
      call.start(current);
    } else {
      this.#withoutSession.add(call);
    }
  }

  #needsSession({ lease, options }: Call): boolean {
    return !lease || (lease.isInDoubt && options.isRequest === true);
  }

  #provesDead(lease: Lease, error: unknown): boolean {
    const dead =
      hasCode(error, UNREACHABLE) ||
      (error instanceof McTinyError && DEAD_SESSION.includes(error.reason));
    if (dead) lease.refuse();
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
    const old = this.#current;
    if (old?.worked) [this.#failures, this.#lastFailure] = [0, undefined];
    const unheeded = old?.wasNeverHeeded ?? false;
    if (unheeded) this.#failures++;

    while (!signal.aborted) {
      try {
        await backOff(this.#failures, signal);
        const lease = (await this.source.resume()) ?? (await this.#connect(signal));
        this.#lastFailure = unheeded ? otherKeysCause(this.source.serverName) : undefined;
        this.#adopt(lease);
      } catch (error) {
        // eslint-disable-next-line @typescript-eslint/no-unnecessary-condition -- it may fire during an await
        if (!signal.aborted) this.#noteFailure(error);
      }
    }
  }

  /** The hello goes beside the old session's pings. If those are answered, it is abandoned. */
  #connect(signal: AbortSignal): Promise<Lease> {
    let pings = 0;
    this.#suspects.clear();
    const patienceMs = Math.min(FIRST_PATIENCE_MS * 2 ** this.#failures, (this.timeoutMs + 1) / 2);
    const onReplies = (answered: number): void => {
      if (pings === 0)
        for (const lease of this.#leases) if (lease.silent) this.#suspects.add(lease);
      if (answered > pings * REPLIES_PER_PING) {
        for (const lease of this.#suspects) lease.ping();
        pings++;
      }
      for (const call of this.#calls) if (this.#needsSession(call)) call.progress(answered);
    };
    return this.source.connect({ signal, patienceMs, onReplies });
  }

  #adopt(lease: Lease): void {
    if (this.#closed) {
      lease.close();
      return;
    }
    this.#current?.retire();
    this.#current = lease;
    this.#leases.add(lease);
    void lease
      .watch(() => {
        this.#suspects.delete(lease);
        this.#review();
      })
      .then(() => this.#leases.delete(lease));
    this.#replacing?.abort();
    this.#replacing = undefined;
    for (const suspect of this.#suspects) suspect.abandon();
    this.#suspects.clear();
    for (const call of [...this.#withoutSession]) this.#assign(call);
    this.#review();
  }

  /** An address that has never worked is more likely mistyped than moving. */
  #noteFailure(error: unknown): void {
    const passing = hasCode(error, this.#current ? ['TIMEOUT', ...UNREACHABLE] : ['TIMEOUT']);
    if (passing) {
      this.#failures++;
      const text = `The last attempt ended so: ${error.message}`;
      this.#lastFailure = { text, ...(error.reason !== undefined && { reason: error.reason }) };
    } else {
      // A request in a worker takes a moment to end, and the next attempt must not spin until then.
      this.#failures ||= 1;
      for (const call of this.#calls) if (this.#needsSession(call)) call.fail(error);
    }
  }

  #causeFor(call: Call): Cause {
    const { serverName } = this.source;
    if (this.#lastFailure && !(call.lease?.worked && !call.lease.silent)) return this.#lastFailure;
    if (!call.lease) {
      const work = this.source.isDownloadingKey
        ? "download of the server's key from"
        : 'exchange with';
      return { text: `The ${work} ${serverName} was still under way.` };
    }
    if (call.options.isRequest && call.lease.isCrowded) return queuedCause(serverName);
    return { text: `No reply from ${serverName}: it is unreachable, or its handler is slow.` };
  }
}

/** With full jitter, so that the clients of a restarted server do not return as one. */
function backOff(failures: number, signal: AbortSignal): Promise<void> {
  if (failures === 0) return Promise.resolve();
  const longestMs = Math.min(FIRST_BACK_OFF_MS * 2 ** failures, MAX_BACK_OFF_MS);
  return new Promise((resolve, reject) => {
    const forgetSignal = onAbort(signal, () => {
      clearTimeout(timer);
      reject(abortError(signal));
    });
    const timer = setTimeout(() => {
      forgetSignal();
      resolve();
    }, Math.random() * longestMs);
  });
}
