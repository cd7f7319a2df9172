import { uptime } from 'node:os';
import { clearTimeout, holdTimer, setTimeout } from '../shared/clock.js';

/** Uptime counts suspension, and does not follow the time of day. */
export const steadyMs = (): number => Math.round(uptime() * 1000);

/** Rejects if `answer` takes longer. The wait keeps Node alive only if it is `held`. */
export async function within<T>(
  patienceMs: number,
  answer: Promise<T>,
  { held = false } = {},
): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const overdue = new Promise<never>((_, reject) => {
    timer = setTimeout(() => {
      reject(new Error(`no answer within ${patienceMs} ms`));
    }, patienceMs);
    holdTimer(timer, held);
  });
  try {
    return await Promise.race([answer, overdue]);
  } finally {
    clearTimeout(timer);
  }
}
