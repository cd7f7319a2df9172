// On a busy machine a process may not run for seconds. The library takes that for its peer's silence,
// as it must, and resends, races or gives up. A test that counts on none of that hides it here.
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Until the result is called, this thread's `performance.now` gains at most two steps for each turn of
 * a timer. That is no help against a stall of another process, so keep the peer in this one.
 */
export function ignoreStalls(stepMs = 25) {
  const before = performance.now;
  const real = before.bind(performance);
  let turnedAt = real();
  let shown = turnedAt;
  const now = () => shown + Math.min(real() - turnedAt, 2 * stepMs);
  const timer = setInterval(() => ([shown, turnedAt] = [now(), real()]), stepMs).unref();
  performance.now = now;
  return () => (clearInterval(timer), void (performance.now = before));
}

/** Sleeps by the library's clock. */
export async function elapse(ms) {
  for (const end = performance.now() + ms; performance.now() < end;)
    await sleep(end - performance.now());
}
