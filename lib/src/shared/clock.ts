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
