// Waiting: for a signal, until a deadline, for a turn, and for the first of several ways to open.

import { clearTimeout, holdTimer, performance, setTimeout } from './clock.js';
import { abortError } from './errors.js';
const listenersOf = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `listener` if `signal` fires from now on, unless the result is called first. A thousand
 * calls may share a signal, which Node would take for a leak, so it gets only one listener.
 */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (!signal) return () => undefined;
  const listeners = listenersOf.get(signal) ?? new Set();
  listenersOf.set(signal, listeners.add(listener));
  signal.addEventListener('abort', tellListeners);
  return () => {
    listeners.delete(listener);
    if (listeners.size === 0) signal.removeEventListener('abort', tellListeners);
  };
}

function tellListeners(this: AbortSignal): void {
  for (const listener of listenersOf.get(this) ?? []) listener();
}

/** Calls `onEnd` once: when the time is up, or with the first of `signals` to fire from now on. */
export class Deadline {
  #timer: ReturnType<typeof setTimeout> | undefined;
  #dueAt: number;
  #isHeld = true;
  #isOver = false;
  readonly #forgetSignals: (() => void)[];

  constructor(
    timeoutMs: number,
    private readonly onEnd: (aborted?: AbortSignal) => void,
    ...signals: (AbortSignal | undefined)[]
  ) {
    this.#dueAt = performance.now() + timeoutMs;
    this.#forgetSignals = signals.map((signal) =>
      onAbort(signal, () => {
        this.expire(signal);
      }),
    );
    if (timeoutMs !== Infinity) this.#arm(timeoutMs);
  }

  /** Puts it off until `timeoutMs` from now. This sets no timer, so it can follow every packet. */
  extend(timeoutMs: number): void {
    this.#dueAt = performance.now() + timeoutMs;
  }

  /** Whether it keeps Node alive, as it does at first. */
  hold(held: boolean): this {
    this.#isHeld = held;
    if (this.#timer !== undefined) holdTimer(this.#timer, held);
    return this;
  }

  cancel(): void {
    this.#isOver = true;
    clearTimeout(this.#timer);
    for (const forget of this.#forgetSignals) forget();
  }

  /** Ends it now, unless it is over. */
  expire(aborted?: AbortSignal): void {
    if (this.#isOver) return;
    this.cancel();
    this.onEnd(aborted);
  }

  #arm(ms: number): void {
    const check = (): void => {
      const leftMs = this.#dueAt - performance.now();
      if (leftMs > 0) this.#arm(leftMs);
      else this.expire();
    };
    this.#timer = setTimeout(check, Math.max(0, Math.ceil(ms)));
    if (!this.#isHeld) holdTimer(this.#timer, false);
  }
}

/** Runs `task` with a signal that fires after `timeoutMs`, or when any of `signals` has. */
export async function withDeadline<T>(
  timeoutMs: number,
  signals: readonly (AbortSignal | undefined)[],
  task: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const deadline = new Deadline(
    timeoutMs,
    () => {
      controller.abort();
    },
    ...signals,
  );
  if (signals.some((signal) => signal?.aborted)) controller.abort();
  try {
    return await task(controller.signal);
  } finally {
    deadline.cancel();
  }
}

export class NoAnswer extends Error {}

/** Rejects if `answer` takes longer. The wait does not keep Node alive. */
export function within<T>(patienceMs: number, answer: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const deadline = new Deadline(patienceMs, () => {
      reject(new NoAnswer(`no answer within ${patienceMs} ms`));
    }).hold(false);
    void answer.then(resolve, reject).finally(deadline.cancel.bind(deadline));
  });
}

/** Resolves early if the signal fires. */
export function sleep(ms: number, signal?: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => new Deadline(ms, resolve, signal));
}

/** Rejects, and calls `close`, if `opening` fails or the signal fires before it settles. */
export function unlessAborted<T>(
  opening: Promise<T>,
  signal: AbortSignal,
  close: () => void,
): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    const abort = (): void => {
      reject(new Error('no answer'));
    };
    if (signal.aborted) abort();
    void opening.then(resolve, reject).finally(onAbort(signal, abort));
  }).catch((error: unknown) => {
    close();
    throw error;
  });
}

/** Every race ends with an abort, whose default reason would capture a stack each time. */
const RACE_IS_OVER = new Error('This operation was aborted');

/**
 * Each way starts when the one before it has failed or had its head start. The first to open wins,
 * and the others are aborted or closed. If none opens, it rejects as the last to fail did.
 */
export function firstToOpen<Way, Opened extends { close(): void }>(
  ways: readonly Way[],
  open: (way: Way, signal: AbortSignal) => Promise<Opened>,
  headStartMs: number | ((way: Way) => number),
  signal: AbortSignal,
): Promise<Opened> {
  const race = new AbortController();
  const waiting = [...ways];
  let headStart: Deadline | undefined;
  const stop = (): void => {
    waiting.length = 0;
    race.abort(RACE_IS_OVER);
  };
  const forget = onAbort(signal, stop);

  return new Promise<Opened>((resolve, reject) => {
    let opening = 0;
    const startNext = (): void => {
      headStart?.cancel();
      const way = waiting.shift();
      if (way === undefined) return;
      opening++;
      const waitMs = typeof headStartMs === 'number' ? headStartMs : headStartMs(way);
      if (waiting.length > 0) headStart = new Deadline(waitMs, startNext);
      open(way, race.signal)
        .then((opened) => {
          if (race.signal.aborted) opened.close();
          race.signal.throwIfAborted();
          resolve(opened);
          stop();
        })
        .catch((error: unknown) => {
          startNext();
          // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- passed on as it came
          if (--opening === 0) reject(error);
        });
    };
    startNext();
    if (signal.aborted) stop();
  }).finally(() => {
    headStart?.cancel();
    forget();
  });
}

/** For a result that nobody waits for. */
export const ignore = (): void => undefined;

interface Waiter {
  start(): void;
  isUrgent(): boolean;
}

/** Lets `limit` tasks run at once. The others wait in order, urgent ones first. */
export class Semaphore {
  readonly #waiting = new Line<Waiter>();
  #running = 0;

  constructor(private readonly limit: number) {}

  get idle(): boolean {
    return this.#running === 0;
  }

  get hasRoom(): boolean {
    return this.#running < this.limit;
  }

  /** Each call that resolves needs one `release`. `signal` ends only the wait. */
  acquire(signal?: AbortSignal, isUrgent = () => true): Promise<void> {
    return new Promise((resolve, reject) => {
      if (signal?.aborted) throw abortError(signal);
      if (this.hasRoom) {
        this.#running++;
        resolve();
        return;
      }
      const forget = onAbort(signal, () => {
        this.#waiting.delete(waiter);
        if (signal) reject(abortError(signal));
      });
      const start = (): void => {
        this.#waiting.delete(waiter);
        forget();
        resolve();
      };
      const waiter = { start, isUrgent };
      this.#waiting.add(waiter);
    });
  }

  release(): void {
    const { first } = this.#waiting;
    const next = first?.isUrgent()
      ? first
      : ([...this.#waiting].find((each) => each.isUrgent()) ?? first);
    if (next) next.start();
    else this.#running--;
  }

  async run<T>(task: () => Promise<T>, signal?: AbortSignal, isUrgent?: () => boolean): Promise<T> {
    await this.acquire(signal, isUrgent);
    try {
      return await task();
    } finally {
      this.release();
    }
  }
}

/** First in, first out, and any member may leave early. */
export class Line<T> {
  readonly #members = new Set<T>();
  /** A new iterator would first pass over every deleted entry, which makes draining quadratic. */
  #rest: Iterator<T, undefined> | undefined;
  #first: T | undefined;

  get size(): number {
    return this.#members.size;
  }

  get first(): T | undefined {
    if (this.#members.size === 0) return undefined;
    this.#rest ??= this.#members.values();
    return (this.#first ??= this.#rest.next().value);
  }

  add(member: T): void {
    this.#members.add(member);
  }

  delete(member: T): void {
    this.#members.delete(member);
    if (member === this.#first) this.#first = undefined;
    if (this.#members.size === 0) this.#rest = undefined;
  }

  [Symbol.iterator](): Iterator<T> {
    return this.#members.values();
  }
}
