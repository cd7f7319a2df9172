// Real time, under the globals' own names. A network does not stop for a test's fake timers, so a
// client that obeyed them would never resend or time out.
type Clock = Pick<typeof globalThis, `${'set' | 'clear'}${'Timeout' | 'Interval'}` | 'performance'>;

/** A test runner's sandbox may have faked the globals before this loads, but not Node's modules. */
const { process: host } = globalThis as { process?: { getBuiltinModule?(id: string): object } };
const timers = (host?.getBuiltinModule?.('timers') ?? globalThis) as Clock;

export const setTimeout = timers.setTimeout.bind<Clock['setTimeout']>(globalThis);
export const setInterval = timers.setInterval.bind<Clock['setInterval']>(globalThis);
export const clearTimeout = timers.clearTimeout.bind(globalThis);
export const clearInterval = timers.clearInterval.bind(globalThis);
/** Only in Node. */
export const { setImmediate } = timers as { setImmediate?: unknown } as {
  setImmediate: (task: () => void) => unknown;
};
export const { performance } = (host?.getBuiltinModule?.('perf_hooks') ?? globalThis) as Clock;

export function queueMicrotask(task: () => void): void {
  void Promise.resolve().then(task);
}

export function microseconds(): number {
  return Math.round(performance.now() * 1000);
}

/** Whether the timer keeps Node alive. A browser's timer is a number. */
export function holdTimer(handle: ReturnType<typeof setTimeout>, held: boolean): void {
  (handle as { ref?(): void; unref?(): void })[held ? 'ref' : 'unref']?.();
}

/**
 * One timer serves all streams. They count their waits in its ticks, so that a process that was
 * suspended or busy does not take its own absence for its peers' silence.
 */
export interface Ticking {
  /** Called about once a second. */
  tick(): void;
}

const TICK_MS = 1000;

const members = new Set<Ticking>();
let timer: ReturnType<typeof setInterval> | undefined;

export function tickAll(): void {
  for (const member of members) member.tick();
}

export function startTicking(member: Ticking): void {
  members.add(member);
  if (timer === undefined) holdTimer((timer = setInterval(tickAll, TICK_MS)), false);
}

export function stopTicking(member: Ticking): void {
  members.delete(member);
  if (members.size > 0) return;
  clearInterval(timer);
  timer = undefined;
}
